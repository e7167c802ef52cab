#include "cli/values/json_values.h"

#include <string>
#include <vector>

#include "cli/json.h"
#include "cli/values/numbers.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// Puts the brackets and commas around elements that arrive in row-major order.
class NestedArrays {
 public:
  NestedArrays(const Shape& shape, std::ostream& out)
      : shape_(shape), out_(out), index_(shape.rank()), to_open_(shape.rank()) {}

  void add(const Json& element) {
    out_ << std::string(to_open_, '[') << element.compact();
    size_t axis = shape_.rank();
    for (; axis > 0 && ++index_[axis - 1] == shape_[axis - 1]; --axis) index_[axis - 1] = 0;
    to_open_ = shape_.rank() - axis;
    out_ << std::string(to_open_, ']') << (axis > 0 ? ", " : "");
  }

 private:
  const Shape& shape_;
  std::ostream& out_;
  std::vector<int64_t> index_;
  size_t to_open_;
};

Json integer_json(DType dtype, const uint8_t* element) {
  const absl::int128 value = integer_at(dtype, element);
  if (dtype == DType::kBool) return value != 0;
  return value < 0 ? Json(static_cast<int64_t>(value)) : Json(static_cast<uint64_t>(value));
}

}  // namespace

absl::Status print_json_values(const LazyTensor& tensor, std::ostream& out) {
  if (tensor.count() == 0) out << "[]";
  NestedArrays arrays(tensor.shape, out);
  if (holds_strings(tensor.dtype)) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded, tensor.load());
    TFCKPT_ASSIGN_OR_RETURN(const auto strings, loaded.values<std::string>());
    for (const std::string& element : strings) arrays.add(element);
    return absl::OkStatus();
  }
  const size_t size = dtype_size(tensor.dtype);
  std::vector<double> numbers;
  return drain(tensor, [&](Bytes chunk) {
    TFCKPT_RETURN_IF_ERROR(decode_numbers(tensor.dtype, chunk, numbers));
    for (size_t i = 0; i < chunk.size() / size; ++i) {
      if (is_complex(tensor.dtype)) {
        arrays.add(Json::array().push(numbers[2 * i]).push(numbers[2 * i + 1]));
      } else {
        arrays.add(is_floating(tensor.dtype) ? numbers[i]
                                             : integer_json(tensor.dtype, &chunk[i * size]));
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace tfckpt::cli
