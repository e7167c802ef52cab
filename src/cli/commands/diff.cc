#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/metadata_report.h"
#include "cli/progress.h"
#include "cli/selection.h"
#include "cli/table.h"
#include "cli/tensor_list.h"
#include "cli/values/compare.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// A tensor of the same name on both sides.
struct Change {
  const LazyTensor* before;
  const LazyTensor* after;
  Difference difference;
};

Json type_json(const LazyTensor& tensor) {
  return Json::object()
      .set("dtype", dtype_name(tensor.dtype))
      .set("shape", Json::array_of(tensor.shape));
}

Json pair_json(const Change& change) {
  return Json::object()
      .set("name", change.before->name)
      .set("a", type_json(*change.before))
      .set("b", type_json(*change.after));
}

// The index, as "[2, 0]", of the element at a row-major `offset`.
Shape index_of(uint64_t offset, const Shape& shape) {
  Shape index = shape;
  auto rest = static_cast<int64_t>(offset);
  for (size_t axis = shape.rank(); axis-- > 0;) {
    index[axis] = rest % shape[axis];
    rest /= shape[axis];
  }
  return index;
}

Json change_json(const Change& change) {
  const Difference& difference = change.difference;
  return pair_json(change)
      .set("differing", difference.count)
      .set("max_abs_diff", difference.largest)
      .set("max_rel_diff", difference.largest_relative)
      .set("rel_l2", difference.relative_l2)
      .set("index", difference.count > 0
                        ? Json::array_of(index_of(difference.place, change.before->shape))
                        : Json());
}

std::string describe_values(const Difference& difference, const LazyTensor& tensor) {
  if (tensor.shape.empty()) return difference.largest ? difference.largest_pair : "other bytes";
  const std::string share =
      format_count(difference.count) + " of " + count_of(tensor.count(), "value");
  const std::string index = index_of(difference.place, tensor.shape).to_string();
  if (!difference.largest) return absl::StrCat(share, ", the first at ", index);
  return absl::StrCat(share, ", by up to ", format_number(*difference.largest), " at ", index, ": ",
                      difference.largest_pair);
}

std::string describe_change(const Change& change) {
  const Difference& difference = change.difference;
  std::vector<std::string> parts;
  if (change.before->dtype != change.after->dtype) {
    parts.push_back(dtype_name(change.before->dtype) + " -> " + dtype_name(change.after->dtype));
  }
  if (difference.count > 0) parts.push_back(describe_values(difference, *change.before));
  if (difference.count > 0 && difference.relative_l2 && !change.before->shape.empty()) {
    parts.push_back("relative L2 " + format_number(*difference.relative_l2));
  }
  return absl::StrJoin(parts, "; ");
}

class DiffCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("diff", "Compare two checkpoints tensor by tensor",
                "It compares content, whatever the format or sharding, and exits with 1 if there "
                "is a difference. Two numbers agree if |a - b| <= atol + rtol * |b|, or if both "
                "are NaN. The largest changes come first. Metadata that differs is shown, but does "
                "not count. The relative L2 distance is the norm of a - b over that of b.");
    usage.argument("A", path_a_, kCheckpointHelp)
        .argument("B", path_b_, "Another.")
        .option("--atol,--tolerance", "X", tolerance_.absolute, "Absolute tolerance; 0 by default.")
        .option("--rtol", "X", tolerance_.relative, "Relative tolerance; 0 by default.")
        .flag("--ignore-dtype", ignore_dtype_, "Judge numbers of different dtypes by value alone.");
    selection_.add_options(usage);
    return usage
        .note(
            "0 agrees with -0. The relative L2 distance is taken over all elements, whatever the "
            "tolerance. It leaves out NaN and infinities that both sides have. Any other makes it "
            "infinite, as does a B of zeros.")
        .json_flag(json_,
                   "a, b, same, removed and added (name, dtype, shape), reshaped (name, a, b), "
                   "changed (name, a, b, differing, max_abs_diff, max_rel_diff, rel_l2, index), "
                   "metadata (key, a, b) and unchanged")
        .example("What training has changed.", "runs/mnist/model.ckpt-300 runs/mnist")
        .example("Is the bfloat16 export faithful?",
                 "runs/mnist mnist.safetensors --ignore-dtype --rtol 0.004");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const TensorList a, TensorList::open(path_a_));
    TFCKPT_ASSIGN_OR_RETURN(const TensorList b, TensorList::open(path_b_));
    TFCKPT_RETURN_IF_ERROR(selection_.check_matches({&a, &b}));
    TFCKPT_RETURN_IF_ERROR(compare(a, b, console));
    std::stable_sort(changed_.begin(), changed_.end(), [](const Change& x, const Change& y) {
      return x.difference.largest > y.difference.largest;
    });
    metadata_ = internal::compare_metadata(a.checkpoint().metadata(), b.checkpoint().metadata());
    json_ ? print_json(a, b, console.out()) : print_text(console.out());
    if (!json_) print_metadata_changes(metadata_, console.out());
    return same() ? Exit::kSuccess : Exit::kFinding;
  }

 private:
  bool same() const {
    return added_.empty() && removed_.empty() && reshaped_.empty() && changed_.empty();
  }

  absl::Status compare(const TensorList& a, const TensorList& b, Console& console) {
    for (const LazyTensor* tensor : selection_.of(b)) {
      TFCKPT_RETURN_IF_ERROR(b.check_readable(*tensor));
      if (a.find_exact(tensor->name) == nullptr) added_.push_back(tensor);
    }
    const std::vector<const LazyTensor*> tensors = selection_.of(a);
    uint64_t bytes = 0;
    for (const LazyTensor* tensor : tensors) bytes = saturating_add(bytes, tensor->bytes);
    Progress progress(console, "Comparing", bytes);
    for (const LazyTensor* before : tensors) {
      TFCKPT_RETURN_IF_ERROR(a.check_readable(*before));
      const LazyTensor* after = b.find_exact(before->name);
      if (after == nullptr) {
        removed_.push_back(before);
      } else if (after->shape != before->shape) {
        reshaped_.push_back({before, after, {}});
      } else if (!comparable(before->dtype, after->dtype)) {
        changed_.push_back({before, after, {}});
      } else {
        TFCKPT_ASSIGN_OR_RETURN(const Difference difference,
                                compare_values(progress.track(*before), *after, tolerance_));
        const bool differs =
            difference.count > 0 || (before->dtype != after->dtype && !ignore_dtype_);
        if (differs) changed_.push_back({before, after, difference});
        unchanged_ += !differs;
        continue;
      }
      TFCKPT_RETURN_IF_ERROR(progress.advance(before->bytes));
    }
    return absl::OkStatus();
  }

  void print_text(std::ostream& out) const {
    const bool exact = tolerance_.absolute == 0 && tolerance_.relative == 0;
    if (same()) {
      out << "No difference" << (exact ? "" : " beyond the tolerance") << " in "
          << count_of(unchanged_, "tensor") << ".\n";
      return;
    }
    Table table({{""}, {""}, {""}});
    for (const LazyTensor* tensor : removed_) {
      table.add_row({"removed", tensor->name, tensor->type()});
    }
    for (const LazyTensor* tensor : added_) table.add_row({"added", tensor->name, tensor->type()});
    for (const auto& [before, after, difference] : reshaped_) {
      table.add_row({"reshaped", before->name, before->type() + " -> " + after->type()});
    }
    for (const Change& change : changed_) {
      table.add_row({"changed", change.before->name, describe_change(change)});
    }
    table.print(out);
    out << "\n"
        << removed_.size() << " removed, " << added_.size() << " added, " << reshaped_.size()
        << " reshaped, " << changed_.size() << " changed, " << unchanged_
        << (exact ? " the same.\n" : " within the tolerance.\n");
  }

  void print_json(const TensorList& a, const TensorList& b, std::ostream& out) const {
    const auto named = [](const LazyTensor* tensor) {
      return type_json(*tensor).set("name", tensor->name);
    };
    JsonPrinter json(out);
    json.begin_object().key("a").value(a.path()).key("b").value(b.path());
    json.key("same").value(same());
    json.key("removed").array_of(removed_, named);
    json.key("added").array_of(added_, named);
    json.key("reshaped").array_of(reshaped_, pair_json);
    json.key("changed").array_of(changed_, change_json);
    json.key("metadata").array_of(metadata_, [](const MetadataChange& change) {
      return Json::object().set("key", change.key).set("a", change.before).set("b", change.after);
    });
    json.key("unchanged").value(unchanged_).end();
  }

  std::string path_a_;
  std::string path_b_;
  Tolerance tolerance_;
  bool ignore_dtype_ = false;
  Selection selection_;
  bool json_ = false;

  // These point into the lists that run() opens.
  std::vector<const LazyTensor*> added_;
  std::vector<const LazyTensor*> removed_;
  std::vector<Change> reshaped_;
  std::vector<Change> changed_;
  uint64_t unchanged_ = 0;
  std::vector<MetadataChange> metadata_;
};

}  // namespace

std::unique_ptr<Command> make_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace tfckpt::cli
