// How hooks print values in the log.

#ifndef TFCKPT_TRAIN_LOG_FORMAT_H_
#define TFCKPT_TRAIN_LOG_FORMAT_H_

#include <string>

#include "tfckpt/tensor.h"

namespace tfckpt::internal {

// Six significant digits, and always recognisably a float: "5.0", "1e-07".
std::string float_for_log(double value);

// "0.5" for a scalar, else the first elements: "[1.0, 2.0, ...] (shape [784, 10])".
std::string tensor_for_log(const Tensor& tensor);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_LOG_FORMAT_H_
