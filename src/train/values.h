// Which variables the hooks look at, and how they print values.

#ifndef TFCKPT_TRAIN_VALUES_H_
#define TFCKPT_TRAIN_VALUES_H_

#include <string>
#include <string_view>

#include "tfckpt/tensor.h"

namespace tfckpt::internal {

bool is_bookkeeping_variable(std::string_view name);

// The name that a variable was bound under, which an object-based key hides.
std::string bound_name(const std::string& key);

// Six significant digits, and always recognisably a float: "5.0", "1e-07".
std::string float_for_log(double value);

// "0.5" for a scalar, else the first elements: "[1.0, 2.0, ...] (shape [784, 10])".
std::string tensor_for_log(const Tensor& tensor);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_VALUES_H_
