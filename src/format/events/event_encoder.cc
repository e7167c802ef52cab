#include "format/events/event_encoder.h"

#include <algorithm>
#include <variant>

#include "absl/base/casts.h"
#include "base/text.h"
#include "format/arena_message.h"
#include "format/events/event_record.h"
#include "format/stored_dtype.h"
#include "format/wire.h"
#include "google/protobuf/io/coded_stream.h"
#include "tfckpt/events.pb.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

namespace events = proto::events;

events::Event& stamped_event(const ArenaMessage<events::Event>& arena, EventStamp stamp) {
  events::Event& event = *arena;
  event.set_wall_time(stamp.wall_time);
  event.set_step(stamp.step);
  return event;
}

absl::StatusOr<std::string> framed_event(const events::Event& event) {
  const size_t size = event.ByteSizeLong();
  if (size > kMaxEventSize) {
    return absl::InvalidArgumentError(
        cat("an event of ", size, " bytes is above the limit of 2 GiB"));
  }
  std::string record(size + kRecordOverhead, '\0');
  if (!event.SerializeToArray(&record[kRecordHeaderSize], static_cast<int>(size))) {
    return absl::InternalError("an event could not be encoded");
  }
  frame_record(record.data(), size);
  return record;
}

void set_event_shape(const Shape& shape, events::Shape& out) {
  for (const int64_t size : shape) out.add_dim()->set_size(size);
}

// Visits the data of a SummaryValue.
struct EventValueSetter {
  events::Value& out;

  void operator()(double scalar) const { out.set_simple_value(static_cast<float>(scalar)); }

  void operator()(const Histogram& histogram) const {
    events::Histogram& message = *out.mutable_histogram();
    message.set_min(histogram.min);
    message.set_max(histogram.max);
    message.set_num(histogram.count);
    message.set_sum(histogram.sum);
    message.set_sum_squares(histogram.sum_squares);
    message.mutable_bucket_limit()->Add(histogram.limits.begin(), histogram.limits.end());
    message.mutable_bucket()->Add(histogram.counts.begin(), histogram.counts.end());
  }

  void operator()(const Image& image) const {
    events::Image& message = *out.mutable_image();
    message.set_height(image.height);
    message.set_width(image.width);
    message.set_channels(image.channels);
    message.set_encoded(image.encoded);
  }

  void operator()(const Text& text) const {
    events::Tensor& message = *out.mutable_tensor();
    message.set_dtype(static_cast<int>(DType::kString));
    set_event_shape(text.shape, *message.mutable_shape());
    for (const std::string& cell : text.cells) message.add_string_val(cell);
    out.mutable_metadata()->mutable_plugin()->set_name("text");
  }

  void operator()(const OtherValue& /*only_ever_read*/) const {}
};

// Gives a tag's kind to the hidden value that restart_records() writes. If the older files are
// deleted, that value is its tag's first, and TensorBoard takes the kind from it.
void describe_series(Series::Kind kind, events::Metadata& out) {
  const auto describe = [&](const char* plugin, events::Metadata::DataClass data_class) {
    out.mutable_plugin()->set_name(plugin);
    out.set_data_class(data_class);
  };
  if (kind == Series::Kind::kScalar) describe("scalars", events::Metadata::SCALAR);
  if (kind == Series::Kind::kHistogram) describe("histograms", events::Metadata::TENSOR);
  if (kind == Series::Kind::kImage) describe("images", events::Metadata::BLOBS);
  if (kind == Series::Kind::kText) describe("text", events::Metadata::TENSOR);
}

}  // namespace

absl::StatusOr<std::string> file_version_record(double wall_time) {
  const ArenaMessage<events::Event> arena;
  events::Event& event = stamped_event(arena, {wall_time, 0});
  event.set_file_version("brain.Event:2");
  return framed_event(event);
}

absl::StatusOr<std::string> summary_record(EventStamp stamp, std::string_view tag_prefix,
                                           absl::Span<const SummaryValue> values) {
  const ArenaMessage<events::Event> arena;
  events::Event& event = stamped_event(arena, stamp);
  for (const SummaryValue& value : values) {
    events::Value& out = *event.mutable_summary()->add_value();
    out.set_tag(cat(tag_prefix, value.tag));
    std::visit(EventValueSetter{out}, value.data);
  }
  return framed_event(event);
}

absl::StatusOr<std::string> graph_record(EventStamp stamp, const Graph& graph) {
  const ArenaMessage<events::Event> arena;
  events::Event& event = stamped_event(arena, stamp);
  events::Graph& message = *event.mutable_graph();
  for (const GraphNode& node : graph.nodes()) {
    events::Node& out = *message.add_node();
    out.set_name(node.name);
    out.set_op(node.op);
    out.set_device(node.device);
    for (const std::string& input : node.inputs) out.add_input(input);
    const auto attribute = [&](const char* key) {
      events::Node::Attribute& added = *out.add_attribute();
      added.set_key(key);
      return added.mutable_value();
    };
    if (node.shape) {
      set_event_shape(*node.shape, *attribute("_output_shapes")->mutable_list()->add_shape());
    }
    if (node.dtype != DType::kInvalid) {
      attribute("dtype")->set_dtype(static_cast<int>(stored_dtype(node.dtype)));
    }
  }
  return framed_event(event);
}

absl::StatusOr<std::string> checkpoint_record(EventStamp stamp, std::string_view path) {
  const ArenaMessage<events::Event> arena;
  events::Event& event = stamped_event(arena, stamp);
  event.mutable_session_log()->set_status(events::SessionLog::CHECKPOINT);
  event.mutable_session_log()->set_checkpoint_path(std::string(path));
  return framed_event(event);
}

ScalarRecord scalar_record(EventStamp stamp, std::string_view tag_prefix, std::string_view tag,
                           double value) {
  using Coder = google::protobuf::io::CodedOutputStream;
  const auto sized_field = [](size_t size) { return 1 + Coder::VarintSize64(size) + size; };
  const size_t tag_size = tag_prefix.size() + tag.size();
  const size_t value_size = sized_field(tag_size) + 1 + sizeof(float);
  const size_t summary_size = sized_field(value_size);

  constexpr size_t kLongestStamp = (1 + sizeof(double)) + (1 + 10);
  ScalarRecord record(kRecordOverhead + kLongestStamp + sized_field(summary_size));
  uint8_t* const payload = reinterpret_cast<uint8_t*>(record.data()) + kRecordHeaderSize;
  uint8_t* out = payload;
  const auto key = [&](int field, wire::Type type) {
    *out++ = static_cast<uint8_t>(wire::tag(static_cast<uint32_t>(field), type));
  };
  const auto varint = [&](int field, wire::Type type, uint64_t number) {
    key(field, type);
    out = Coder::WriteVarint64ToArray(number, out);
  };

  if (const auto time_bits = absl::bit_cast<uint64_t>(stamp.wall_time); time_bits != 0) {
    key(events::Event::kWallTimeFieldNumber, wire::kFixed64);
    out = Coder::WriteLittleEndian64ToArray(time_bits, out);
  }
  if (stamp.step != 0) {
    varint(events::Event::kStepFieldNumber, wire::kVarint, static_cast<uint64_t>(stamp.step));
  }
  varint(events::Event::kSummaryFieldNumber, wire::kBytes, summary_size);
  varint(events::Summary::kValueFieldNumber, wire::kBytes, value_size);
  varint(events::Value::kTagFieldNumber, wire::kBytes, tag_size);
  out = std::copy(tag_prefix.begin(), tag_prefix.end(), out);
  out = std::copy(tag.begin(), tag.end(), out);
  key(events::Value::kSimpleValueFieldNumber, wire::kFixed32);
  out = Coder::WriteLittleEndian32ToArray(absl::bit_cast<uint32_t>(static_cast<float>(value)), out);

  const auto size = static_cast<size_t>(out - payload);
  frame_record(record.data(), size);
  record.resize(size + kRecordOverhead);
  return record;
}

absl::StatusOr<std::string> restart_records(EventStamp stamp,
                                            const std::map<std::string, Series::Kind>& stale_tags) {
  const ArenaMessage<events::Event> arena;
  events::Event& event = stamped_event(arena, stamp);
  std::string displacing;
  for (const auto& [tag, kind] : stale_tags) {
    events::Value& value = *event.mutable_summary()->add_value();
    value.set_tag(tag);
    value.set_obsolete_histogram("");
    describe_series(kind, *value.mutable_metadata());
  }
  if (!stale_tags.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(displacing, framed_event(event));
  }
  event.mutable_session_log()->set_status(events::SessionLog::START);
  TFCKPT_ASSIGN_OR_RETURN(const std::string start, framed_event(event));
  return cat(displacing, start, start);
}

}  // namespace tfckpt::internal
