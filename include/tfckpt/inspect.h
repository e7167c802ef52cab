// Prints checkpoints as TensorFlow's inspect_checkpoint does, and tensors as NumPy does.

#ifndef TFCKPT_INSPECT_H_
#define TFCKPT_INSPECT_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/path.h"
#include "tfckpt/shape.h"
#include "tfckpt/tensor.h"

namespace tfckpt {

// The options of numpy.set_printoptions, with its names and defaults. As there,
// they do not affect scalars.
struct PrintOptions {
  enum class FloatMode { kMaxPrec, kMaxPrecEqual, kFixed, kUnique };

  // Digits after the point, from 0 to 1000.
  int64_t precision = 8;
  // A tensor with more elements shows only `edgeitems` at each end of each axis.
  int64_t threshold = 1000;
  int64_t edgeitems = 3;
  int64_t linewidth = 75;
  // Do not switch to scientific notation for the sake of small numbers.
  bool suppress = false;
  std::string nanstr = "nan";
  std::string infstr = "inf";
  // What a positive number gets: nothing ('-'), '+' or ' '.
  char sign = '-';
  FloatMode floatmode = FloatMode::kMaxPrec;
};

// For print_tensors_in_checkpoint_file().
struct InspectOptions {
  // Tensors whose name holds a match of this regular expression (ECMAScript,
  // without back-references) are left out of the total.
  std::string count_exclude_pattern;
  PrintOptions print;
  // Null is standard output.
  std::ostream* out = nullptr;
  // How a name is shown, say with escapes. By default its bytes are printed as they are.
  std::function<std::string(std::string_view name)> format_name;
  ReaderOptions reader;
};

// Prints, by the first that applies: every tensor with its values; every name;
// `tensor_name` with its values; or, if that is empty, a line per tensor. The
// total number of elements follows. `file_name` is any path that
// CheckpointReader::open() takes.
//
// Unlike TensorFlow it returns errors, NotFound for a missing tensor among them,
// and lists V1 and partitioned tensors once each, sorted by name.
TFCKPT_API absl::Status print_tensors_in_checkpoint_file(PathView file_name,
                                                         std::string_view tensor_name = "",
                                                         bool all_tensors = false,
                                                         bool all_tensor_names = false,
                                                         const InspectOptions& options = {});

// Writes what Python's print() would for this array, line feed included.
TFCKPT_API absl::Status print_tensor(std::ostream& out, const Tensor& tensor,
                                     const PrintOptions& options = {});

// The same in bounded memory, for a fixed-size dtype. `open` gives the tensor's
// bytes from the start, and may be called several times.
TFCKPT_API absl::Status print_tensor(
    std::ostream& out, DType dtype, const Shape& shape,
    const std::function<absl::StatusOr<std::unique_ptr<TensorStream>>()>& open,
    const PrintOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_INSPECT_H_
