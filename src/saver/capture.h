// The first stage of a save: what the checkpoint will hold.

#ifndef TFCKPT_SAVER_CAPTURE_H_
#define TFCKPT_SAVER_CAPTURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/variable_set.h"
#include "tfckpt/saver.h"

namespace tfckpt::internal {

struct Capture {
  // In the order that they take in the files: frozen ones first, then by name, as TensorFlow's
  // Saver has them. They point into the variables.
  std::vector<TensorView> views;
  std::optional<std::string> meta;
};

// Lists the variables with the global step. If none is bound, the step is stored as `step_dtype`
// where that can hold it.
absl::StatusOr<Capture> capture(const VariableSet& variables, int64_t step, DType step_dtype,
                                const SaverOptions& options);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_CAPTURE_H_
