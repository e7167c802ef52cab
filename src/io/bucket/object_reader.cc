#include "io/bucket/object_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "io/bucket/requests.h"
#include "os/mutex.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Most indexes, state files and headers come whole with the request that opens them.
constexpr size_t kFetchedAtOpening = size_t{64} << 10;
constexpr size_t kLargestRead = size_t{8} << 20;
// Shorter reads that follow each other, as in parsing, are served from a window that doubles.
constexpr size_t kSmallestUnbufferedRead = size_t{512} << 10;

class ObjectReader final : public ReadableFile {
 public:
  ObjectReader(std::shared_ptr<ObjectStore> store, std::string key, std::string url,
               ObjectStart start)
      : store_(std::move(store)),
        key_(std::move(key)),
        url_(std::move(url)),
        object_(std::move(start.info)),
        window_(std::make_shared<Window>(Window{0, std::move(start.bytes)})) {}

  FileInfo info() const override { return file_info_of(object_); }

  PreferredRequests preferred_requests() const override {
    const ObjectStoreSettings settings = store_->settings();
    const size_t bytes = std::min<uint64_t>(kLargestRead, settings.buffer_bytes);
    return {bytes, static_cast<int>(std::min(static_cast<uint64_t>(settings.connections),
                                             settings.buffer_bytes / bytes))};
  }

  absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const override {
    if (offset >= object_.size || out.empty()) return 0;
    out = out.first(std::min<uint64_t>(out.size(), object_.size - offset));
    std::shared_ptr<const Window> window = current_window();
    if (offset < window->offset || offset >= window->end()) {
      if (out.size() >= kSmallestUnbufferedRead) {
        TFCKPT_RETURN_IF_ERROR(fetch(offset, out));
        return out.size();
      }
      const size_t ahead =
          offset == window->end() ? std::min(2 * window->bytes.size(), kLargestRead) : 0;
      TFCKPT_ASSIGN_OR_RETURN(window, move_window(offset, std::max(ahead, out.size())));
    }
    const size_t count = std::min<uint64_t>(out.size(), window->end() - offset);
    std::memcpy(out.data(), window->bytes.data() + (offset - window->offset), count);
    return count;
  }

 private:
  // Bytes of the object that are in memory.
  struct Window {
    uint64_t offset = 0;
    std::string bytes;

    uint64_t end() const { return offset + bytes.size(); }
  };

  std::shared_ptr<const Window> current_window() const {
    const os::MutexLock lock(mutex_);
    return window_;
  }

  absl::StatusOr<std::shared_ptr<const Window>> move_window(uint64_t offset, size_t size) const {
    const auto window = std::make_shared<Window>(
        Window{offset, std::string(std::min<uint64_t>(size, object_.size - offset), '\0')});
    TFCKPT_RETURN_IF_ERROR(fetch(offset, mutable_bytes_of(window->bytes)));
    const os::MutexLock lock(mutex_);
    return window_ = window;
  }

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
  mutable os::Mutex mutex_;
  mutable std::shared_ptr<const Window> window_ ABSL_GUARDED_BY(mutex_);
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
