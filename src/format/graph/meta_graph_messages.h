// What a model of variables alone needs of TensorFlow's SavedModel and MetaGraphDef messages.
// They are only ever written. Maps are spelled as lists of pairs, which keep their order, and a
// member is optional where its zero is written too.

#ifndef TFCKPT_FORMAT_GRAPH_META_GRAPH_MESSAGES_H_
#define TFCKPT_FORMAT_GRAPH_META_GRAPH_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "format/message.h"
#include "tfckpt/dtype.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {
namespace meta {

struct Axes {
  Shape sizes;
};

struct Types {
  std::vector<DType> types;
};

struct StringTensor {
  Axes shape;
  std::vector<std::string_view> strings;
};

struct Attribute {
  std::variant<Types, std::string, DType, Axes, StringTensor> value;
};

struct Node {
  std::string name;
  std::string_view op;
  std::vector<std::string> inputs;
  std::vector<std::pair<std::string_view, Attribute>> attributes;
};

struct Saver {
  std::string filename_tensor_name;
  std::string save_tensor_name;
  std::string restore_op_name;
};

struct Variable {
  std::string variable_name;
  std::string initializer_name;
  std::string snapshot_name;
  bool trainable = false;
};

struct Collection {
  std::vector<Variable> variables;
};

struct Object {
  struct UserObject {
    std::string_view identifier;
  };
  struct SavedVariable {
    DType dtype = DType::kInvalid;
    Axes shape;
    bool trainable = false;
    std::string name;
  };
  // Each is a node's index, and its name.
  std::vector<std::pair<std::optional<size_t>, std::optional<std::string_view>>> children;
  std::variant<UserObject, SavedVariable> kind;
};

struct MetaGraph {
  std::vector<std::string> tags;
  std::vector<Node> nodes;
  Saver saver;
  std::vector<std::pair<std::string_view, Collection>> collections;
  std::vector<Object> objects;
};

struct SavedModel {
  MetaGraph graph;
};

}  // namespace meta

template <>
inline constexpr auto wire::kFields<meta::Axes> = [](auto& axes, auto& field) {
  for (const int64_t size : axes.sizes) field.wrap(2, 1, std::optional(size));
};

template <>
inline constexpr auto wire::kFields<meta::Types> =
    [](auto& list, auto& field) { field(6, list.types); };

template <>
inline constexpr auto wire::kFields<meta::StringTensor> = [](auto& tensor, auto& field) {
  field(1, DType::kString);
  field(2, tensor.shape);
  field(8, tensor.strings);
};

template <>
inline constexpr auto wire::kFields<meta::Attribute> = [](auto& attribute, auto& field) {
  field(1, wire::one_of<0>(attribute.value));
  field(2, wire::one_of<1>(attribute.value));
  field(6, wire::one_of<2>(attribute.value));
  field(7, wire::one_of<3>(attribute.value));
  field(8, wire::one_of<4>(attribute.value));
};

template <>
inline constexpr auto wire::kFields<meta::Node> = [](auto& node, auto& field) {
  field(1, node.name);
  field(2, node.op);
  field(3, node.inputs);
  field(5, node.attributes);
};

template <>
inline constexpr auto wire::kFields<meta::Saver> = [](auto& saver, auto& field) {
  field(1, saver.filename_tensor_name);
  field(2, saver.save_tensor_name);
  field(3, saver.restore_op_name);
  field(4, 5);         // max_to_keep
  field(6, 10000.0F);  // keep_checkpoint_every_n_hours
  field(7, 2);         // version
};

template <>
inline constexpr auto wire::kFields<meta::Variable> = [](auto& variable, auto& field) {
  field(1, variable.variable_name);
  field(2, variable.initializer_name);
  field(3, variable.snapshot_name);
  field(5, true);  // is_resource
  field(7, std::optional(variable.trainable));
};

// TensorFlow declares the variables as a list of bytes, which is the same on the wire.
template <>
inline constexpr auto wire::kFields<meta::Collection> =
    [](auto& collection, auto& field) { field.wrap(2, 1, collection.variables); };

template <>
inline constexpr auto wire::kFields<meta::Object::UserObject> = [](auto& object, auto& field) {
  field(1, object.identifier);
  field(2, std::pair(1, 1));  // The versions of its producer and its oldest consumer.
};

template <>
inline constexpr auto wire::kFields<meta::Object::SavedVariable> = [](auto& variable, auto& field) {
  field(1, variable.dtype);
  field(2, variable.shape);
  field(3, std::optional(variable.trainable));
  field(6, variable.name);
};

template <>
inline constexpr auto wire::kFields<meta::Object> = [](auto& object, auto& field) {
  field(1, object.children);
  field(4, wire::one_of<0>(object.kind));
  field(7, wire::one_of<1>(object.kind));
};

template <>
inline constexpr auto wire::kFields<meta::MetaGraph> = [](auto& graph, auto& field) {
  if (!graph.tags.empty()) field.wrap(1, 4, graph.tags);
  field.wrap(2, 1, graph.nodes);
  field(3, graph.saver);
  field(4, graph.collections);
  if (!graph.objects.empty()) field.wrap(7, 1, graph.objects);
};

template <>
inline constexpr auto wire::kFields<meta::SavedModel> = [](auto& model, auto& field) {
  field(1, 1);  // schema_version
  field(2, model.graph);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_GRAPH_META_GRAPH_MESSAGES_H_
