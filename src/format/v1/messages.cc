#include "format/v1/messages.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"
#include "format/bundle/bundle_fields.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr uint32_t kV1Meta = wire::tag(1, wire::kBytes);
constexpr uint32_t kV1MetaTensor = wire::tag(1, wire::kBytes);
constexpr uint32_t kV1MetaVersion = wire::tag(2, wire::kBytes);
constexpr uint32_t kV1TensorName = wire::tag(1, wire::kBytes);
constexpr uint32_t kV1TensorShape = wire::tag(2, wire::kBytes);
constexpr uint32_t kV1TensorDType = wire::tag(3, wire::kVarint);
constexpr uint32_t kV1TensorSlice = wire::tag(4, wire::kBytes);
constexpr uint32_t kV1Data = wire::tag(2, wire::kBytes);
constexpr uint32_t kV1DataTensor = wire::tag(3, wire::kBytes);

// The field of a TensorProto that holds a dtype's elements, and the form of each.
struct V1Field {
  uint32_t number;
  wire::Type type;
};

std::optional<V1Field> v1_field(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return V1Field{5, wire::kFixed32};
    case DType::kFloat64:
      return V1Field{6, wire::kFixed64};
    case DType::kInt8:
    case DType::kInt16:
    case DType::kInt32:
    case DType::kUInt8:
    case DType::kUInt16:
    case DType::kQInt8:
    case DType::kQUInt8:
    case DType::kQInt16:
    case DType::kQUInt16:
    case DType::kQInt32:
      return V1Field{7, wire::kVarint};
    case DType::kString:
      return V1Field{8, wire::kBytes};
    case DType::kComplex64:
      return V1Field{9, wire::kFixed32};
    case DType::kInt64:
      return V1Field{10, wire::kVarint};
    case DType::kBool:
      return V1Field{11, wire::kVarint};
    case DType::kComplex128:
      return V1Field{12, wire::kFixed64};
    case DType::kFloat16:
      return V1Field{13, wire::kVarint};
    default:
      return std::nullopt;
  }
}

// `key_budget` bounds the slices' keys, each of which repeats the name.
absl::Status parse_v1_tensor(std::string_view message, uint64_t& key_budget, V1Listing& tensor) {
  wire::Fields fields(message);
  while (fields.next()) {
    if (fields.tag() == kV1TensorName) tensor.name = fields.bytes();
    if (fields.tag() == kV1TensorShape)
      TFCKPT_RETURN_IF_ERROR(parse_shape(fields.bytes(), tensor.shape));
    if (fields.tag() == kV1TensorDType) {
      tensor.dtype = static_cast<DType>(static_cast<int>(fields.number()));
    }
  }
  if (!fields.ok() || tensor.name.empty() || tensor.dtype == DType::kInvalid) {
    return absl::DataLossError("its description is malformed");
  }
  TFCKPT_RETURN_IF_ERROR(check_name_size(tensor.name));
  if (dtype_size(tensor.dtype) != 0 && !checked_byte_size(tensor.dtype, tensor.shape)) {
    return absl::DataLossError(
        cat(describe_type(tensor.dtype, tensor.shape), " overflows 64 bits"));
  }
  for (wire::Fields slices(message); slices.next();) {
    if (slices.tag() != kV1TensorSlice) continue;
    TFCKPT_ASSIGN_OR_RETURN(ListedSlice slice,
                            parse_slice(slices.bytes(), tensor.name, tensor.shape));
    if (slice.key.size() > key_budget) {
      return absl::ResourceExhaustedError("the keys of its slices expand past the limit");
    }
    key_budget -= slice.key.size();
    tensor.slices.push_back(std::move(slice));
  }
  return absl::OkStatus();
}

// Turns the fields of one TensorProto into elements.
class V1SliceDecoder {
 public:
  V1SliceDecoder(ByteStream& in, DType dtype, V1Field field, uint64_t count, V1ElementSink sink)
      : in_(in),
        dtype_(dtype),
        width_(dtype_size(dtype)),
        field_(field),
        count_(count),
        sink_(sink) {}

  absl::Status decode(uint64_t size) {
    TFCKPT_RETURN_IF_ERROR(take_message(size, Level::kValue));
    TFCKPT_RETURN_IF_ERROR(flush());
    if (done_ == count_ && batch_.empty()) return absl::OkStatus();
    return absl::DataLossError(cat("it has ", done_, " elements, but its shape needs ", count_));
  }

 private:
  enum class Level { kValue, kData, kTensor };

  static absl::Status malformed() { return absl::DataLossError("its elements are malformed"); }

  // The size of a field's payload, which is next. A varint is taken instead, into `number`.
  absl::StatusOr<uint64_t> take_payload_size(uint64_t tag, uint64_t& number) {
    if ((tag & 7) == wire::kBytes) return in_.read_varint();
    if ((tag & 7) == wire::kFixed32) return 4;
    if ((tag & 7) == wire::kFixed64) return 8;
    if ((tag & 7) != wire::kVarint) return malformed();
    TFCKPT_ASSIGN_OR_RETURN(number, in_.read_varint());
    return 0;
  }

  absl::Status take_message(uint64_t size, Level level) {
    const uint64_t end = in_.position() + size;
    while (in_.position() < end) {
      TFCKPT_ASSIGN_OR_RETURN(const uint64_t tag, in_.read_varint());
      uint64_t number = 0;
      TFCKPT_ASSIGN_OR_RETURN(const uint64_t payload, take_payload_size(tag, number));
      if (in_.position() > end || payload > end - in_.position()) return malformed();
      if (level == Level::kValue && tag == kV1Data) {
        TFCKPT_RETURN_IF_ERROR(take_message(payload, Level::kData));
      } else if (level == Level::kData && tag == kV1DataTensor) {
        TFCKPT_RETURN_IF_ERROR(take_message(payload, Level::kTensor));
      } else if (level == Level::kTensor && tag == wire::tag(field_.number, wire::kVarint) &&
                 field_.type == wire::kVarint) {
        put_integer(number);
        if (batch_.size() >= kBatchBytes) TFCKPT_RETURN_IF_ERROR(flush());
      } else if (level == Level::kTensor && (tag == wire::tag(field_.number, wire::kBytes) ||
                                             tag == wire::tag(field_.number, field_.type))) {
        TFCKPT_RETURN_IF_ERROR(take_elements(payload));
      } else {
        TFCKPT_RETURN_IF_ERROR(in_.skip(payload));
      }
    }
    return absl::OkStatus();
  }

  absl::Status take_elements(uint64_t size) {
    if (field_.type == wire::kBytes) {
      if (done_ == count_) return too_many();
      std::string element(size, '\0');
      TFCKPT_RETURN_IF_ERROR(in_.read(element.data(), size));
      return sink_(done_++, element);
    }
    while (size > 0) {
      TFCKPT_ASSIGN_OR_RETURN(std::string_view window, in_.peek(wire::kMaxVarintBytes));
      window = window.substr(0, std::min<uint64_t>(size, kBatchBytes));
      std::string_view rest = window;
      if (field_.type == wire::kVarint) {
        // Stops at a varint that the window cuts, or that is malformed.
        uint64_t number = 0;
        for (std::string_view next = rest; wire::take_varint(next, number); rest = next) {
          put_integer(number);
        }
      } else {
        batch_.append(std::exchange(rest, {}));
      }
      if (rest.size() == window.size()) return malformed();
      in_.consume(window.size() - rest.size());
      size -= window.size() - rest.size();
      if (batch_.size() >= kBatchBytes) TFCKPT_RETURN_IF_ERROR(flush());
    }
    return absl::OkStatus();
  }

  void put_integer(uint64_t number) {
    if (dtype_ == DType::kBool) number = number != 0 ? 1 : 0;
    for (size_t i = 0; i < width_; ++i) batch_.push_back(static_cast<char>(number >> (8 * i)));
  }

  // Passes on the whole elements of the batch.
  absl::Status flush() {
    const uint64_t whole = width_ == 0 ? 0 : batch_.size() / width_;
    if (whole == 0) return absl::OkStatus();
    if (whole > count_ - done_) return too_many();
    TFCKPT_RETURN_IF_ERROR(sink_(done_, {batch_.data(), whole * width_}));
    done_ += whole;
    batch_.erase(0, whole * width_);
    return absl::OkStatus();
  }

  absl::Status too_many() const {
    return absl::DataLossError(cat("it has more than the ", count_, " elements of its shape"));
  }

  static constexpr size_t kBatchBytes = size_t{128} << 10;

  ByteStream& in_;
  const DType dtype_;
  const size_t width_;
  const V1Field field_;
  const uint64_t count_;
  const V1ElementSink sink_;
  uint64_t done_ = 0;
  std::string batch_;
};

}  // namespace

bool is_bundle_header(std::string_view value) {
  wire::Fields fields(value);
  return fields.next() && fields.tag() == bundle_field::kShardCount;
}

absl::StatusOr<std::vector<V1Listing>> parse_v1_listing(std::string_view value) {
  std::vector<V1Listing> tensors;
  uint64_t key_budget = std::min(kMaxIndexBytes, (uint64_t{16} << 20) + 64 * value.size());
  wire::Fields fields(value);
  bool ok = true;
  while (ok && fields.next()) {
    if (fields.tag() != kV1Meta) continue;
    wire::Fields meta(fields.bytes());
    while (meta.next()) {
      if (meta.tag() == kV1MetaVersion) TFCKPT_RETURN_IF_ERROR(check_format_version(meta.bytes()));
      if (meta.tag() != kV1MetaTensor) continue;
      V1Listing& tensor = tensors.emplace_back();
      const absl::Status status = parse_v1_tensor(meta.bytes(), key_budget, tensor);
      if (!status.ok()) return annotate(status, cat("tensor ", quote(tensor.name)));
    }
    ok = meta.ok();
  }
  if (!ok || !fields.ok()) return absl::DataLossError("its list of tensors is malformed");
  return tensors;
}

uint64_t v1_element_bytes(DType dtype) {
  const std::optional<V1Field> field = v1_field(dtype);
  if (!field) return 0;
  if (field->type == wire::kBytes) return 2;
  return field->type == wire::kVarint ? 1 : dtype_size(dtype);
}

absl::Status decode_v1_slice(ByteStream& in, uint64_t size, DType dtype, uint64_t count,
                             V1ElementSink sink) {
  const std::optional<V1Field> field = v1_field(dtype);
  if (!field) return absl::UnimplementedError(cat("V1 has no form for ", dtype_name(dtype)));
  return V1SliceDecoder(in, dtype, *field, count, sink).decode(size);
}

}  // namespace tfckpt::internal
