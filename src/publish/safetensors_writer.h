// Writes a .safetensors file; see format/safetensors/header.h for its layout.

#ifndef TFCKPT_PUBLISH_SAFETENSORS_WRITER_H_
#define TFCKPT_PUBLISH_SAFETENSORS_WRITER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "checkpoint/lazy_tensor.h"
#include "io/chunks.h"
#include "io/output_file.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

// Why the format cannot hold `tensor`; empty if it can.
std::string why_not_in_safetensors(const LazyTensor& tensor);

// Takes tensors that the format can hold, with distinct names. The caller commits `out`.
// If all of them are variables, they are written in parallel, and `progress` hears of it.
absl::Status write_safetensors(std::vector<LazyTensor> tensors,
                               const std::map<std::string, std::string>& metadata,
                               const TransferOptions& transfer, Progress& progress,
                               OutputFile& out);

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_SAFETENSORS_WRITER_H_
