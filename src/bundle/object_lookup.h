// Finds tensors through a checkpoint's object graph.

#ifndef TFCKPT_BUNDLE_OBJECT_LOOKUP_H_
#define TFCKPT_BUNDLE_OBJECT_LOOKUP_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfckpt {

class ObjectGraph;

namespace internal {

class Checkpoint;

// A member of each Checkpoint. It reads and parses the graph at the first need, once.
// Thread-safe.
class ObjectLookup {
 public:
  // The variable with this object path (any route to it), own name or slot path. None if
  // there is no such variable, several have that name, or there is no usable graph. Of
  // `checkpoint` it calls find_exact() and read_tensor(), never find().
  std::optional<size_t> find(const Checkpoint& checkpoint, std::string_view name) const;

 private:
  mutable std::mutex mutex_;
  // Empty until there is a graph, or an error that would only come again.
  mutable std::optional<absl::StatusOr<std::shared_ptr<const ObjectGraph>>> graph_;
};

}  // namespace internal
}  // namespace tfckpt

#endif  // TFCKPT_BUNDLE_OBJECT_LOOKUP_H_
