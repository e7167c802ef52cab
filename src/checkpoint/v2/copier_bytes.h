// Reads any byte range of a view through its Copier.

#ifndef TFCKPT_CHECKPOINT_V2_COPIER_BYTES_H_
#define TFCKPT_CHECKPOINT_V2_COPIER_BYTES_H_

#include <array>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "os/mutex.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Copier::preferred_bytes() as a range's `preferred_bytes`; 0 for plain memory.
uint32_t preferred_call_bytes(const TensorView& view);

// A file's chunks end wherever its blocks do, but a Copier gives whole elements, each
// once. So an element that is cut is read for whoever comes first, and kept for the
// other. Thread-safe. Each byte of a view may be asked for once.
class CopierBytes {
 public:
  absl::Status read(const TensorView& view, uint64_t offset, absl::Span<uint8_t> out);

 private:
  struct CutElement {
    std::array<uint8_t, 16> bytes{};
    size_t taken = 0;
  };

  // `out` is a part of one element.
  absl::Status read_cut(const TensorView& view, uint64_t offset, absl::Span<uint8_t> out);

  os::Mutex mutex_;
  std::map<std::pair<const TensorView*, uint64_t>, CutElement> cut_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_COPIER_BYTES_H_
