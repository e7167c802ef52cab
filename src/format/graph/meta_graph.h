// Graphs that hold variables and nothing else, for TensorFlow's loaders of models.

#ifndef TFCKPT_FORMAT_GRAPH_META_GRAPH_H_
#define TFCKPT_FORMAT_GRAPH_META_GRAPH_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

struct GraphVariable {
  // Its tensor's name in the checkpoint. No two are equal.
  std::string_view key;
  DType dtype = DType::kInvalid;
  Shape shape;
  bool trainable = false;
};

// A `.meta`: a resource variable for each, named after its key as far as a node's name
// can be, and the ops of a Saver over them. ResourceExhausted past Protobuf's 2 GiB.
absl::StatusOr<std::string> encode_meta_graph(absl::Span<const GraphVariable> variables);

// A saved_model.pb: the same for TensorFlow 1's loader, and `objects` for TensorFlow 2's.
// Those are the checkpoint's object graph, in ObjectLayout::kSavedModel.
absl::StatusOr<std::string> encode_saved_model(absl::Span<const GraphVariable> variables,
                                               const std::vector<ObjectNode>& objects,
                                               const std::vector<std::string>& tags);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_GRAPH_META_GRAPH_H_
