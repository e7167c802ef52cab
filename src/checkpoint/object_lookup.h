// Finds tensors through a checkpoint's object graph.

#ifndef TFCKPT_CHECKPOINT_OBJECT_LOOKUP_H_
#define TFCKPT_CHECKPOINT_OBJECT_LOOKUP_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "os/mutex.h"

namespace tfckpt {

class ObjectGraph;

namespace internal {

class Checkpoint;

// As ObjectGraph::read.
absl::StatusOr<ObjectGraph> read_object_graph(const Checkpoint& checkpoint);

// A member of each Checkpoint. It reads and parses the graph at the first need, once.
// Thread-safe.
class ObjectLookup {
 public:
  // The variable with this object path (any route to it), own name or slot path. None if
  // there is no such variable, several have that name, or there is no usable graph. Of
  // `checkpoint` it calls find_exact() and read_tensor(), never find().
  std::optional<size_t> find(const Checkpoint& checkpoint, std::string_view name) const;

  // Why find() could not use the graph, if it has tried. Unless this is OK, a name that was
  // not found may be there all the same.
  absl::Status failure() const;

 private:
  std::shared_ptr<const ObjectGraph> graph(const Checkpoint& checkpoint) const;

  mutable os::Mutex mutex_;
  mutable std::shared_ptr<const ObjectGraph> graph_ ABSL_GUARDED_BY(mutex_);
  mutable absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace internal
}  // namespace tfckpt

#endif  // TFCKPT_CHECKPOINT_OBJECT_LOOKUP_H_
