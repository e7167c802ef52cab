// NumPy's .npz format: a zip archive with one member "<name>.npy" for each array.

#ifndef TFCKPT_CLI_FILES_NPZ_H_
#define TFCKPT_CLI_FILES_NPZ_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/files/input_file.h"
#include "cli/files/output_file.h"
#include "cli/files/tensor_file.h"

namespace tfckpt::cli {

inline constexpr char kNpyExtension[] = ".npy";

// Gives the tensors in no order; see open_tensor_file(). A member that is damaged or
// unsupported is listed as not readable, and leaves the others usable.
absl::StatusOr<TensorFile> read_npz(const InputFile& file);

// Why the format cannot hold `tensor`; empty if it can. It reads a tensor of strings to tell.
absl::StatusOr<std::string> npz_objection(const LazyTensor& tensor);

// Takes only tensors to which there is no objection. Strings become arrays of bytes.
absl::Status write_npz(const std::vector<LazyTensor>& tensors, bool compress, OutputFile& out);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_NPZ_H_
