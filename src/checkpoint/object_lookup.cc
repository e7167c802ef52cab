#include "checkpoint/object_lookup.h"

#include <string>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/checkpoint.h"
#include "tensor/views.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<ObjectGraph> read_object_graph(const Checkpoint& checkpoint) {
  const std::optional<size_t> index = checkpoint.find_exact(kObjectGraphKey);
  if (!index) {
    return absl::NotFoundError(
        cat(printable(checkpoint.prefix()), " is name-based: it has no object graph"));
  }
  const std::string context = cat("tensor ", quote(kObjectGraphKey), " in ", checkpoint.prefix());
  if (checkpoint.dtype(*index) != DType::kString || checkpoint.shape(*index).num_elements() != 1) {
    return absl::DataLossError(
        cat(context, " should be one string, but is ",
            describe_type(checkpoint.dtype(*index), checkpoint.shape(*index))));
  }
  TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, checkpoint.read_tensor(*index, std::nullopt, {}));
  TFCKPT_ASSIGN_OR_RETURN(const auto values, tensor.values<std::string>());
  absl::StatusOr<ObjectGraph> graph = ObjectGraph::parse(values.front());
  if (!graph.ok()) return annotate(graph.status(), context);
  return graph;
}

std::optional<size_t> ObjectLookup::find(const Checkpoint& checkpoint,
                                         std::string_view name) const {
  if (!checkpoint.is_object_based()) return std::nullopt;
  const std::shared_ptr<const ObjectGraph> objects = graph(checkpoint);
  if (!objects) return std::nullopt;
  absl::StatusOr<std::string> key = objects->find_by_path(name);
  if (!key.ok()) key = objects->find_by_name(name);
  return key.ok() ? checkpoint.find_exact(*key) : std::nullopt;
}

absl::Status ObjectLookup::failure() const {
  const os::MutexLock lock(mutex_);
  return failure_;
}

std::shared_ptr<const ObjectGraph> ObjectLookup::graph(const Checkpoint& checkpoint) const {
  const os::MutexLock lock(mutex_);
  // A damaged graph is not read again, but after an I/O error the next call tries once more.
  if (graph_ || absl::IsDataLoss(failure_) || absl::IsResourceExhausted(failure_)) return graph_;
  absl::StatusOr<ObjectGraph> read = read_object_graph(checkpoint);
  if (!read.ok() && read.status() != failure_) {
    warn("variables can be found by their keys only: ", read.status().message());
  }
  failure_ = read.status();
  if (read.ok()) graph_ = std::make_shared<const ObjectGraph>(*std::move(read));
  return graph_;
}

}  // namespace tfckpt::internal
