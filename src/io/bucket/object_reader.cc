#include "io/bucket/object_reader.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "io/bucket/requests.h"
#include "io/read_ahead.h"
#include "os/mutex.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Most indexes, state files and headers come whole with the request that opens them.
constexpr size_t kFetchedAtOpening = size_t{64} << 10;
constexpr size_t kLargestRead = size_t{8} << 20;

class ObjectReader final : public ReadableFile {
 public:
  ObjectReader(std::shared_ptr<ObjectStore> store, std::string key, std::string url,
               ObjectStart start)
      : store_(std::move(store)),
        key_(std::move(key)),
        url_(std::move(url)),
        object_(std::move(start.info)),
        start_(std::move(start.bytes)),
        window_end_(start_.size()),
        window_size_(start_.size()) {}

  FileInfo info() const override { return file_info_of(object_); }

  PreferredRequests preferred_requests() const override {
    const ObjectStoreSettings settings = store_->settings();
    const size_t bytes = std::min<uint64_t>(kLargestRead, settings.buffer_bytes);
    return {bytes, static_cast<int>(std::min(static_cast<uint64_t>(settings.connections),
                                             settings.buffer_bytes / bytes))};
  }

  // Short reads that follow each other, as in parsing, are served from a window that doubles.
  absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const override {
    if (offset >= object_.size || out.empty()) return 0;
    out = out.first(std::min<uint64_t>(out.size(), object_.size - offset));
    if (offset < start_.size()) {
      return start_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
    }
    std::shared_ptr<const FetchedBytes> window;
    uint64_t wanted = out.size();
    {
      const os::MutexLock lock(mutex_);
      if (window_ && window_->holds(offset)) {
        window = window_;
      } else if (offset == window_end_) {
        wanted = std::clamp(2 * window_size_, wanted, object_.size - offset);
      }
    }
    if (!window) {
      if (out.size() >= kSmallestDistantRead) {
        TFCKPT_RETURN_IF_ERROR(fetch(offset, out));
        return out.size();
      }
      const auto fetch_part = [this](uint64_t at, absl::Span<uint8_t> part) {
        return fetch(at, part);
      };
      TFCKPT_ASSIGN_OR_RETURN(
          window, FetchedBytes::fetch(preferred_requests(), offset, wanted, fetch_part));
    }
    const size_t count = window->copy(offset, out);
    const os::MutexLock lock(mutex_);
    window_end_ = window->end();
    window_size_ = window->size();
    window_ = offset + count < window_end_ ? window : nullptr;
    return count;
  }

 private:
  absl::Status fetch(uint64_t offset, absl::Span<uint8_t> out) const {
    absl::Status status = store_->read(key_, object_.version, offset, out);
    if (!absl::IsNotFound(status) && !absl::IsAborted(status)) return status;
    return absl::AbortedError(
        cat(url_, " was deleted or replaced while it was being read; open the checkpoint again"));
  }

  const std::shared_ptr<ObjectStore> store_;
  const std::string key_;
  const std::string url_;
  const ObjectInfo object_;
  const std::string start_;
  mutable os::Mutex mutex_;
  mutable std::shared_ptr<const FetchedBytes> window_ ABSL_GUARDED_BY(mutex_);
  // Of the last window, which may have been let go.
  mutable uint64_t window_end_ ABSL_GUARDED_BY(mutex_);
  mutable uint64_t window_size_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<ReadableFile> open_object(std::shared_ptr<ObjectStore> store, std::string key,
                                          std::string url, ObjectStart start) {
  return std::make_unique<ObjectReader>(std::move(store), std::move(key), std::move(url),
                                        std::move(start));
}

absl::StatusOr<std::unique_ptr<ReadableFile>> open_object(std::shared_ptr<ObjectStore> store,
                                                          std::string key, std::string url) {
  TFCKPT_ASSIGN_OR_RETURN(ObjectStart start, store->get(key, kFetchedAtOpening));
  return open_object(std::move(store), std::move(key), std::move(url), std::move(start));
}

}  // namespace tfckpt::internal
