// Looks for NaN in tensors of any real or complex floating-point dtype. Other dtypes hold none.

#ifndef TFCKPT_TENSOR_NAN_SCAN_H_
#define TFCKPT_TENSOR_NAN_SCAN_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "os/mutex.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// `elements` are whole.
bool elements_hold_nan(DType dtype, absl::Span<const uint8_t> elements);

// Reads the view through, in bounded memory.
absl::StatusOr<bool> view_holds_nan(const TensorView& view);

// Looks at several tensors' bytes as a transfer passes them: in any order, from any thread, cut at
// any byte, and each byte once.
class NanScan {
 public:
  explicit NanScan(size_t tensors) : found_(tensors) {}

  // `bytes` lie at `offset` within the tensor.
  void look(size_t tensor, DType dtype, uint64_t offset, absl::Span<const uint8_t> bytes);

  bool found(size_t tensor) const { return found_[tensor].load(std::memory_order_relaxed); }

 private:
  struct CutNumber {
    std::array<uint8_t, 8> bytes{};
    size_t filled = 0;
  };

  // Keeps a part of one number until the rest has come.
  void look_at_cut(size_t tensor, DType dtype, uint64_t offset, absl::Span<const uint8_t> bytes);

  std::vector<std::atomic<bool>> found_;
  os::Mutex mutex_;
  // By tensor and offset.
  std::map<std::pair<size_t, uint64_t>, CutNumber> cut_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_NAN_SCAN_H_
