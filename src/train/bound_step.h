// The user's own `global_step` variable.

#ifndef TFCKPT_TRAIN_BOUND_STEP_H_
#define TFCKPT_TRAIN_BOUND_STEP_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/source.h"
#include "tfckpt/variables.h"

namespace tfckpt::internal {

// Keeps the variable's view, since listing all variables is too slow for each step.
class BoundStep {
 public:
  // Empty if none is bound; InvalidArgument if it cannot count steps.
  static absl::StatusOr<std::optional<BoundStep>> find(const Variables& variables);

  int64_t get() const;
  absl::Status set(int64_t step) const;

 private:
  explicit BoundStep(TensorView view) : view_(std::move(view)) {}

  TensorView view_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_BOUND_STEP_H_
