#include "tfckpt/graph_dump.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/utf8.h"
#include "checkpoint/reserved_names.h"
#include "io/files.h"
#include "io/path.h"
#include "tensor/patterns.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"
#include "train/difference.h"

namespace tfckpt {
namespace {

// The tensor that lists the names in the order of the dump, since a checkpoint sorts them.
constexpr std::string_view kDumpOrderName = "tfckpt_state/dump_order";

absl::Status check_dump_tolerance(double atol) {
  if (atol >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("atol is ", atol, ", but must be 0 or more"));
}

}  // namespace

// One step of a dump, in memory or on disk.
class TFCKPT_HIDDEN GraphDump::StepReader {
 public:
  int64_t step = 0;
  std::vector<std::string> names;
  const Values* memory = nullptr;
  std::optional<CheckpointReader> disk;

  // NotFound unless `other` has all of these names.
  absl::Status check_covered_by(const StepReader& other) const {
    const std::set<std::string> theirs(other.names.begin(), other.names.end());
    for (const std::string& name : names) {
      if (theirs.count(name) != 0) continue;
      return absl::NotFoundError(
          internal::format_text("%s missing at step %d.", internal::printable(name), step));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> get(const std::string& name) const {
    if (disk) return disk->get_tensor(name);
    return memory->find(name)->second;
  }
};

GraphDump::GraphDump(GraphDumpOptions options) : options_(std::move(options)) {}

absl::StatusOr<std::shared_ptr<GraphDump>> GraphDump::open(
    PathView directory, std::shared_ptr<FileSystem> file_system) try {
  const auto fs = internal::file_system_for(directory, file_system);
  TFCKPT_ASSIGN_OR_RETURN(const auto names, fs->list(std::string(directory)));
  auto dump = std::make_shared<GraphDump>(
      GraphDumpOptions{{}, std::string(directory), std::move(file_system)});
  for (absl::string_view name : names) {
    int64_t step = 0;
    if (absl::ConsumePrefix(&name, "dump-") && absl::ConsumeSuffix(&name, ".index") &&
        absl::SimpleAtoi(name, &step) && name == absl::StrCat(step)) {
      dump->steps_.insert(step);
    }
  }
  if (!dump->steps_.empty()) return dump;
  return absl::NotFoundError(internal::format_text("%s holds no dump-<step>.index", directory));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

std::string GraphDump::prefix(int64_t step) const {
  return internal::join_path(options_.directory, absl::StrCat("dump-", step));
}

absl::Status GraphDump::step_begin(Step& step) {
  step.request_all();
  return absl::OkStatus();
}

absl::Status GraphDump::step_end(Step& step) {
  std::optional<CheckpointWriter> writer;
  if (!options_.directory.empty()) {
    WriterOptions writing;
    writing.overwrite = true;
    writing.file_system = options_.file_system;
    TFCKPT_ASSIGN_OR_RETURN(writer, CheckpointWriter::open(prefix(step.number()), writing));
  }
  std::vector<std::string> order;
  std::set<std::string> seen;
  const auto take = [&](const std::string& name, const std::string& key) {
    if (internal::in_bookkeeping_scope(name) || internal::matches_any(options_.exclude, name) ||
        !seen.insert(key).second) {
      return false;
    }
    order.push_back(key);
    return true;
  };

  Values values;
  for (const std::string& name : step.names()) {
    if (!take(name, name)) continue;
    TFCKPT_ASSIGN_OR_RETURN(values[name], step.value(name));
    if (writer) TFCKPT_RETURN_IF_ERROR(writer->add(name, values[name]));
  }
  TFCKPT_ASSIGN_OR_RETURN(std::vector<TensorView> views, step.run().variables().views());
  for (TensorView& view : views) {
    const std::string key = view.box ? view.name + view.box->to_string() : view.name;
    if (!take(view.name, key)) continue;
    view.name = key;
    view.shape = Shape(view.held_shape());
    view.box.reset();
    if (writer) {
      TFCKPT_RETURN_IF_ERROR(writer->add(view));
    } else {
      TFCKPT_ASSIGN_OR_RETURN(values[key], copy_from_view(view));
    }
  }

  if (writer) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor names, Tensor::from_values(order, {order.size()}));
    TFCKPT_RETURN_IF_ERROR(writer->add(kDumpOrderName, names));
    TFCKPT_RETURN_IF_ERROR(writer->finish());
  } else {
    data_[step.number()] = std::move(values);
    order_[step.number()] = std::move(order);
  }
  steps_.insert(step.number());
  return absl::OkStatus();
}

absl::StatusOr<GraphDump::StepReader> GraphDump::read(int64_t step) const {
  if (steps_.count(step) == 0) {
    return absl::NotFoundError(absl::StrCat("step ", step, " is missing from a dump"));
  }
  StepReader reader;
  reader.step = step;
  if (options_.directory.empty()) {
    reader.memory = &data_.find(step)->second;
    reader.names = order_.find(step)->second;
    return reader;
  }
  ReaderOptions reading;
  reading.file_system = options_.file_system;
  TFCKPT_ASSIGN_OR_RETURN(reader.disk, CheckpointReader::open(prefix(step), reading));
  TFCKPT_ASSIGN_OR_RETURN(const Tensor order, reader.disk->get_tensor(kDumpOrderName));
  TFCKPT_ASSIGN_OR_RETURN(reader.names, order.to_vector<std::string>());
  return reader;
}

absl::StatusOr<GraphDump::Values> GraphDump::values(int64_t step) const try {
  TFCKPT_ASSIGN_OR_RETURN(const StepReader reader, read(step));
  Values result;
  for (const std::string& name : reader.names) {
    TFCKPT_ASSIGN_OR_RETURN(result[name], reader.get(name));
  }
  return result;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<DumpComparison> GraphDump::compare(const GraphDump& other, int64_t step,
                                                  double atol) const try {
  TFCKPT_RETURN_IF_ERROR(check_dump_tolerance(atol));
  TFCKPT_ASSIGN_OR_RETURN(const StepReader mine, read(step));
  TFCKPT_ASSIGN_OR_RETURN(const StepReader theirs, other.read(step));
  TFCKPT_RETURN_IF_ERROR(mine.check_covered_by(theirs));
  DumpComparison result;
  std::set<std::string> extra(theirs.names.begin(), theirs.names.end());
  for (const std::string& name : mine.names) {
    extra.erase(name);
    TFCKPT_ASSIGN_OR_RETURN(const Tensor a, mine.get(name));
    TFCKPT_ASSIGN_OR_RETURN(const Tensor b, theirs.get(name));
    if (internal::first_differing_element(a, b, atol)) {
      result.non_matched[name] = {a, b};
    } else {
      result.matched.push_back(name);
    }
  }
  result.only_in_other.assign(extra.begin(), extra.end());
  return result;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::optional<Divergence>> GraphDump::first_divergence(const GraphDump& other,
                                                                      double atol) const try {
  TFCKPT_RETURN_IF_ERROR(check_dump_tolerance(atol));
  bool shared = false;
  for (const int64_t step : steps_) {
    if (other.steps_.count(step) == 0) continue;
    shared = true;
    TFCKPT_ASSIGN_OR_RETURN(const StepReader mine, read(step));
    TFCKPT_ASSIGN_OR_RETURN(const StepReader theirs, other.read(step));
    TFCKPT_RETURN_IF_ERROR(mine.check_covered_by(theirs));
    for (const std::string& name : mine.names) {
      TFCKPT_ASSIGN_OR_RETURN(const Tensor a, mine.get(name));
      TFCKPT_ASSIGN_OR_RETURN(const Tensor b, theirs.get(name));
      if (const auto index = internal::first_differing_element(a, b, atol)) {
        return Divergence{step, name, *index, a, b};
      }
    }
  }
  if (!shared) return absl::NotFoundError("the two dumps have no step in common");
  return std::nullopt;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
