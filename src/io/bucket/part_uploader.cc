#include "io/bucket/part_uploader.h"

#include <system_error>

#include "base/out_of_memory.h"
#include "base/parallel.h"

namespace tfckpt::internal {

PartUploader::~PartUploader() {
  {
    const os::MutexLock lock(mutex_);
    stopping_ = true;
  }
  part_queued_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

absl::Status PartUploader::send(Buffer& buffer, size_t size, uint32_t crc32c) {
  const os::MutexLock lock(mutex_);
  // Room for the buffer to come back, so that the workers need no memory.
  free_.reserve(spare_buffers_ + 1);
  parts_.emplace_back();
  queue_.push_back({static_cast<int>(parts_.size()) - 1, std::move(buffer), size, crc32c});
  ++unconfirmed_;
  part_queued_.notify_one();
  if (threads_.size() < unconfirmed_ &&
      threads_.size() < static_cast<size_t>(store_.settings().connections)) {
    try {
      threads_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      if (threads_.empty()) send_next();
    }
  }

  while (unconfirmed_ > spare_buffers_ && failure_.ok()) part_sent_.wait(mutex_);
  buffer = Buffer();
  if (!free_.empty()) {
    buffer = std::move(free_.back());
    free_.pop_back();
  }
  return failure_;
}

absl::StatusOr<std::vector<UploadedPart>> PartUploader::finish() {
  const os::MutexLock lock(mutex_);
  while (unconfirmed_ > 0 && failure_.ok()) part_sent_.wait(mutex_);
  if (!failure_.ok()) return failure_;
  return parts_;
}

void PartUploader::work() {
  const os::MutexLock lock(mutex_);
  while (!stopping_ && failure_.ok()) {
    if (queue_.empty()) {
      part_queued_.wait(mutex_);
    } else {
      send_next();
    }
  }
  count_thread_processor_time();
}

void PartUploader::send_next() {
  QueuedPart part = std::move(queue_.front());
  queue_.pop_front();
  mutex_.unlock();
  absl::StatusOr<UploadedPart> sent = unless_out_of_memory([&] {
    return store_.put_part(upload_, part.number, {{part.buffer.data(), part.size}, part.crc32c});
  });
  mutex_.lock();
  failure_.Update(sent.status());
  if (sent.ok()) parts_[static_cast<size_t>(part.number)] = *std::move(sent);
  free_.push_back(std::move(part.buffer));
  --unconfirmed_;
  part_sent_.notify_one();
}

}  // namespace tfckpt::internal
