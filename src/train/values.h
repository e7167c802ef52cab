// Reading variables, and printing values, for the hooks.

#ifndef TFCKPT_TRAIN_VALUES_H_
#define TFCKPT_TRAIN_VALUES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tfckpt/source.h"
#include "tfckpt/tensor.h"

namespace tfckpt::internal {

bool is_bookkeeping_variable(std::string_view name);

// A copy of the elements that `view` holds.
absl::StatusOr<Tensor> tensor_of_view(const TensorView& view);

// Reads a floating-point view through, in bounded memory. False for other dtypes.
absl::StatusOr<bool> view_holds_nan(const TensorView& view);
absl::StatusOr<bool> tensor_holds_nan(const Tensor& tensor);

// Six significant digits, and always recognisably a float: "5.0", "1e-07".
std::string float_for_log(double value);

// "0.5" for a scalar, else the first elements: "[1.0, 2.0, ...] (shape [784, 10])".
std::string tensor_for_log(const Tensor& tensor);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_VALUES_H_
