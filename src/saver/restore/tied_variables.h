// Variables that are bound to the same host memory, where the file has a tensor for each.

#ifndef TFCKPT_SAVER_RESTORE_TIED_VARIABLES_H_
#define TFCKPT_SAVER_RESTORE_TIED_VARIABLES_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "checkpoint/checkpoint.h"
#include "saver/restore/matching.h"
#include "tfckpt/source.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

// InvalidArgument if those tensors differ, since the memory would get one or a mixture of them.
// It looks only at safetensors files, which have no checksums that could show a mixture.
absl::Status check_tied_variables(const Checkpoint& checkpoint, absl::Span<const TensorView> views,
                                  absl::Span<const Fill> fills, const TransferOptions& transfer);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_TIED_VARIABLES_H_
