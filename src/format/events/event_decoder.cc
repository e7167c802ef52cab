#include "format/events/event_decoder.h"

#include <cmath>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "format/events/event_messages.h"
#include "format/events/event_record.h"
#include "format/message.h"
#include "tfckpt/cast.h"

namespace tfckpt::internal {
namespace {

// A short list stands for a longer one that repeats its last number. That is
// honoured only for tensors so small that no file can exhaust memory with it.
constexpr size_t kMostImpliedNumbers = 128;

// A plugin's name, or a batch's tag, is copied into every value that it applies to,
// so these keep the copies in proportion to the file.
constexpr size_t kLongestPluginName = 64;
constexpr size_t kMostTagGrowth = 64;

Shape event_shape(const events::Shape& message) {
  Shape shape;
  for (const events::Shape::Axis axis : message.axes) shape.push_back(axis.size);
  return shape;
}

std::optional<std::vector<double>> event_numbers(const events::Tensor& tensor) {
  const Shape shape = event_shape(tensor.shape);
  if (!shape.valid()) return std::nullopt;
  const auto count = static_cast<size_t>(shape.num_elements());
  const DType dtype = tensor.dtype;
  std::vector<double> numbers;
  if (const std::string& content = tensor.content; !content.empty()) {
    const size_t width = dtype_size(dtype);
    if (width == 0 || content.size() % width != 0 || content.size() / width != count) {
      return std::nullopt;
    }
    numbers.resize(count);
    if (!cast_elements(dtype, content.data(), DType::kFloat64, numbers.data(), count).ok()) {
      return std::nullopt;
    }
    return numbers;
  }
  const auto take = [&](const auto& list) {
    for (const auto number : list) numbers.push_back(static_cast<double>(number));
  };
  if (dtype == DType::kFloat32) {
    take(tensor.floats);
  } else if (dtype == DType::kFloat64) {
    take(tensor.doubles);
  } else if (dtype == DType::kInt32 || dtype == DType::kInt16 || dtype == DType::kInt8 ||
             dtype == DType::kUInt16 || dtype == DType::kUInt8) {
    take(tensor.ints);
  } else if (dtype == DType::kInt64) {
    take(tensor.int64s);
  } else if (dtype == DType::kUInt32) {
    take(tensor.uint32s);
  } else if (dtype == DType::kUInt64) {
    take(tensor.uint64s);
  } else if (dtype == DType::kBool) {
    take(tensor.bools);
  } else if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) {
    for (const uint16_t bits : tensor.halves) {
      cast_elements(dtype, &bits, DType::kFloat64, &numbers.emplace_back(), 1).IgnoreError();
    }
  } else {
    return std::nullopt;
  }
  if (numbers.size() > count || (numbers.size() < count && count > kMostImpliedNumbers)) {
    return std::nullopt;
  }
  const double last = numbers.empty() ? 0 : numbers.back();
  numbers.resize(count, last);
  return numbers;
}

// TensorFlow 2's histogram is rows of (left edge, right edge, count).
std::optional<Histogram> histogram_from_rows(const events::Tensor& tensor) {
  const Shape shape = event_shape(tensor.shape);
  const std::optional<std::vector<double>> rows = event_numbers(tensor);
  if (!rows || shape.rank() != 2 || shape[1] != 3) return std::nullopt;
  Histogram histogram;
  histogram.sum = histogram.sum_squares = std::nan("");
  for (size_t row = 0; row < rows->size(); row += 3) {
    if (row == 0) histogram.min = (*rows)[0];
    histogram.max = (*rows)[row + 1];
    histogram.limits.push_back(histogram.max);
    histogram.counts.push_back((*rows)[row + 2]);
    histogram.count += histogram.counts.back();
  }
  return histogram;
}

// The number of channels, by the colour type in the header; 0 for what is not a PNG.
int32_t png_channels(std::string_view png) {
  constexpr size_t kColorTypeOffset = 25;
  constexpr int32_t kChannels[] = {1, 0, 3, 3, 2, 0, 4};
  if (png.size() <= kColorTypeOffset || !starts_with(png, "\x89PNG")) return 0;
  const auto type = static_cast<uint8_t>(png[kColorTypeOffset]);
  return type < std::size(kChannels) ? kChannels[type] : 0;
}

// TensorFlow 2's images are the width and the height in decimal, then the files.
bool append_image_batch(const std::string& tag, const events::Tensor& tensor,
                        std::vector<SummaryValue>& values) {
  int32_t width = 0;
  int32_t height = 0;
  const std::vector<std::string_view>& strings = tensor.strings;
  if (strings.size() < 2 || !absl::SimpleAtoi(to_absl(strings[0]), &width) ||
      !absl::SimpleAtoi(to_absl(strings[1]), &height)) {
    return false;
  }
  const size_t images = strings.size() - 2;
  if (tag.size() * images > kMostTagGrowth * (tag.size() + wire::encoded_size(tensor)))
    return false;
  for (size_t i = 2; i < strings.size(); ++i) {
    values.push_back(
        {tag, Image{height, width, png_channels(strings[i]), std::string(strings[i])}});
  }
  return true;
}

void append_tensor_value(const std::string& tag, const std::string& plugin,
                         const events::Tensor& tensor, std::vector<SummaryValue>& values) {
  if (plugin == "scalars") {
    const std::optional<std::vector<double>> numbers = event_numbers(tensor);
    if (numbers && numbers->size() == 1) return values.push_back({tag, numbers->front()});
  } else if (plugin == "histograms") {
    std::optional<Histogram> histogram = histogram_from_rows(tensor);
    if (histogram) return values.push_back({tag, *std::move(histogram)});
  } else if (plugin == "images") {
    if (append_image_batch(tag, tensor, values)) return;
  } else if (plugin == "text") {
    const Shape shape = event_shape(tensor.shape);
    const auto& cells = tensor.strings;
    if (shape.valid() && static_cast<size_t>(shape.num_elements()) == cells.size()) {
      return values.push_back({tag, Text{shape, {cells.begin(), cells.end()}}});
    }
  }
  values.push_back({tag, OtherValue{plugin}});
}

void append_event_value(events::Value& value, std::vector<SummaryValue>& values) {
  const auto append = [&](auto data) { values.push_back({std::move(value.tag), std::move(data)}); };
  if (const auto* scalar = std::get_if<float>(&value.data)) {
    append(double{*scalar});
  } else if (auto* image = std::get_if<Image>(&value.data)) {
    append(std::move(*image));
  } else if (auto* histogram = std::get_if<Histogram>(&value.data)) {
    if (histogram->counts.size() != histogram->limits.size()) {
      return append(OtherValue{"histograms"});
    }
    append(std::move(*histogram));
  } else if (value.data.index() == events::Value::kAudio) {
    append(OtherValue{"audio"});
  }
}

Graph event_graph(const events::Graph& message) {
  Graph graph;
  for (const events::Node& in : message.nodes) {
    GraphNode node;
    node.name = in.name;
    node.op = in.op;
    node.inputs.assign(in.inputs.begin(), in.inputs.end());
    node.device = in.device;
    for (const auto& [key, attribute] : in.attributes) {
      const auto* dtype = std::get_if<DType>(&attribute.value);
      const auto* list = std::get_if<events::Attribute::List>(&attribute.value);
      if (key == "dtype") {
        node.dtype = dtype != nullptr ? *dtype : DType::kInvalid;
      } else if (key == "_output_shapes" && list != nullptr && !list->shapes.empty() &&
                 !list->shapes[0].unknown_rank) {
        node.shape = event_shape(list->shapes[0]);
      }
    }
    graph.add(std::move(node));
  }
  return graph;
}

// An event has a graph by itself, or inside a MetaGraph.
const events::Graph* find_graph(const events::Event& event) {
  const auto* meta = std::get_if<events::MetaGraph>(&event.what);
  return meta != nullptr && meta->graph ? &*meta->graph : std::get_if<events::Graph>(&event.what);
}

Event::Kind session_log_kind(const events::SessionLog& log) {
  if (log.status == events::SessionLog::kStart) return Event::Kind::kStart;
  if (log.status == events::SessionLog::kStop) return Event::Kind::kStop;
  if (log.status == events::SessionLog::kCheckpoint) return Event::Kind::kCheckpoint;
  return Event::Kind::kOther;
}

}  // namespace

std::optional<Event> EventDecoder::decode(std::string_view payload) {
  events::Event message;
  if (payload.size() > kMaxEventSize || !wire::decode(payload, message)) return std::nullopt;
  Event event;
  event.wall_time = message.wall_time;
  event.step = message.step;
  if (auto* summary = std::get_if<events::Summary>(&message.what)) {
    event.kind = Event::Kind::kSummary;
    for (events::Value& value : summary->values) {
      if (value.tag.empty()) value.tag = value.node_name;
      if (const auto* tensor = std::get_if<events::Tensor>(&value.data)) {
        std::string& plugin = plugins_[value.tag];
        if (plugin.empty() && value.metadata && value.metadata->plugin) {
          plugin = value.metadata->plugin->name.substr(0, kLongestPluginName);
        }
        append_tensor_value(value.tag, plugin, *tensor, event.values);
      } else if (value.data.index() == events::Value::kObsoleteHistogram) {
        event.displaced_tags.push_back(value.tag);
      } else {
        append_event_value(value, event.values);
      }
    }
  } else if (const events::Graph* graph = find_graph(message)) {
    event.kind = Event::Kind::kGraph;
    event.graph = event_graph(*graph);
  } else if (const auto* log = std::get_if<events::SessionLog>(&message.what)) {
    event.kind = session_log_kind(*log);
    event.text = log->checkpoint_path;
  } else if (const auto* version = std::get_if<std::string_view>(&message.what)) {
    event.kind = Event::Kind::kFileVersion;
    event.text = *version;
  }
  return event;
}

}  // namespace tfckpt::internal
