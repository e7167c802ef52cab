#include "format/events/event_encoder.h"

#include <optional>
#include <utility>
#include <variant>

#include "base/text.h"
#include "format/events/event_messages.h"
#include "format/events/event_record.h"
#include "format/message.h"
#include "format/stored_dtype.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

using Plugin = events::Metadata::Plugin;

template <typename What>
absl::StatusOr<std::string> framed_event(EventStamp stamp, What what) {
  const events::Event event{stamp.wall_time, stamp.step, std::move(what)};
  const size_t size = wire::encoded_size(event);
  if (size > kMaxEventSize) {
    return absl::InvalidArgumentError(
        cat("an event of ", size, " bytes is above the limit of 2 GiB"));
  }
  std::string record(size + kRecordOverhead, '\0');
  wire::encode_to(event, &record[kRecordHeaderSize]);
  frame_record(record.data(), size);
  return record;
}

events::Shape shape_message(const Shape& shape) {
  events::Shape message;
  for (const int64_t size : shape) message.axes.push_back({size});
  return message;
}

// Visits the data of a SummaryValue.
struct EventValueSetter {
  events::Value& out;

  void operator()(double scalar) const { out.data = static_cast<float>(scalar); }
  void operator()(const Histogram& histogram) const { out.data = histogram; }
  void operator()(const Image& image) const { out.data = image; }

  void operator()(const Text& text) const {
    events::Tensor& tensor = out.data.emplace<events::Tensor>();
    tensor.dtype = DType::kString;
    tensor.shape = shape_message(text.shape);
    tensor.strings.assign(text.cells.begin(), text.cells.end());
    out.metadata = {Plugin{"text"}, events::Metadata::kUnset};
  }

  void operator()(const OtherValue& /*only_ever_read*/) const {}
};

// Gives a tag's kind to the hidden value that restart_records() writes. If the older files are
// deleted, that value is its tag's first, and TensorBoard takes the kind from it.
events::Metadata describe_series(Series::Kind kind) {
  if (kind == Series::Kind::kScalar) return {Plugin{"scalars"}, events::Metadata::kScalar};
  if (kind == Series::Kind::kHistogram) return {Plugin{"histograms"}, events::Metadata::kTensor};
  if (kind == Series::Kind::kImage) return {Plugin{"images"}, events::Metadata::kBlobs};
  if (kind == Series::Kind::kText) return {Plugin{"text"}, events::Metadata::kTensor};
  return {};
}

}  // namespace

absl::StatusOr<std::string> file_version_record(double wall_time) {
  return framed_event({wall_time, 0}, std::string_view("brain.Event:2"));
}

absl::StatusOr<std::string> summary_record(EventStamp stamp, std::string_view tag_prefix,
                                           absl::Span<const SummaryValue> values) {
  if (values.empty()) return framed_event(stamp, std::monostate());
  events::Summary summary;
  summary.values.reserve(values.size());
  for (const SummaryValue& value : values) {
    events::Value& out = summary.values.emplace_back();
    out.tag = cat(tag_prefix, value.tag);
    std::visit(EventValueSetter{out}, value.data);
  }
  return framed_event(stamp, std::move(summary));
}

absl::StatusOr<std::string> graph_record(EventStamp stamp, const Graph& graph) {
  events::Graph message;
  for (const GraphNode& node : graph.nodes()) {
    events::Node out{node.name, node.op, {node.inputs.begin(), node.inputs.end()}, node.device, {}};
    if (node.shape) {
      const events::Attribute::List shapes{{shape_message(*node.shape)}};
      out.attributes.emplace_back("_output_shapes", events::Attribute{shapes});
    }
    if (node.dtype != DType::kInvalid) {
      out.attributes.emplace_back("dtype", events::Attribute{stored_dtype(node.dtype)});
    }
    message.nodes.push_back(std::move(out));
  }
  return framed_event(stamp, std::move(message));
}

absl::StatusOr<std::string> checkpoint_record(EventStamp stamp, std::string_view path) {
  return framed_event(stamp, events::SessionLog{events::SessionLog::kCheckpoint, path});
}

ScalarRecord scalar_record(EventStamp stamp, std::string_view tag_prefix, std::string_view tag,
                           double value) {
  // The stamp, the number, and the tags and lengths around them take no more.
  constexpr size_t kMostFraming = 64;
  ScalarRecord record(kRecordOverhead + kMostFraming + tag_prefix.size() + tag.size());
  // The fields of an Event, its Summary and its one Value, as event_messages.h numbers them.
  wire::Encoder event(record.data() + kRecordHeaderSize);
  event(1, stamp.wall_time);
  event(2, stamp.step);
  event.put_sized(5, [&](wire::Encoder& summary) {
    summary.put_sized(1, [&](wire::Encoder& field) {
      field.put_sized(1, [&](wire::Encoder& text) {
        text.put_raw(tag_prefix);
        text.put_raw(tag);
      });
      field(2, std::optional(static_cast<float>(value)));
    });
  });
  frame_record(record.data(), event.size());
  record.resize(event.size() + kRecordOverhead);
  return record;
}

absl::StatusOr<std::string> restart_records(EventStamp stamp,
                                            const std::map<std::string, Series::Kind>& stale_tags) {
  events::Summary summary;
  for (const auto& [tag, kind] : stale_tags) {
    events::Value& value = summary.values.emplace_back();
    value.tag = tag;
    value.data.emplace<events::Value::kObsoleteHistogram>();
    value.metadata = describe_series(kind);
  }
  std::string displacing;
  if (!stale_tags.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(displacing, framed_event(stamp, std::move(summary)));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string start,
                          framed_event(stamp, events::SessionLog{events::SessionLog::kStart, ""}));
  return cat(displacing, start, start);
}

}  // namespace tfckpt::internal
