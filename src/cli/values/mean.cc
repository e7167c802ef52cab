#include "cli/values/mean.h"

#include <utility>

#include "tensor/numbers.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

template <typename Sum>
class MeanReader {
 public:
  MeanReader(DType dtype, std::vector<Stream> streams)
      : part_(internal::part_of(dtype)), streams_(std::move(streams)) {}

  absl::Status operator()(MutableBytes out) {
    // Minus zero is the one number that leaves every other as it is when added.
    sums_.assign(out.size() / dtype_size(part_), -Sum{0});
    for (const Stream& stream : streams_) {
      TFCKPT_RETURN_IF_ERROR(stream->read(out));
      TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(part_, out, numbers_));
      for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += numbers_[i];
    }
    const auto count = static_cast<Sum>(streams_.size());
    for (size_t i = 0; i < sums_.size(); ++i) numbers_[i] = static_cast<double>(sums_[i] / count);
    return cast_elements(DType::kFloat64, numbers_.data(), part_, out.data(), numbers_.size());
  }

 private:
  DType part_;
  std::vector<Stream> streams_;
  std::vector<double> numbers_;
  std::vector<Sum> sums_;
};

}  // namespace

LazyTensor mean_of(std::vector<LazyTensor> tensors) {
  LazyTensor mean = tensors.back();
  const uint64_t size = mean.count() * dtype_size(mean.dtype);
  mean.open = [tensors = std::move(tensors), size]() -> absl::StatusOr<Stream> {
    std::vector<Stream> streams;
    for (const LazyTensor& tensor : tensors) {
      TFCKPT_ASSIGN_OR_RETURN(streams.emplace_back(), tensor.open());
    }
    const DType dtype = tensors.back().dtype;
    if (internal::part_of(dtype) == DType::kFloat64) {
      return make_stream(size, MeanReader<long double>(dtype, std::move(streams)), kStepBytes);
    }
    return make_stream(size, MeanReader<double>(dtype, std::move(streams)), kStepBytes);
  };
  return mean;
}

}  // namespace tfckpt::cli
