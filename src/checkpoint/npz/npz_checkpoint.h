// Reads NumPy's .npz files; see format/npz/npy_header.h for their layout.

#ifndef TFCKPT_CHECKPOINT_NPZ_NPZ_CHECKPOINT_H_
#define TFCKPT_CHECKPOINT_NPZ_NPZ_CHECKPOINT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Reads only the zip directory and the arrays' headers. DataLoss if the directory is damaged. A
// member that is damaged or unsupported is listed as not readable, and leaves the others usable.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_npz(FileSystem& fs, const std::string& path);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_NPZ_NPZ_CHECKPOINT_H_
