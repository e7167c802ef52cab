#include "checkpoint/windowed_stream.h"

#include <algorithm>
#include <utility>

#include "base/statuses.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class WindowedStream final : public TensorStream {
 public:
  WindowedStream(const Checkpoint& checkpoint, size_t tensor, uint64_t window_bytes,
                 TransferOptions options)
      : checkpoint_(checkpoint),
        tensor_(tensor),
        shape_(checkpoint.shape(tensor)),
        most_(static_cast<int64_t>(std::max<uint64_t>(
            window_bytes / std::max<size_t>(dtype_size(checkpoint.dtype(tensor)), 1), 1))),
        options_(std::move(options)) {
    // Each window would count from 0 again.
    options_.progress = nullptr;
  }

  absl::Status read(absl::Span<uint8_t> out) override {
    while (!out.empty()) {
      if (rest_.empty()) TFCKPT_RETURN_IF_ERROR(advance());
      const size_t size = std::min(out.size(), rest_.size());
      std::copy_n(rest_.data(), size, out.data());
      out.remove_prefix(size);
      rest_.remove_prefix(size);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status advance() {
    if (next_ >= shape_.num_elements()) return out_of_range("the tensor has no more bytes");
    // Inner axes are whole while they fit, one is cut, and the outer ones have length 1.
    Box box = Box::whole(shape_);
    int64_t stride = 1;
    for (size_t axis = shape_.rank(); axis-- > 0; stride *= shape_[axis]) {
      box.start[axis] = next_ / stride % shape_[axis];
      box.shape[axis] = std::clamp<int64_t>(most_ / stride, 1, shape_[axis] - box.start[axis]);
    }
    window_ = Tensor();
    TFCKPT_ASSIGN_OR_RETURN(window_, checkpoint_.read_tensor(tensor_, box, options_));
    rest_ = window_.bytes();
    next_ += box.shape.num_elements();
    return absl::OkStatus();
  }

  const Checkpoint& checkpoint_;
  const size_t tensor_;
  const Shape shape_;
  // These two count elements.
  const int64_t most_;
  int64_t next_ = 0;
  TransferOptions options_;
  Tensor window_;
  absl::Span<const uint8_t> rest_;
};

}  // namespace

std::unique_ptr<TensorStream> open_windowed_stream(const Checkpoint& checkpoint, size_t tensor,
                                                   uint64_t window_bytes, TransferOptions options) {
  return std::make_unique<WindowedStream>(checkpoint, tensor, window_bytes, std::move(options));
}

}  // namespace tfckpt::internal
