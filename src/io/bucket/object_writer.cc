#include "io/bucket/object_writer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/text.h"
#include "io/bucket/part_uploader.h"
#include "io/bucket/requests.h"
#include "io/chunks.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class ObjectWriter final : public WritableFile {
 public:
  ObjectWriter(std::shared_ptr<ObjectStore> store, std::string key, std::string url, bool replace)
      : store_(std::move(store)),
        key_(std::move(key)),
        url_(std::move(url)),
        replace_(replace),
        settings_(store_->settings()) {
    // Leaves room for more buffers than connections, so that none waits for a part to be filled.
    const uint64_t buffers = static_cast<uint64_t>(settings_.connections) * 3 / 2;
    part_bytes_ =
        std::clamp<uint64_t>(settings_.buffer_bytes / buffers, kSmallestPart, kLargestUsualPart);
  }

  ~ObjectWriter() override {
    if (!uploader_) return;
    const Upload upload = uploader_->upload();
    uploader_.reset();
    store_->abort_upload(upload).IgnoreError();
  }

  bool needs_writes_in_order() const override { return true; }

  // Nothing is claimed, but the parts can be made large enough for so many bytes.
  absl::Status reserve(uint64_t size) override {
    if (!uploader_)
      part_bytes_ =
          std::max<uint64_t>(part_bytes_, round_up(size / (kMostParts * 9 / 10), 1 << 20));
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) override {
    if (offset != size_ || completed_) {
      return absl::FailedPreconditionError(cat("cannot write ", url_, " at offset ", offset,
                                               ": an object is written once, from front to back"));
    }
    if (gathered_ == part_bytes_) TFCKPT_RETURN_IF_ERROR(send_part());
    const size_t count = std::min({data.size(), part_bytes_ - gathered_, kStepBytes});
    TFCKPT_RETURN_IF_ERROR(make_room(gathered_ + count));
    crc_ = crc32c_extend(crc_, data.data(), count);
    // The part would leave the cache before it is sent.
    streaming_copy(buffer_.data() + gathered_, data.data(), count);
    gathered_ += count;
    size_ += count;
    return count;
  }

  absl::Status sync() override {
    if (size_in_store_ == size_) return absl::OkStatus();
    if (uploader_) {
      TFCKPT_RETURN_IF_ERROR(complete());
    } else if (replace_) {
      TFCKPT_RETURN_IF_ERROR(
          store_->put(key_, {{buffer_.data(), gathered_}, crc_}, std::nullopt).status());
    } else {
      TFCKPT_ASSIGN_OR_RETURN(version_,
                              swap_object(*store_, key_, {buffer_.data(), gathered_}, version_));
    }
    size_in_store_ = size_;
    return absl::OkStatus();
  }

  absl::Status close() override { return sync(); }

 private:
  static constexpr uint64_t kLargestUsualPart = uint64_t{64} << 20;
  static constexpr uint64_t kWaitingParts = 2;

  // Most objects are small, so the first buffer is too, until it is outgrown.
  absl::Status make_room(size_t size) {
    if (size <= buffer_.size()) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(
        Buffer larger,
        Buffer::allocate(!uploader_ && size <= kStepBytes ? kStepBytes : part_bytes_));
    std::copy_n(buffer_.data(), gathered_, larger.data());
    buffer_ = std::move(larger);
    return absl::OkStatus();
  }

  absl::Status send_part() {
    if (size_ > uint64_t{kMostParts} * part_bytes_) {
      return absl::ResourceExhaustedError(
          cat("cannot write more than ", kMostParts, " parts of ", part_bytes_, " bytes to ", url_,
              "; set WriterOptions::expected_bytes or raise CloudOptions::buffer_bytes, which make "
              "them larger"));
    }
    if (!uploader_) {
      TFCKPT_ASSIGN_OR_RETURN(Upload upload, store_->begin_upload(key_));
      // A part is filled far sooner than it is sent, and touching fresh memory is costly, so few
      // wait for a connection.
      const uint64_t buffers =
          std::clamp<uint64_t>(settings_.buffer_bytes / part_bytes_, 1,
                               static_cast<uint64_t>(settings_.connections) + kWaitingParts);
      uploader_.emplace(*store_, std::move(upload), buffers - 1);
    }
    return explain_lost_upload(
        uploader_->send(buffer_, std::exchange(gathered_, 0), std::exchange(crc_, 0)));
  }

  absl::Status complete() {
    if (gathered_ > 0) TFCKPT_RETURN_IF_ERROR(send_part());
    // Completing takes no condition on every store, so look first.
    const absl::StatusOr<ObjectInfo> before = store_->head(key_);
    if (!replace_ && before.ok() && before->version != version_)
      return absl::AlreadyExistsError(cat("cannot create ", url_, ": it exists"));
    if (!before.ok() && !absl::IsNotFound(before.status())) return before.status();

    const absl::StatusOr<std::vector<UploadedPart>> parts = uploader_->finish();
    TFCKPT_RETURN_IF_ERROR(explain_lost_upload(parts.status()));
    if (const absl::Status status = store_->complete_upload(uploader_->upload(), *parts);
        !status.ok()) {
      // It may have been completed by an attempt whose reply was lost.
      const absl::StatusOr<ObjectInfo> after = store_->head(key_);
      const bool is_new = after.ok() && (!before.ok() || after->version != before->version);
      if (!is_new || after->size != size_) return explain_lost_upload(status);
    }
    completed_ = true;
    uploader_.reset();
    return absl::OkStatus();
  }

  // NotFound would pass for proof of damage.
  absl::Status explain_lost_upload(const absl::Status& status) const {
    if (!absl::IsNotFound(status)) return status;
    return absl::AbortedError(cat("the upload of ", url_,
                                  " was aborted, as by a newer job that has taken over the run or "
                                  "by the bucket's lifecycle rules: ",
                                  status.message()));
  }

  const std::shared_ptr<ObjectStore> store_;
  const std::string key_;
  const std::string url_;
  const bool replace_;
  const ObjectStoreSettings settings_;
  size_t part_bytes_ = 0;

  uint64_t size_ = 0;
  // The part that is being filled, and the checksum of what it has so far.
  Buffer buffer_;
  size_t gathered_ = 0;
  uint32_t crc_ = 0;
  std::optional<PartUploader> uploader_;
  bool completed_ = false;
  // As of the last sync.
  std::optional<uint64_t> size_in_store_;
  std::string version_ = kAbsent;
};

}  // namespace

std::unique_ptr<WritableFile> create_object(std::shared_ptr<ObjectStore> store, std::string key,
                                            std::string url, bool replace) {
  return std::make_unique<ObjectWriter>(std::move(store), std::move(key), std::move(url), replace);
}

}  // namespace tfckpt::internal
