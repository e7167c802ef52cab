// The memory mappings of a checkpoint's files.

#ifndef TFCKPT_CHECKPOINT_FILE_MAPPINGS_H_
#define TFCKPT_CHECKPOINT_FILE_MAPPINGS_H_

#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "format/bundle/byte_order.h"
#include "os/mutex.h"
#include "tfckpt/dtype.h"
#include "tfckpt/file_system.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

// Whether elements that start this far into a mapping can be used where they are.
inline bool suits_elements(uint64_t offset, DType dtype) {
  return word_size(dtype) != 0 && offset % word_size(dtype) == 0;
}

// Maps each file once, however many of its tensors are asked for. Thread-safe.
class FileMappings {
 public:
  // `file` must outlive this object. Unimplemented if its file system cannot map.
  absl::StatusOr<std::shared_ptr<const uint8_t>> of(const ReadableFile& file) {
    const os::MutexLock lock(mutex_);
    std::shared_ptr<const uint8_t>& mapping = mappings_[&file];
    if (!mapping) {
      TFCKPT_ASSIGN_OR_RETURN(mapping, file.map());
    }
    return mapping;
  }

 private:
  os::Mutex mutex_;
  std::map<const ReadableFile*, std::shared_ptr<const uint8_t>> mappings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_FILE_MAPPINGS_H_
