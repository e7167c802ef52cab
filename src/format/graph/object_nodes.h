// An object graph's nodes: to and from bytes, and from the names of variables.

#ifndef TFCKPT_FORMAT_GRAPH_OBJECT_NODES_H_
#define TFCKPT_FORMAT_GRAPH_OBJECT_NODES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/object_graph.h"

namespace tfckpt::internal {

// DataLoss if the message is malformed. References are not checked.
absl::StatusOr<std::vector<ObjectNode>> parse_object_nodes(std::string_view bytes);

// InvalidArgument if there is no root or a reference is dangling, and ResourceExhausted
// if the nodes are too large to serialize.
absl::Status check_object_nodes(const std::vector<ObjectNode>& nodes);

// For nodes that have passed that check.
std::string serialize_object_nodes(const std::vector<ObjectNode>& nodes);

// The key under which a variable of this name is stored: the name, and kVariableSuffix
// unless it is a key already. Nothing is escaped, so two names never share a key by
// accident, and TensorFlow takes whatever key the graph gives.
std::string object_key(std::string_view name);

enum class ObjectLayout {
  kCheckpoint,
  // A SavedModel's loader restores neither a variable's children nor the slots of an
  // object that it has no class for. So "w/Adam" beside "w" is one child of the root.
  kSavedModel,
};

// The graph in which each of the distinct `names` is an object path, a slot's path or a
// key. InvalidArgument if one is not UTF-8, two are the same variable, or a slot's
// variable is not among them.
absl::StatusOr<std::vector<ObjectNode>> build_object_nodes(absl::Span<const std::string_view> names,
                                                           ObjectLayout layout);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_GRAPH_OBJECT_NODES_H_
