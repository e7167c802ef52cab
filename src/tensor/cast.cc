// Elements pass through a block of doubles or of 128-bit integers, so each dtype
// needs one loader and one storer rather than one routine per pair. The common floating-point
// pairs take a short cut through floats and the processor's vector kernels, with the same results.

#include "tfckpt/cast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>

#include "absl/numeric/int128.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "os/cast_kernels.h"
#include "tensor/small_float.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::SmallFloat;

constexpr size_t kCastBlock = 512;

struct IntegerFormat {
  int bits;
  bool is_signed;

  absl::int128 lowest() const { return is_signed ? -(absl::int128(1) << (bits - 1)) : 0; }
  absl::int128 highest() const { return (absl::int128(1) << (bits - (is_signed ? 1 : 0))) - 1; }
  uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
};

std::optional<IntegerFormat> integer_format(DType dtype) {
  const auto bits = static_cast<int>(8 * dtype_size(dtype));
  switch (dtype) {
    case DType::kInt8:
    case DType::kInt16:
    case DType::kInt32:
    case DType::kInt64:
    case DType::kQInt8:
    case DType::kQInt16:
    case DType::kQInt32:
      return IntegerFormat{bits, true};
    case DType::kUInt8:
    case DType::kUInt16:
    case DType::kUInt32:
    case DType::kUInt64:
    case DType::kQUInt8:
    case DType::kQUInt16:
      return IntegerFormat{bits, false};
    case DType::kInt4:
    case DType::kUInt4:
      return IntegerFormat{4, dtype == DType::kInt4};
    case DType::kInt2:
    case DType::kUInt2:
      return IntegerFormat{2, dtype == DType::kInt2};
    case DType::kBool:
      return IntegerFormat{1, false};
    default:
      return std::nullopt;
  }
}

template <typename T>
T load_element(const uint8_t* in, size_t index) {
  T value;
  std::memcpy(&value, in + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store_element(uint8_t* out, size_t index, T value) {
  std::memcpy(out + index * sizeof(T), &value, sizeof(T));
}

uint64_t load_bits(const uint8_t* in, size_t index, size_t size) {
  if (size == 1) return in[index];
  if (size == 2) return load_element<uint16_t>(in, index);
  return size == 4 ? load_element<uint32_t>(in, index) : load_element<uint64_t>(in, index);
}

void store_bits(uint8_t* out, size_t index, size_t size, uint64_t bits) {
  if (size == 1) out[index] = static_cast<uint8_t>(bits);
  if (size == 2) store_element(out, index, static_cast<uint16_t>(bits));
  if (size == 4) store_element(out, index, static_cast<uint32_t>(bits));
  if (size == 8) store_element(out, index, bits);
}

absl::int128 load_integer(const IntegerFormat& format, const uint8_t* in, size_t index,
                          size_t size) {
  const absl::int128 value = load_bits(in, index, size) & format.mask();
  return value > format.highest() ? value - (absl::int128(1) << format.bits) : value;
}

void load_doubles(DType from, const uint8_t* in, size_t count, double* out) {
  const size_t size = dtype_size(from);
  if (from == DType::kFloat64) {
    std::memcpy(out, in, count * size);
  } else if (from == DType::kFloat32) {
    for (size_t i = 0; i < count; ++i) out[i] = load_element<float>(in, i);
  } else if (const auto small = SmallFloat::of(from)) {
    for (size_t i = 0; i < count; ++i) {
      out[i] = small->decode(static_cast<uint32_t>(load_bits(in, i, size)));
    }
  } else if (const auto integer = integer_format(from)) {
    for (size_t i = 0; i < count; ++i) {
      out[i] = static_cast<double>(load_integer(*integer, in, i, size));
    }
  } else {  // float8_e8m0fnu is a bare exponent.
    for (size_t i = 0; i < count; ++i) {
      out[i] = in[i] == 0xff ? std::numeric_limits<double>::quiet_NaN() : std::exp2(in[i] - 127);
    }
  }
}

void store_doubles(DType to, const double* in, size_t count, uint8_t* out) {
  const size_t size = dtype_size(to);
  if (const auto small = SmallFloat::of(to)) {
    for (size_t i = 0; i < count; ++i) store_bits(out, i, size, small->encode(in[i]));
  } else if (to == DType::kFloat32) {
    for (size_t i = 0; i < count; ++i) store_element(out, i, static_cast<float>(in[i]));
  } else {
    std::memcpy(out, in, count * size);
  }
}

void cast_through_doubles(DType from, const uint8_t* in, DType to, uint8_t* out, size_t count) {
  std::array<double, kCastBlock> block;
  for (size_t done = 0; done < count; done += kCastBlock) {
    const size_t now = std::min(kCastBlock, count - done);
    load_doubles(from, in + done * dtype_size(from), now, block.data());
    store_doubles(to, block.data(), now, out + done * dtype_size(to));
  }
}

// Converts each of the 256 values of a one-byte dtype once.
template <typename Bits>
void cast_by_table(DType from, const uint8_t* in, DType to, uint8_t* out, size_t count) {
  std::array<uint8_t, 256> bytes;
  std::iota(bytes.begin(), bytes.end(), uint8_t{0});
  std::array<Bits, 256> table;
  cast_through_doubles(from, bytes.data(), to, reinterpret_cast<uint8_t*>(table.data()), 256);
  for (size_t i = 0; i < count; ++i) store_element(out, i, table[in[i]]);
}

// Cuts doubles to 13 bits of mantissa, the last of which is set if any was lost. A float holds
// those exactly, and they round to a 16-bit format as the doubles would, without rounding twice.
void shorten_doubles(const uint8_t* in, uint8_t* out, size_t count) {
  constexpr uint64_t kLost = (uint64_t{1} << (52 - 13)) - 1;
  for (size_t i = 0; i < count; ++i) {
    const auto bits = load_element<uint64_t>(in, i);
    store_element(out, i, (bits | ((bits & kLost) + kLost)) & ~kLost);
  }
}

// The kernels between a dtype and float32; null if there are none.
struct FloatKernels {
  os::CastKernels::Kernel to_float = nullptr;
  os::CastKernels::Kernel from_float = nullptr;
};

FloatKernels float_kernels(DType dtype) {
  const os::CastKernels* const all = os::cast_kernels();
  if (all == nullptr) return {};
  if (dtype == DType::kBFloat16) return {all->bfloat16_to_float, all->float_to_bfloat16};
  if (dtype == DType::kFloat16) return {all->half_to_float, all->float_to_half};
  if (dtype == DType::kFloat64) return {all->double_to_float, all->float_to_double};
  return {};
}

// Converts the leading elements that there is a fast way for, and gives their number.
size_t cast_quickly(DType from, const uint8_t* in, DType to, uint8_t* out, size_t count) {
  if (dtype_size(from) == 1 && count >= 2 * kCastBlock) {
    if (dtype_size(to) == 1) cast_by_table<uint8_t>(from, in, to, out, count);
    if (dtype_size(to) == 2) cast_by_table<uint16_t>(from, in, to, out, count);
    if (dtype_size(to) == 4) cast_by_table<uint32_t>(from, in, to, out, count);
    if (dtype_size(to) == 8) cast_by_table<uint64_t>(from, in, to, out, count);
    return count;
  }
  count -= count % os::CastKernels::kLanes;
  if (count == 0) return 0;
  const auto first = float_kernels(from).to_float;
  const auto second = float_kernels(to).from_float;
  if ((first && to == DType::kFloat32) || (second && from == DType::kFloat32)) {
    (first ? first : second)(in, out, count);
    return count;
  }
  if (!first || !second) return 0;

  std::array<uint8_t, kCastBlock * sizeof(double)> doubles;
  std::array<uint8_t, kCastBlock * sizeof(float)> floats;
  for (size_t done = 0; done < count; done += kCastBlock) {
    const size_t now = std::min(kCastBlock, count - done);
    const uint8_t* block = in + done * dtype_size(from);
    if (from == DType::kFloat64) {
      shorten_doubles(block, doubles.data(), now);
      block = doubles.data();
    }
    first(block, floats.data(), now);
    second(floats.data(), out + done * dtype_size(to), now);
  }
  return count;
}

absl::Status cast_integers(DType from, const uint8_t* in, DType to, uint8_t* out, size_t count) {
  const IntegerFormat source = *integer_format(from);
  const IntegerFormat target = *integer_format(to);
  for (size_t i = 0; i < count; ++i) {
    const absl::int128 value = load_integer(source, in, i, dtype_size(from));
    const uint64_t bits = absl::Int128Low64(value);
    if (value < target.lowest() || value > target.highest()) {
      return internal::out_of_range(cat(value < 0 ? cat(static_cast<int64_t>(bits)) : cat(bits),
                                        " (element ", i, ") does not fit ", dtype_name(to)));
    }
    store_bits(out, i, dtype_size(to), bits & target.mask());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status cast_elements(DType from, const void* in, DType to, void* out, size_t count) try {
  const auto* source = static_cast<const uint8_t*>(in);
  auto* target = static_cast<uint8_t*>(out);
  if (from == to && dtype_size(from) > 0) {
    if (count > 0) std::memcpy(out, in, count * dtype_size(from));
    return absl::OkStatus();
  }
  if (integer_format(from) && integer_format(to)) {
    return cast_integers(from, source, to, target, count);
  }
  if (!(is_floating(from) || integer_format(from)) || !is_floating(to) ||
      to == DType::kFloat8E8M0FNU) {
    return absl::InvalidArgumentError(
        cat("cannot cast ", dtype_name(from), " to ", dtype_name(to)));
  }
  const os::DefaultFloatMode mode;
  const size_t done = cast_quickly(from, source, to, target, count);
  cast_through_doubles(from, source + done * dtype_size(from), to, target + done * dtype_size(to),
                       count - done);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> cast(const Tensor& tensor, DType to) try {
  if (tensor.dtype() == to) return tensor;
  TFCKPT_RETURN_IF_ERROR(cast_elements(tensor.dtype(), nullptr, to, nullptr, 0));
  return Tensor::create(to, tensor.shape(), [&](void* out) {
    return cast_elements(tensor.dtype(), tensor.bytes().data(), to, out,
                         tensor.bytes().size() / dtype_size(tensor.dtype()));
  });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
