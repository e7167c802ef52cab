#include "cli/values/json_values.h"

#include <string>
#include <vector>

#include "cli/json.h"
#include "inspect/layout.h"
#include "tensor/numbers.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

Json integer_json(DType dtype, const uint8_t* element) {
  const absl::int128 value = internal::integer_at(dtype, element);
  if (dtype == DType::kBool) return value != 0;
  return value < 0 ? Json(static_cast<int64_t>(value)) : Json(static_cast<uint64_t>(value));
}

}  // namespace

absl::Status print_json_values(const LazyTensor& tensor, std::ostream& out) {
  const size_t rank = tensor.shape.rank();
  out << (tensor.count() == 0 ? "[]" : std::string(rank, '['));
  internal::ShownElements place(tensor.shape, std::nullopt);
  const auto add = [&](const Json& element) {
    const auto step = place.advance();
    const size_t ended_axes = step ? rank - 1 - step->axis : rank;
    out << element.compact() << std::string(ended_axes, ']');
    if (step) out << ", " << std::string(ended_axes, '[');
  };
  if (holds_strings(tensor.dtype)) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded, tensor.load());
    TFCKPT_ASSIGN_OR_RETURN(const auto strings, loaded.values<std::string>());
    for (const std::string& element : strings) add(element);
    return absl::OkStatus();
  }
  const size_t size = dtype_size(tensor.dtype);
  std::vector<double> numbers;
  return drain(tensor, [&](Bytes chunk) {
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(tensor.dtype, chunk, numbers));
    for (size_t i = 0; i < chunk.size() / size; ++i) {
      if (internal::is_complex(tensor.dtype)) {
        add(Json::array().push(numbers[2 * i]).push(numbers[2 * i + 1]));
      } else {
        add(is_floating(tensor.dtype) ? numbers[i] : integer_json(tensor.dtype, &chunk[i * size]));
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace tfckpt::cli
