#include "tensor/numbers.h"

#include "tfckpt/cast.h"

namespace tfckpt::internal {

DType part_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

absl::Status decode_numbers(DType dtype, absl::Span<const uint8_t> bytes,
                            std::vector<double>& numbers) {
  const DType part = part_of(dtype);
  numbers.resize(bytes.size() / dtype_size(part));
  return cast_elements(part, bytes.data(), DType::kFloat64, numbers.data(), numbers.size());
}

double real_at(DType dtype, const void* element) {
  double value = 0;
  cast_elements(dtype, element, DType::kFloat64, &value, 1).IgnoreError();
  return value;
}

absl::int128 integer_at(DType dtype, const void* element) {
  const bool is_unsigned = dtype == DType::kUInt64;
  uint64_t bits = 0;
  // Every other integral dtype fits int64.
  cast_elements(dtype, element, is_unsigned ? dtype : DType::kInt64, &bits, 1).IgnoreError();
  return is_unsigned ? absl::int128(bits) : absl::int128(static_cast<int64_t>(bits));
}

}  // namespace tfckpt::internal
