#include "cli/files/streams.h"

#include <algorithm>
#include <vector>

#include "tfckpt/status_macros.h"

namespace tfckpt::cli {

absl::Status drain(TensorStream& stream, uint64_t size, const Consumer& consume) {
  std::vector<uint8_t> chunk;
  for (uint64_t left = size; left > 0; left -= chunk.size()) {
    chunk.resize(std::min<uint64_t>(left, kChunkBytes));
    TFCKPT_RETURN_IF_ERROR(stream.read(absl::MakeSpan(chunk)));
    TFCKPT_RETURN_IF_ERROR(consume(chunk));
  }
  return absl::OkStatus();
}

absl::Status drain(const LazyTensor& tensor, const Consumer& consume) {
  TFCKPT_ASSIGN_OR_RETURN(const Stream stream, tensor.open());
  return drain(*stream, tensor.count() * dtype_size(tensor.dtype), consume);
}

}  // namespace tfckpt::cli
