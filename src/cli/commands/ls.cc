#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/metadata_report.h"
#include "cli/name_tree.h"
#include "cli/selection.h"
#include "cli/table.h"
#include "cli/tensor_list.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

struct Totals {
  uint64_t tensors = 0;
  uint64_t elements = 0;
  uint64_t bytes = 0;

  void add(const LazyTensor& tensor) {
    ++tensors;
    elements = saturating_add(elements, tensor.count());
    bytes = saturating_add(bytes, tensor.bytes);
  }
  Json to_json() const {
    return Json::object().set("tensors", tensors).set("elements", elements).set("bytes", bytes);
  }
};

std::string listed_dtype(const LazyTensor& tensor) {
  return tensor.dtype == DType::kInvalid ? "?" : dtype_name(tensor.dtype);
}

std::vector<std::string> listing_row(std::string label, const LazyTensor& tensor) {
  std::string note = tensor.slices > 1 ? count_of(tensor.slices, "slice") : "";
  if (!tensor.readable.ok()) note = absl::StrCat("unreadable: ", tensor.readable.message());
  const bool known = tensor.dtype != DType::kInvalid;
  return {std::move(label),
          listed_dtype(tensor),
          known ? tensor.shape.to_string() : "",
          known ? format_count(tensor.count()) : "",
          format_bytes(tensor.bytes),
          note};
}

Json listing_json(const LazyTensor* tensor) {
  Json entry = Json::object()
                   .set("name", tensor->name)
                   .set("dtype", listed_dtype(*tensor))
                   .set("shape", Json::array_of(tensor->shape))
                   .set("elements", tensor->count())
                   .set("bytes", tensor->bytes)
                   .set("slices", tensor->slices);
  if (!tensor->readable.ok()) entry.set("error", std::string(tensor->readable.message()));
  return entry;
}

class LsCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("ls", "List the tensors: names, dtypes, shapes and sizes",
                "It reads only the index, so it is instant at any size.");
    usage.argument("PATH", path_, kCheckpointHelp)
        .argument("PATTERN", selection_.include, "The same as --include.", Arity::kList);
    selection_.add_options(usage);
    return usage.flag("-t,--tree", tree_, "Group the names by scope, with totals.")
        .option("-d,--depth", "N", depth_, "Show the tree down to N levels.")
        .flag("-S,--by-size", by_size_, "Put the largest first.")
        .json_flag(json_,
                   "path, format, metadata, tensors (name, dtype, shape, elements, bytes, slices, "
                   "and error if it cannot be read) and total (tensors, elements, bytes)")
        .example("The latest checkpoint of a run.", "runs/mnist")
        .example("Where the bytes are.", "runs/gpt/model.ckpt-9000 --depth 2 --by-size")
        .example("The kernels, without their optimizer slots.", "runs/mnist '*kernel' -x '*Adam*'");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    if (depth_ == 0) return absl::InvalidArgumentError("--depth must be at least 1");
    TFCKPT_ASSIGN_OR_RETURN(const TensorList file, TensorList::open(path_));
    TFCKPT_RETURN_IF_ERROR(selection_.check_matches({&file}));
    tensors_ = selection_.of(file);
    if (by_size_) {
      std::stable_sort(
          tensors_.begin(), tensors_.end(),
          [](const LazyTensor* a, const LazyTensor* b) { return a->bytes > b->bytes; });
    }
    for (const LazyTensor* tensor : tensors_) totals_.add(*tensor);
    json_ ? print_json(file, console.out()) : print_text(file, console.out());
    return Exit::kSuccess;
  }

 private:
  void print_text(const TensorList& file, std::ostream& out) const {
    Table table({{"NAME"},
                 {"DTYPE"},
                 {"SHAPE"},
                 {"ELEMENTS", Table::kRight},
                 {"SIZE", Table::kRight},
                 {"NOTE"}});
    if (tree_ || depth_) {
      add_tree(table);
    } else {
      for (const LazyTensor* tensor : tensors_) table.add_row(listing_row(tensor->name, *tensor));
    }
    table.print(out);
    print_metadata(file.checkpoint().metadata(), out);
    out << (tensors_.empty() ? "" : "\n") << printable(file.path()) << ": ";
    if (tensors_.size() < file.tensors.size()) out << format_count(tensors_.size()) << " of ";
    out << count_of(file.tensors.size(), "tensor") << ", " << count_of(totals_.elements, "element")
        << ", " << format_bytes(totals_.bytes)
        << (file.reader->format_version() == 1 ? " (V1 format)\n" : "\n");
  }

  void add_tree(Table& table) const {
    const auto depth = static_cast<size_t>(depth_.value_or(INT64_MAX));
    for (const TreeLine& line : name_tree(tensors_, depth, by_size_)) {
      if (!line.is_scope) {
        table.add_row(listing_row(line.label, *line.tensors[0]));
        continue;
      }
      Totals totals;
      for (const LazyTensor* tensor : line.tensors) totals.add(*tensor);
      table.add_row({line.label, "", count_of(totals.tensors, "tensor"),
                     format_count(totals.elements), format_bytes(totals.bytes)});
    }
  }

  void print_json(const TensorList& file, std::ostream& out) const {
    JsonPrinter json(out);
    json.begin_object().key("path").value(file.path());
    json.key("format").value(file.checkpoint().format_name());
    json.key("metadata").value(metadata_json(file.checkpoint().metadata()));
    json.key("tensors").array_of(tensors_, listing_json);
    json.key("total").value(totals_.to_json()).end();
  }

  std::string path_;
  Selection selection_;
  bool tree_ = false;
  std::optional<int64_t> depth_;
  bool by_size_ = false;
  bool json_ = false;

  std::vector<const LazyTensor*> tensors_;
  Totals totals_;
};

}  // namespace

std::unique_ptr<Command> make_ls_command() { return std::make_unique<LsCommand>(); }

}  // namespace tfckpt::cli
