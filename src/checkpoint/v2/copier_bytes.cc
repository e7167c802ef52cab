#include "checkpoint/v2/copier_bytes.h"

#include <algorithm>
#include <limits>

#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

uint32_t preferred_call_bytes(const TensorView& view) {
  if (!view.copier) return 0;
  return static_cast<uint32_t>(
      std::min<size_t>(view.copier->preferred_bytes(), std::numeric_limits<uint32_t>::max()));
}

absl::Status CopierBytes::read(const TensorView& view, uint64_t offset, absl::Span<uint8_t> out) {
  const size_t element = dtype_size(view.dtype);
  const size_t head = std::min<size_t>(out.size(), (element - offset % element) % element);
  const size_t body = (out.size() - head) / element * element;
  if (head != 0) TFCKPT_RETURN_IF_ERROR(read_cut(view, offset, out.first(head)));
  if (body != 0)
    TFCKPT_RETURN_IF_ERROR(load_from_view(view, offset + head, out.subspan(head, body)));
  if (head + body == out.size()) return absl::OkStatus();
  return read_cut(view, offset + head + body, out.subspan(head + body));
}

absl::Status CopierBytes::read_cut(const TensorView& view, uint64_t offset,
                                   absl::Span<uint8_t> out) {
  const size_t element = dtype_size(view.dtype);
  const std::pair key(&view, offset - offset % element);
  const os::MutexLock lock(mutex_);
  CutElement& cut = cut_[key];
  if (cut.taken == 0) {
    TFCKPT_RETURN_IF_ERROR(load_from_view(view, key.second, {cut.bytes.data(), element}));
  }
  std::copy_n(cut.bytes.data() + offset % element, out.size(), out.data());
  cut.taken += out.size();
  if (cut.taken == element) cut_.erase(key);
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
