// A picture of a model for TensorBoard's Graphs page. Nothing runs it.

#ifndef TFCKPT_GRAPH_H_
#define TFCKPT_GRAPH_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/shape.h"

namespace tfckpt {

class Variables;

// One box of the picture.
struct GraphNode {
  // Slashes nest it in boxes.
  std::string name;
  // Free text, such as "MatMul".
  std::string op;
  // Each is "node", "node:1" (its second output) or "^node" (order only).
  std::vector<std::string> inputs;
  // Of its first output. The shape labels its edges; -1 is an unknown size.
  std::optional<Shape> shape;
  DType dtype = DType::kInvalid;
  std::string device;
};

// The nodes of the picture:
//
//   Graph graph;
//   graph.input("x", {-1, 784})
//       .variable("dense/kernel", {784, 10})
//       .op("dense/logits", "MatMul", {"x", "dense/kernel"}, Shape{-1, 10});
//
// Nodes may come in any order. Not thread-safe.
class TFCKPT_API Graph {
 public:
  // A node for each variable, and for each scope one that gathers what is in it.
  // Bookkeeping is left out. More nodes can be added to the result.
  static absl::StatusOr<Graph> from_variables(const Variables& variables);

  Graph& input(std::string_view name, const Shape& shape, DType dtype = DType::kFloat32);
  Graph& variable(std::string_view name, const Shape& shape, DType dtype = DType::kFloat32);
  Graph& op(std::string_view name, std::string_view type, std::vector<std::string> inputs,
            std::optional<Shape> shape = std::nullopt);
  Graph& add(GraphNode node) {
    nodes_.push_back(std::move(node));
    return *this;
  }

  // InvalidArgument if a name is empty, malformed or repeated, or an input names
  // no node. SummaryWriter::graph checks this.
  absl::Status status() const;

  const std::vector<GraphNode>& nodes() const { return nodes_; }

 private:
  std::vector<GraphNode> nodes_;
};

}  // namespace tfckpt

#endif  // TFCKPT_GRAPH_H_
