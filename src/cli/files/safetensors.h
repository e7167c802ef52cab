// The safetensors format:
//
//   u64 n | n bytes of JSON | the tensors' row-major, little-endian bytes
//
// The JSON maps each name to {"dtype", "shape", "data_offsets": [begin, end]}, and
// "__metadata__" to a map of strings. The offsets count from the end of the JSON, and
// the tensors fill the rest of the file with no gap or overlap. There is no checksum.

#ifndef TFCKPT_CLI_FILES_SAFETENSORS_H_
#define TFCKPT_CLI_FILES_SAFETENSORS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/files/input_file.h"
#include "cli/files/output_file.h"
#include "cli/files/tensor_file.h"

namespace tfckpt::cli {

// Gives the tensors in no order; see open_tensor_file().
absl::StatusOr<TensorFile> read_safetensors(const InputFile& file);

// Why the format cannot hold `tensor`; empty if it can.
std::string safetensors_objection(const LazyTensor& tensor);

// Takes only tensors to which there is no objection.
absl::Status write_safetensors(std::vector<LazyTensor> tensors,
                               const std::map<std::string, std::string>& metadata, OutputFile& out);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_SAFETENSORS_H_
