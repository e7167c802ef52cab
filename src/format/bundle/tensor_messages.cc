#include "format/bundle/tensor_messages.h"

#include "base/text.h"
#include "format/bundle/slice_key.h"
#include "format/wire.h"
#include "tensor/views.h"

namespace tfckpt::internal {
namespace {

constexpr uint32_t kShapeAxis = wire::tag(2, wire::kBytes);
constexpr uint32_t kAxisSize = wire::tag(1, wire::kVarint);

constexpr uint32_t kSliceExtent = wire::tag(1, wire::kBytes);
constexpr uint32_t kExtentStart = wire::tag(1, wire::kVarint);
constexpr uint32_t kExtentLength = wire::tag(2, wire::kVarint);

constexpr uint32_t kVersionProducer = wire::tag(1, wire::kVarint);
constexpr uint32_t kVersionMinConsumer = wire::tag(2, wire::kVarint);
constexpr uint32_t kVersionBadConsumer = wire::tag(3, wire::kVarint);
constexpr uint32_t kVersionBadConsumers = wire::tag(3, wire::kBytes);
constexpr int32_t kConsumerVersion = 1;

// What wire::put_number() appends, with a tag of one byte.
size_t number_field_size(int64_t value) {
  return value == 0 ? 0 : 1 + wire::varint_size(static_cast<uint64_t>(value));
}

}  // namespace

absl::Status parse_shape(std::string_view message, Shape& shape) {
  wire::Fields fields(message);
  bool ok = true;
  while (ok && fields.next()) {
    if (fields.tag() != kShapeAxis) continue;
    if (shape.rank() == Shape::kMaxRank) {
      return absl::ResourceExhaustedError(cat("its rank is above the limit of ", Shape::kMaxRank));
    }
    uint64_t size = 0;
    wire::Fields axis(fields.bytes());
    while (axis.next()) {
      if (axis.tag() == kAxisSize) size = axis.number();
    }
    ok = axis.ok();
    shape.push_back(static_cast<int64_t>(size));
  }
  if (!ok || !fields.ok()) return absl::DataLossError("its shape is malformed");
  if (shape.valid()) return absl::OkStatus();
  return absl::DataLossError(
      cat("its shape ", shape.to_string(), " has a negative size or overflows 64 bits"));
}

char* store_shape(char* at, uint32_t field_tag, const Shape& shape) {
  size_t message_size = 0;
  for (const int64_t size : shape) message_size += 2 + number_field_size(size);
  at = wire::store_varint(wire::store_varint(at, field_tag), message_size);
  for (const int64_t size : shape) {
    at = wire::store_varint(wire::store_varint(at, kShapeAxis), number_field_size(size));
    at = wire::store_number(at, kAxisSize, static_cast<uint64_t>(size));
  }
  return at;
}

void put_slice(std::string& out, uint32_t field_tag, const Box& box) {
  const auto extent_size = [&](size_t axis) {
    return number_field_size(box.start[axis]) + 1 +
           wire::varint_size(static_cast<uint64_t>(box.shape[axis]));
  };
  size_t message_size = 0;
  for (size_t axis = 0; axis < box.shape.rank(); ++axis) message_size += 2 + extent_size(axis);
  wire::put_varint(out, field_tag);
  wire::put_varint(out, message_size);
  for (size_t axis = 0; axis < box.shape.rank(); ++axis) {
    wire::put_varint(out, kSliceExtent);
    wire::put_varint(out, extent_size(axis));
    wire::put_number(out, kExtentStart, static_cast<uint64_t>(box.start[axis]));
    // The length is written even if it is 0, since a missing one means the whole axis.
    wire::put_varint(out, kExtentLength);
    wire::put_varint(out, static_cast<uint64_t>(box.shape[axis]));
  }
}

absl::StatusOr<ListedSlice> parse_slice(std::string_view message, std::string_view name,
                                        const Shape& shape) {
  ListedSlice slice;
  Box& box = slice.box;
  wire::Fields fields(message);
  bool ok = true;
  while (ok && box.shape.rank() <= shape.rank() && fields.next()) {
    if (fields.tag() != kSliceExtent) continue;
    int64_t start = 0;
    int64_t length = kWholeAxis;
    wire::Fields extent(fields.bytes());
    while (extent.next()) {
      if (extent.tag() == kExtentStart) start = static_cast<int64_t>(extent.number());
      if (extent.tag() == kExtentLength) length = static_cast<int64_t>(extent.number());
    }
    ok = extent.ok();
    box.start.push_back(start);
    box.shape.push_back(length);
  }
  if (!ok || !fields.ok()) return absl::DataLossError("one of its slices is malformed");
  if (box.shape.rank() != shape.rank()) {
    return absl::DataLossError(cat("a slice has another rank than its shape ", shape.to_string()));
  }
  slice.key = slice_key(name, box);
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (box.shape[axis] == kWholeAxis) box.shape[axis] = shape[axis];
  }
  if (box.fits(shape)) return slice;
  return absl::DataLossError(cat("its slice of shape ", box.shape.to_string(), " at ",
                                 box.start.to_string(), " lies outside ", shape.to_string()));
}

absl::Status check_format_version(std::string_view message) {
  int32_t producer = 0;
  int32_t min_consumer = 0;
  bool barred = false;
  wire::Fields fields(message);
  while (fields.next()) {
    const auto number = static_cast<int32_t>(fields.number());
    if (fields.tag() == kVersionProducer) producer = number;
    if (fields.tag() == kVersionMinConsumer) min_consumer = number;
    if (fields.tag() == kVersionBadConsumer) barred |= number == kConsumerVersion;
    if (fields.tag() != kVersionBadConsumers) continue;
    uint64_t consumer = 0;
    for (std::string_view packed = fields.bytes(); wire::take_varint(packed, consumer);) {
      barred |= consumer == kConsumerVersion;
    }
  }
  if (!fields.ok()) return absl::DataLossError("its format version is malformed");
  if (producer >= 0 && min_consumer <= kConsumerVersion && !barred) return absl::OkStatus();
  return absl::FailedPreconditionError(
      cat("its format version (producer ", producer, ", min_consumer ", min_consumer,
          barred ? ", bad_consumers 1" : "", ") rules out a reader of version ", kConsumerVersion));
}

absl::Status check_name_size(std::string_view name) {
  if (name.size() <= kMaxNameBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      cat("the name ", quote(name), " has ", name.size(), " bytes, past the limit of 64 KiB"));
}

}  // namespace tfckpt::internal
