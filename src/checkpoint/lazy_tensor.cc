#include "checkpoint/lazy_tensor.h"

#include <algorithm>
#include <vector>

#include "io/chunks.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

std::string LazyTensor::type() const {
  return dtype == DType::kInvalid ? "unreadable" : describe_type(dtype, shape);
}

absl::Status drain(TensorStream& stream, uint64_t size,
                   absl::FunctionRef<absl::Status(Bytes)> consume) {
  std::vector<uint8_t> chunk;
  for (uint64_t left = size; left > 0; left -= chunk.size()) {
    chunk.resize(std::min<uint64_t>(left, kStepBytes));
    TFCKPT_RETURN_IF_ERROR(stream.read(absl::MakeSpan(chunk)));
    TFCKPT_RETURN_IF_ERROR(consume(chunk));
  }
  return absl::OkStatus();
}

absl::Status drain(const LazyTensor& tensor, absl::FunctionRef<absl::Status(Bytes)> consume) {
  TFCKPT_ASSIGN_OR_RETURN(const Stream stream, tensor.open());
  return drain(*stream, tensor.count() * dtype_size(tensor.dtype), consume);
}

}  // namespace tfckpt::internal
