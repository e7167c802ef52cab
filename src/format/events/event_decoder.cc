#include "format/events/event_decoder.h"

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "format/arena_message.h"
#include "format/events/event_record.h"
#include "tfckpt/cast.h"
#include "tfckpt/events.pb.h"

namespace tfckpt::internal {
namespace {

namespace events = proto::events;

// A short list stands for a longer one that repeats its last number. That is
// honoured only for tensors so small that no file can exhaust memory with it.
constexpr size_t kMostImpliedNumbers = 128;

// A plugin's name, or a batch's tag, is copied into every value that it applies to,
// so these keep the copies in proportion to the file.
constexpr size_t kLongestPluginName = 64;
constexpr size_t kMostTagGrowth = 64;

Shape event_shape(const events::Shape& message) {
  Shape shape;
  for (const events::Shape::Dim& dim : message.dim()) shape.push_back(dim.size());
  return shape;
}

std::optional<std::vector<double>> event_numbers(const events::Tensor& tensor) {
  const Shape shape = event_shape(tensor.shape());
  if (!shape.valid()) return std::nullopt;
  const auto count = static_cast<size_t>(shape.num_elements());
  const auto dtype = static_cast<DType>(tensor.dtype());
  std::vector<double> numbers;
  if (const std::string& content = tensor.content(); !content.empty()) {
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
    take(tensor.float_val());
  } else if (dtype == DType::kFloat64) {
    take(tensor.double_val());
  } else if (dtype == DType::kInt32 || dtype == DType::kInt16 || dtype == DType::kInt8 ||
             dtype == DType::kUInt16 || dtype == DType::kUInt8) {
    take(tensor.int_val());
  } else if (dtype == DType::kInt64) {
    take(tensor.int64_val());
  } else if (dtype == DType::kUInt32) {
    take(tensor.uint32_val());
  } else if (dtype == DType::kUInt64) {
    take(tensor.uint64_val());
  } else if (dtype == DType::kBool) {
    take(tensor.bool_val());
  } else if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) {
    for (const int32_t field : tensor.half_val()) {
      const auto bits = static_cast<uint16_t>(field);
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
  const Shape shape = event_shape(tensor.shape());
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
  if (tensor.string_val_size() < 2 || !absl::SimpleAtoi(tensor.string_val(0), &width) ||
      !absl::SimpleAtoi(tensor.string_val(1), &height)) {
    return false;
  }
  const auto images = static_cast<size_t>(tensor.string_val_size() - 2);
  if (tag.size() * images > kMostTagGrowth * (tag.size() + tensor.ByteSizeLong())) return false;
  for (int i = 2; i < tensor.string_val_size(); ++i) {
    const std::string& png = tensor.string_val(i);
    values.push_back({tag, Image{height, width, png_channels(png), png}});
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
    const Shape shape = event_shape(tensor.shape());
    const auto& cells = tensor.string_val();
    if (shape.valid() && shape.num_elements() == cells.size()) {
      return values.push_back({tag, Text{shape, {cells.begin(), cells.end()}}});
    }
  }
  values.push_back({tag, OtherValue{plugin}});
}

void append_event_value(const std::string& tag, const events::Value& value,
                        std::vector<SummaryValue>& values) {
  if (value.value_case() == events::Value::kSimpleValue) {
    values.push_back({tag, double{value.simple_value()}});
  } else if (value.has_image()) {
    const events::Image& image = value.image();
    values.push_back(
        {tag, Image{image.height(), image.width(), image.channels(), image.encoded()}});
  } else if (value.has_histogram()) {
    const events::Histogram& in = value.histogram();
    if (in.bucket_size() != in.bucket_limit_size()) {
      return values.push_back({tag, OtherValue{"histograms"}});
    }
    Histogram histogram{in.min(), in.max(), in.num(), in.sum(), in.sum_squares(), {}, {}};
    histogram.limits.assign(in.bucket_limit().begin(), in.bucket_limit().end());
    histogram.counts.assign(in.bucket().begin(), in.bucket().end());
    values.push_back({tag, std::move(histogram)});
  } else if (value.value_case() == events::Value::kAudio) {
    values.push_back({tag, OtherValue{"audio"}});
  }
}

Graph event_graph(const events::Graph& message) {
  Graph graph;
  for (const events::Node& in : message.node()) {
    GraphNode node;
    node.name = in.name();
    node.op = in.op();
    node.inputs.assign(in.input().begin(), in.input().end());
    node.device = in.device();
    for (const events::Node::Attribute& attribute : in.attribute()) {
      const auto& shapes = attribute.value().list().shape();
      if (attribute.key() == "dtype") {
        node.dtype = static_cast<DType>(attribute.value().dtype());
      } else if (attribute.key() == "_output_shapes" && !shapes.empty() &&
                 !shapes[0].unknown_rank()) {
        node.shape = event_shape(shapes[0]);
      }
    }
    graph.add(std::move(node));
  }
  return graph;
}

Event::Kind session_log_kind(const events::SessionLog& log) {
  if (log.status() == events::SessionLog::START) return Event::Kind::kStart;
  if (log.status() == events::SessionLog::STOP) return Event::Kind::kStop;
  if (log.status() == events::SessionLog::CHECKPOINT) return Event::Kind::kCheckpoint;
  return Event::Kind::kOther;
}

}  // namespace

std::optional<Event> EventDecoder::decode(std::string_view payload) {
  const ArenaMessage<events::Event> arena;
  events::Event& message = *arena;
  if (payload.size() > kMaxEventSize ||
      !message.ParseFromArray(payload.data(), static_cast<int>(payload.size()))) {
    return std::nullopt;
  }
  Event event;
  event.wall_time = message.wall_time();
  event.step = message.step();
  if (message.has_summary()) {
    event.kind = Event::Kind::kSummary;
    for (const events::Value& value : message.summary().value()) {
      const std::string& tag = value.tag().empty() ? value.node_name() : value.tag();
      if (value.has_tensor()) {
        std::string& plugin = plugins_[tag];
        if (plugin.empty()) plugin = value.metadata().plugin().name().substr(0, kLongestPluginName);
        append_tensor_value(tag, plugin, value.tensor(), event.values);
      } else if (value.value_case() == events::Value::kObsoleteHistogram) {
        event.displaced_tags.push_back(tag);
      } else {
        append_event_value(tag, value, event.values);
      }
    }
  } else if (message.has_graph() || message.meta_graph().has_graph()) {
    event.kind = Event::Kind::kGraph;
    event.graph = event_graph(message.has_graph() ? message.graph() : message.meta_graph().graph());
  } else if (message.has_session_log()) {
    event.kind = session_log_kind(message.session_log());
    event.text = message.session_log().checkpoint_path();
  } else if (message.what_case() == events::Event::kFileVersion) {
    event.kind = Event::Kind::kFileVersion;
    event.text = message.file_version();
  }
  return event;
}

}  // namespace tfckpt::internal
