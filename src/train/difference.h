// Where two tensors differ, by GraphDump's rules.

#ifndef TFCKPT_TRAIN_DIFFERENCE_H_
#define TFCKPT_TRAIN_DIFFERENCE_H_

#include <cstdint>
#include <optional>

#include "tfckpt/tensor.h"

namespace tfckpt::internal {

// The first element that is more than `atol` from its counterpart, or -1 if the
// shapes differ. Empty if they match.
std::optional<int64_t> first_differing_element(const Tensor& a, const Tensor& b, double atol);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_DIFFERENCE_H_
