// Writes NumPy's .npz files; see format/npz/npy_header.h for their layout.

#ifndef TFCKPT_PUBLISH_NPZ_WRITER_H_
#define TFCKPT_PUBLISH_NPZ_WRITER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/lazy_tensor.h"
#include "io/output_file.h"

namespace tfckpt::internal {

// Why the format cannot hold `tensor`; empty if it can. It reads a tensor of strings to tell.
absl::StatusOr<std::string> why_not_in_npz(const LazyTensor& tensor);

// Refuses sorted, distinct names that the format cannot hold together. It warns of those that are
// absolute paths or have a part "..", since they become the names of an archive's members.
absl::Status check_npz_names(const std::vector<std::string_view>& names);

// Takes tensors that the format can hold, with distinct names. Strings become arrays of bytes.
// The caller commits `out`.
absl::Status write_npz(const std::vector<LazyTensor>& tensors, bool compress, OutputFile& out);

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_NPZ_WRITER_H_
