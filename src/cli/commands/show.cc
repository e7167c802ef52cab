#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/progress.h"
#include "cli/tensor_list.h"
#include "cli/text.h"
#include "cli/values/json_values.h"
#include "cli/values/slice.h"
#include "cli/values/statistics.h"
#include "cli/values/statistics_report.h"
#include "tfckpt/inspect.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

class ShowCommand final : public Command {
 public:
  Usage usage() override {
    return Usage("show", "Show a tensor's values, statistics and histogram",
                 "The statistics cover the finite values, of the slice if there is one. Of a "
                 "large tensor only the corners are printed.")
        .argument("PATH", path_, kCheckpointHelp)
        .argument("NAME", name_, "The tensor; in an object-based checkpoint, also a variable.")
        .option("-s,--slice", "INDEX", slice_, "Only this part, as NumPy would index it.")
        .flag("-a,--all", all_, "Print every value, however many.")
        .option("--precision", "DIGITS", print_.precision, "Digits after the point; 8 by default.")
        .option("--bins", "N", bins_, "Bars in the histogram; 16 by default, 0 for none.")
        .note(
            "A slice takes integers, ranges with a positive step, and \"...\". The whole tensor is "
            "still read, to verify its checksum. Statistics are computed in float64, and for "
            "complex numbers from their magnitudes.")
        .json_flag(json_,
                   "path, name, dtype, shape, slice_shape, statistics (min, max, mean, std, "
                   "l2_norm, finite, zeros, nan, positive_inf, negative_inf), histogram (edges, "
                   "counts) and values, which is null above 1,000 elements without --all")
        .example("Has this layer blown up?", "runs/mnist dense/kernel")
        .example("Every tenth element of the last row.",
                 "runs/mnist dense/kernel --slice=-1,::10 --all");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    if (constexpr int64_t kMost = 1000; bins_ > kMost || print_.precision > kMost) {
      return absl::InvalidArgumentError(absl::StrCat("--bins and --precision go up to ", kMost));
    }
    TFCKPT_ASSIGN_OR_RETURN(const TensorList file, TensorList::open(path_));
    TFCKPT_ASSIGN_OR_RETURN(whole_, file.find(name_));
    TFCKPT_RETURN_IF_ERROR(file.check_readable(whole_));
    TFCKPT_ASSIGN_OR_RETURN(shown_, slice_ ? slice_tensor(whole_, *slice_) : whole_);
    TFCKPT_RETURN_IF_ERROR(summarise(console));
    TFCKPT_RETURN_IF_ERROR(json_ ? print_json(file, console.out()) : print_text(console));
    return Exit::kSuccess;
  }

 private:
  // It also finds any damage before the first byte of the report is out.
  absl::Status summarise(Console& console) {
    if (holds_strings(shown_.dtype)) {
      TFCKPT_ASSIGN_OR_RETURN(strings_, shown_.load());
      shown_.load = [this] { return strings_; };
      return absl::OkStatus();
    }
    Progress progress(console, "Reading", saturating_add(shown_.bytes, shown_.bytes));
    TFCKPT_ASSIGN_OR_RETURN(statistics_, compute_statistics(progress.track(shown_)));
    if (statistics_->finite > 1 && bins_ > 0) {
      const auto bins = static_cast<size_t>(bins_);
      TFCKPT_ASSIGN_OR_RETURN(histogram_,
                              compute_histogram(progress.track(shown_), *statistics_, bins));
    }
    return absl::OkStatus();
  }

  absl::Status print_text(Console& console) {
    std::ostream& out = console.out();
    out << printable(whole_.name) << ": " << whole_.type() << ", "
        << count_of(whole_.count(), "element") << ", " << format_bytes(whole_.bytes) << "\n";
    if (slice_) out << "slice " << printable(*slice_) << ": " << shown_.shape << "\n";
    out << "\n";

    if (all_) print_.threshold = INT64_MAX;
    const size_t columns = console.terminals().out ? console.terminals().columns : 80;
    print_.linewidth = static_cast<int64_t>(columns);
    TFCKPT_RETURN_IF_ERROR(
        holds_strings(shown_.dtype)
            ? print_tensor(out, strings_, print_)
            : print_tensor(out, shown_.dtype, shown_.shape, shown_.open, print_));
    if (statistics_ && shown_.count() > 1)
      print_statistics(*statistics_, shown_.dtype, out << "\n");
    // A handful of numbers says more than its histogram would.
    if (histogram_ && shown_.count() > static_cast<uint64_t>(bins_)) {
      print_histogram(*histogram_, columns, out << "\n");
    }
    return absl::OkStatus();
  }

  absl::Status print_json(const TensorList& file, std::ostream& out) const {
    Json report = Json::object()
                      .set("path", file.path())
                      .set("name", whole_.name)
                      .set("dtype", dtype_name(whole_.dtype))
                      .set("shape", Json::array_of(whole_.shape))
                      .set("slice_shape", slice_ ? Json::array_of(shown_.shape) : Json())
                      .set("statistics", statistics_ ? statistics_json(*statistics_) : Json())
                      .set("histogram", histogram_ ? histogram_json(*histogram_) : Json());
    return report.print_with(out, "values", [&] {
      if (all_ || shown_.shape.num_elements() <= print_.threshold) {
        return print_json_values(shown_, out);
      }
      out << "null";
      return absl::OkStatus();
    });
  }

  std::string path_;
  std::string name_;
  std::optional<std::string> slice_;
  bool all_ = false;
  PrintOptions print_;
  int64_t bins_ = 16;
  bool json_ = false;

  LazyTensor whole_;
  LazyTensor shown_;
  Tensor strings_;
  std::optional<Statistics> statistics_;
  std::optional<Histogram> histogram_;
};

}  // namespace

std::unique_ptr<Command> make_show_command() { return std::make_unique<ShowCommand>(); }

}  // namespace tfckpt::cli
