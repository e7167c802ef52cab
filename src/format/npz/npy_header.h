// The start of an array in NumPy's .npy format:
//
//   "\x93NUMPY" | major | minor | n (u16 in version 1, else u32) | n bytes of Python
//
// such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. The elements follow.
// An .npz file is a zip archive with one member "<name>.npy" for each array.

#ifndef TFCKPT_FORMAT_NPZ_NPY_HEADER_H_
#define TFCKPT_FORMAT_NPZ_NPY_HEADER_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

inline constexpr char kNpyExtension[] = ".npy";

// What is read, and so also what is written. Strings are read whole, and a few deflated bytes can
// stand for a great many.
inline constexpr uint64_t kMaxNpzStringBytes = 256 << 20;
inline constexpr uint64_t kMaxZipDirectoryBytes = 256 << 20;

struct NpyHeader {
  // kString for NumPy's bytes and str, whose elements are padded with zeros.
  DType dtype = DType::kInvalid;
  uint64_t element_size = 0;
  // The elements are str, in UTF-32.
  bool unicode = false;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  // Where the elements start.
  uint64_t size = 0;
};

// Reads the header of an array that takes `size` bytes, and checks that the elements take
// the rest. Returns Unimplemented for a dtype that has no counterpart, pickled objects among
// them, InvalidArgument for a bad header, or the error of `read`, which gives the array's next
// bytes.
absl::StatusOr<NpyHeader> read_npy_header(absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> read,
                                          uint64_t size);

// What counts against kMaxNpzStringBytes, for an array of strings.
uint64_t npy_strings_memory(uint64_t element_size, const Shape& shape);

bool numpy_has(DType dtype);

// For row-major, little-endian elements, of a dtype that NumPy has.
std::string npy_header_bytes(DType dtype, uint64_t element_size, const Shape& shape);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_NPZ_NPY_HEADER_H_
