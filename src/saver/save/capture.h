// The first stage of a save: what the checkpoint will hold.

#ifndef TFCKPT_SAVER_SAVE_CAPTURE_H_
#define TFCKPT_SAVER_SAVE_CAPTURE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/variable_set.h"
#include "tensor/view_ref.h"

namespace tfckpt::internal {

struct CaptureOptions {
  int64_t step = 0;
  // For the step, if none is bound and this dtype can hold it.
  DType step_dtype = DType::kInt64;
  int rank = 0;
  bool object_based = false;
  // Whether the caller needs a view of every variable, plain ones too.
  bool all_views = true;
};

struct Captured {
  std::vector<TensorView> views;
  // All the tensors: those views, in the same order, and the plain variables that have none.
  std::vector<ViewRef> tensors;
};

// The variables and the global step, under their keys, in the order that they take in the files:
// frozen ones first, then incremental ones, each kind by name, as TensorFlow's Saver has them. But
// strings and odd sizes go last if they could keep a tensor of 4 KiB or more from being mapped.
absl::StatusOr<Captured> capture(const VariableSet& variables, const CaptureOptions& options);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_CAPTURE_H_
