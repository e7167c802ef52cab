// Sends the parts of one upload on several threads, from a bounded set of buffers.

#ifndef TFCKPT_IO_BUCKET_PART_UPLOADER_H_
#define TFCKPT_IO_BUCKET_PART_UPLOADER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/buffer.h"
#include "os/mutex.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// One thread at a time. A buffer is held until the store has confirmed its part, so that a retry
// sends the same bytes. Destroying the uploader waits for the requests in flight.
class PartUploader {
 public:
  // The caller holds one more buffer than the `spare_buffers`, which it is filling.
  PartUploader(ObjectStore& store, Upload upload, size_t spare_buffers)
      : store_(store), upload_(std::move(upload)), spare_buffers_(spare_buffers) {}
  PartUploader(const PartUploader&) = delete;
  PartUploader& operator=(const PartUploader&) = delete;
  ~PartUploader();

  const Upload& upload() const { return upload_; }

  // Queues the next part, and leaves in `buffer` one that is free, which may be empty. It waits
  // while all are in use. The error is that of an earlier part.
  absl::Status send(Buffer& buffer, size_t size, uint32_t crc32c);

  // Waits for all the parts.
  absl::StatusOr<std::vector<UploadedPart>> finish();

 private:
  struct QueuedPart {
    int number = 0;
    Buffer buffer;
    size_t size = 0;
    uint32_t crc32c = 0;
  };

  void work();
  // Sends the first queued part, without the lock meanwhile.
  void send_next() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  ObjectStore& store_;
  const Upload upload_;
  const size_t spare_buffers_;
  std::vector<std::thread> threads_;

  os::Mutex mutex_;
  os::ConditionVariable part_queued_;
  os::ConditionVariable part_sent_;
  std::deque<QueuedPart> queue_ ABSL_GUARDED_BY(mutex_);
  // Queued or being sent.
  size_t unconfirmed_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Buffer> free_ ABSL_GUARDED_BY(mutex_);
  std::vector<UploadedPart> parts_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_BUCKET_PART_UPLOADER_H_
