// The element types of tensors.

#ifndef TFCKPT_DTYPE_H_
#define TFCKPT_DTYPE_H_

#include <complex>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tfckpt/export.h"

namespace tfckpt {

// The numbers up to kUInt4 are those of TensorFlow 2.19. It lacks the types after
// that, so they are stored in a way that it reads as uint8 and this library as
// what they are. A checkpoint from a later TensorFlow may hold a number that is
// not named here; such a tensor is listed but cannot be read.
enum class DType : int {
  kInvalid = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUInt8 = 12,
  kQInt32 = 13,
  kBFloat16 = 14,
  kQInt16 = 15,
  kQUInt16 = 16,
  kUInt16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kVariant = 21,  // Opaque bytes, held like strings.
  kUInt32 = 22,
  kUInt64 = 23,
  kFloat8E5M2 = 24,
  kFloat8E4M3FN = 25,
  kFloat8E4M3FNUZ = 26,
  kFloat8E4M3B11FNUZ = 27,
  kFloat8E5M2FNUZ = 28,
  kInt4 = 29,  // The 4- and 2-bit types take one byte each, in its low bits.
  kUInt4 = 30,
  kInt2 = 31,
  kUInt2 = 32,
  kFloat4E2M1FN = 33,
  kFloat8E8M0FNU = 34,
};

// TensorFlow's Python spelling: "float32", "bfloat16", "string".
TFCKPT_API std::string dtype_name(DType dtype);

// TensorFlow's enum spelling: "DT_FLOAT", "DT_BFLOAT16", "DT_STRING".
TFCKPT_API std::string dtype_enum_name(DType dtype);

// The dtype with either spelling, if there is one.
TFCKPT_API std::optional<DType> dtype_from_name(std::string_view name);

// Bytes per element; 0 for strings, variants and unknown dtypes.
TFCKPT_API size_t dtype_size(DType dtype);

// True for the real floating-point types of every width.
TFCKPT_API bool is_floating(DType dtype);

// True for strings and variants, whose elements are std::string in memory.
constexpr bool holds_strings(DType dtype) {
  return dtype == DType::kString || dtype == DType::kVariant;
}

TFCKPT_API std::ostream& operator<<(std::ostream& out, DType dtype);

namespace internal {

template <typename T>
constexpr DType builtin_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, char>) {
    return DType::kInt8;  // On every platform, so that checkpoints travel.
  } else if constexpr (std::is_integral_v<T>) {
    constexpr bool kSigned = std::is_signed_v<T>;
    if (sizeof(T) == 1) return kSigned ? DType::kInt8 : DType::kUInt8;
    if (sizeof(T) == 2) return kSigned ? DType::kInt16 : DType::kUInt16;
    if (sizeof(T) == 4) return kSigned ? DType::kInt32 : DType::kUInt32;
    if (sizeof(T) == 8) return kSigned ? DType::kInt64 : DType::kUInt64;
  }
  if (std::is_same_v<T, std::byte>) return DType::kUInt8;
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  if (std::is_same_v<T, std::complex<float>>) return DType::kComplex64;
  if (std::is_same_v<T, std::complex<double>>) return DType::kComplex128;
  if (std::is_same_v<T, std::string>) return DType::kString;
  return DType::kInvalid;
}

}  // namespace internal

// The dtype of a C++ element type, or kInvalid. Specialise it for a type of
// your own, such as a half-precision float, whose bytes are that dtype's.
template <typename T>
struct DTypeOf : std::integral_constant<DType, internal::builtin_dtype<T>()> {};

template <typename T>
inline constexpr DType kDTypeOf = DTypeOf<std::remove_cv_t<T>>::value;

}  // namespace tfckpt

#endif  // TFCKPT_DTYPE_H_
