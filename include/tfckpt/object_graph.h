// Object-based checkpoints, as tf.train.Checkpoint writes and reads them.
//
// Beside its tensors such a checkpoint holds a graph of the Python objects that own them.
// An object path joins attribute names, dict keys and list indexes with slashes:
// `model.layers[0].kernel` is "model/layers/0/kernel". CheckpointReader and Restorer take
// an object path, a variable's own name or a slot_path() in place of a key, so this header
// is needed only to walk the graph or to be precise.
//
// To write one, set SaverOptions::write_object_graph and name each variable by its path:
//
//   variables.add("model/kernel", kernel, {784, 10})
//       .add(slot_path("model/kernel", "optimizer", "m"), kernel_m, {784, 10});
//
// `tf.train.Checkpoint(model=..., optimizer=...).restore(p).assert_consumed()` then passes
// if those objects have exactly these variables. The parts of a name are taken literally.
// A name may also be a whole key ("a..b/.ATTRIBUTES/VARIABLE_VALUE"), with TensorFlow's
// escapes ".." for "." and ".S" for "/". Names must be UTF-8.

#ifndef TFCKPT_OBJECT_GRAPH_H_
#define TFCKPT_OBJECT_GRAPH_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/export.h"

namespace tfckpt {

class CheckpointReader;

// The scalar string tensor that holds the graph.
inline constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

// The path of the slot (such as Adam's "m") that the optimizer at one path keeps for the
// variable at another: "model/kernel/.OPTIMIZER_SLOT/optimizer/m".
TFCKPT_API std::string slot_path(std::string_view variable, std::string_view optimizer,
                                 std::string_view slot);

// One object. Others are given by their index in ObjectGraph::nodes().
struct ObjectNode {
  struct Child {
    // Not escaped.
    std::string name;
    size_t node = 0;
  };
  // A variable has one, called "VARIABLE_VALUE".
  struct Attribute {
    std::string name;
    // The variable's own name, if it was recorded.
    std::string full_name;
    // The tensor's name. For an object that is no variable, maybe only its start.
    std::string checkpoint_key;
  };
  // Of an optimizer: `node` is what it keeps for `variable`.
  struct Slot {
    size_t variable = 0;
    std::string name;
    size_t node = 0;
  };

  std::vector<Child> children;
  std::vector<Attribute> attributes;
  std::vector<Slot> slots;
  // For an object that a function registered in Python saves.
  std::string registered_saver;
  std::string registered_name;
  // Whether it or a descendant has tensors; none in older checkpoints.
  std::optional<bool> has_checkpoint_values;
};

// Immutable and thread-safe; copies are cheap.
class TFCKPT_API ObjectGraph {
 public:
  // NotFound if the checkpoint is name-based, and DataLoss if its graph is damaged.
  static absl::StatusOr<ObjectGraph> read(const CheckpointReader& reader);

  // From the value of the tensor kObjectGraphKey. DataLoss if it is malformed.
  static absl::StatusOr<ObjectGraph> parse(std::string_view bytes);

  // InvalidArgument if there is no root, or a node refers to one that is not there.
  static absl::StatusOr<ObjectGraph> from_nodes(std::vector<ObjectNode> nodes);

  // The first is the root. Nodes may be shared, and may form cycles.
  const std::vector<ObjectNode>& nodes() const;

  // The value for the tensor kObjectGraphKey.
  std::string serialize() const;

  // Each gives the key of a variable's tensor. NotFound says how far the search got, and
  // FailedPrecondition lists the candidates if there are several.
  //
  // By any route to it, or by its slot_path().
  absl::StatusOr<std::string> find_by_path(std::string_view path) const;
  // By its own name, with or without ":0".
  absl::StatusOr<std::string> find_by_name(std::string_view name) const;
  // The slot of the variable with that path or own name, in whichever optimizer has one.
  absl::StatusOr<std::string> find_slot(std::string_view variable, std::string_view slot) const;

 private:
  class Impl;
  explicit ObjectGraph(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace tfckpt

#endif  // TFCKPT_OBJECT_GRAPH_H_
