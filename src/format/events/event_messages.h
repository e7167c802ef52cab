// The part of TensorFlow's Event message that tfckpt writes and reads. Text is not checked, so a
// file with bad UTF-8 is still readable.

#ifndef TFCKPT_FORMAT_EVENTS_EVENT_MESSAGES_H_
#define TFCKPT_FORMAT_EVENTS_EVENT_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "format/message.h"
#include "tfckpt/dtype.h"
#include "tfckpt/summary.h"

namespace tfckpt::internal {
namespace events {

struct Shape {
  struct Axis {
    int64_t size = 0;
  };
  std::vector<Axis> axes;
  bool unknown_rank = false;
};

// The elements are in `content`, or else in the list for their type.
struct Tensor {
  DType dtype = DType::kInvalid;
  Shape shape;
  // A copy, which unlike the file's bytes is aligned.
  std::string content;
  std::vector<float> floats;
  std::vector<double> doubles;
  // Of up to 32 bits.
  std::vector<int32_t> ints;
  std::vector<std::string_view> strings;
  std::vector<int64_t> int64s;
  std::vector<bool> bools;
  // The bits of a float16 or a bfloat16.
  std::vector<uint16_t> halves;
  std::vector<uint32_t> uint32s;
  std::vector<uint64_t> uint64s;
};

struct Metadata {
  struct Plugin {
    std::string_view name;
  };
  enum DataClass : int { kUnset, kScalar, kTensor, kBlobs };
  std::optional<Plugin> plugin;
  DataClass data_class = kUnset;
};

struct Value {
  enum Kind { kNone, kScalar, kObsoleteHistogram, kImage, kHistogram, kAudio, kTensor };
  std::string tag;
  std::variant<std::monostate, float, std::string_view, Image, Histogram, std::string_view, Tensor>
      data;
  std::string_view node_name;
  std::optional<Metadata> metadata;
};

struct Summary {
  std::vector<Value> values;
};

struct Attribute {
  struct List {
    std::vector<Shape> shapes;
  };
  std::variant<std::monostate, List, DType> value;
};

struct Node {
  std::string_view name;
  std::string_view op;
  std::vector<std::string_view> inputs;
  std::string_view device;
  std::vector<std::pair<std::string_view, Attribute>> attributes;
};

struct Graph {
  std::vector<Node> nodes;
};

struct MetaGraph {
  std::optional<Graph> graph;
};

struct SessionLog {
  enum Status : int { kUnspecified, kStart, kStop, kCheckpoint };
  Status status = kUnspecified;
  std::string_view checkpoint_path;
};

struct Event {
  double wall_time = 0;
  int64_t step = 0;
  // The text is the file's version.
  std::variant<std::monostate, std::string_view, Graph, Summary, SessionLog, MetaGraph> what;
};

}  // namespace events

template <>
inline constexpr auto wire::kFields<events::Shape::Axis> =
    [](auto& axis, auto& field) { field(1, axis.size); };

template <>
inline constexpr auto wire::kFields<events::Shape> = [](auto& shape, auto& field) {
  field(2, shape.axes);
  field(3, shape.unknown_rank);
};

template <>
inline constexpr auto wire::kFields<events::Tensor> = [](auto& tensor, auto& field) {
  field(1, tensor.dtype);
  field(2, tensor.shape);
  field(4, tensor.content);
  field(5, tensor.floats);
  field(6, tensor.doubles);
  field(7, tensor.ints);
  field(8, tensor.strings);
  field(10, tensor.int64s);
  field(11, tensor.bools);
  field(13, tensor.halves);
  field(16, tensor.uint32s);
  field(17, tensor.uint64s);
};

template <>
inline constexpr auto wire::kFields<Image> = [](auto& image, auto& field) {
  field(1, image.height);
  field(2, image.width);
  field(3, image.channels);
  field(4, image.encoded);
};

template <>
inline constexpr auto wire::kFields<Histogram> = [](auto& histogram, auto& field) {
  field(1, histogram.min);
  field(2, histogram.max);
  field(3, histogram.count);
  field(4, histogram.sum);
  field(5, histogram.sum_squares);
  field(6, histogram.limits);
  field(7, histogram.counts);
};

template <>
inline constexpr auto wire::kFields<events::Metadata::Plugin> =
    [](auto& plugin, auto& field) { field(1, plugin.name); };

template <>
inline constexpr auto wire::kFields<events::Metadata> = [](auto& metadata, auto& field) {
  field(1, metadata.plugin);
  field(4, metadata.data_class);
};

template <>
inline constexpr auto wire::kFields<events::Value> = [](auto& value, auto& field) {
  field(1, value.tag);
  field(2, wire::one_of<events::Value::kScalar>(value.data));
  field(3, wire::one_of<events::Value::kObsoleteHistogram>(value.data));
  field(4, wire::one_of<events::Value::kImage>(value.data));
  field(5, wire::one_of<events::Value::kHistogram>(value.data));
  field(6, wire::one_of<events::Value::kAudio>(value.data));
  field(7, value.node_name);
  field(8, wire::one_of<events::Value::kTensor>(value.data));
  field(9, value.metadata);
};

template <>
inline constexpr auto wire::kFields<events::Summary> =
    [](auto& summary, auto& field) { field(1, summary.values); };

template <>
inline constexpr auto wire::kFields<events::Attribute::List> =
    [](auto& list, auto& field) { field(7, list.shapes); };

template <>
inline constexpr auto wire::kFields<events::Attribute> = [](auto& attribute, auto& field) {
  field(1, wire::one_of<1>(attribute.value));
  field(6, wire::one_of<2>(attribute.value));
};

template <>
inline constexpr auto wire::kFields<events::Node> = [](auto& node, auto& field) {
  field(1, node.name);
  field(2, node.op);
  field(3, node.inputs);
  field(4, node.device);
  field(5, node.attributes);
};

template <>
inline constexpr auto wire::kFields<events::Graph> =
    [](auto& graph, auto& field) { field(1, graph.nodes); };

template <>
inline constexpr auto wire::kFields<events::MetaGraph> =
    [](auto& meta_graph, auto& field) { field(2, meta_graph.graph); };

template <>
inline constexpr auto wire::kFields<events::SessionLog> = [](auto& log, auto& field) {
  field(1, log.status);
  field(2, log.checkpoint_path);
};

template <>
inline constexpr auto wire::kFields<events::Event> = [](auto& event, auto& field) {
  field(1, event.wall_time);
  field(2, event.step);
  field(3, wire::one_of<1>(event.what));
  field(4, wire::one_of<2>(event.what));
  field(5, wire::one_of<3>(event.what));
  field(7, wire::one_of<4>(event.what));
  field(9, wire::one_of<5>(event.what));
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EVENTS_EVENT_MESSAGES_H_
