// Tells an optimizer's state from a model's, by name.

#ifndef TFCKPT_CHECKPOINT_OPTIMIZER_STATE_H_
#define TFCKPT_CHECKPOINT_OPTIMIZER_STATE_H_

#include <optional>
#include <string_view>
#include <vector>

#include "checkpoint/lazy_tensor.h"

namespace tfckpt::internal {

// The list in which a Keras 3 optimizer holds the model's weights.
inline constexpr std::string_view kOptimizersWeights = "_trainable_variables";

// For the key of a weight that Keras 3 has put under an optimizer, that optimizer's path.
std::optional<std::string_view> optimizer_holding(std::string_view key);

// Whether each tensor is a slot, counter or hyperparameter of an optimizer. Moving averages of
// the weights and the global step are not.
std::vector<bool> optimizer_state(const std::vector<LazyTensor>& tensors);

// Whether it is something else that only training needs: bookkeeping, a random generator, or an
// object's state as text.
bool is_loop_state(const LazyTensor& tensor);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_OPTIMIZER_STATE_H_
