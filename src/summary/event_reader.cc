#include "tfckpt/event_reader.h"

#include <algorithm>
#include <deque>
#include <new>
#include <utility>

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/events/event_decoder.h"
#include "format/events/event_record.h"
#include "io/files.h"
#include "io/path.h"
#include "summary/event_file.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

class TFCKPT_HIDDEN EventReader::Impl {
 public:
  Impl(std::shared_ptr<FileSystem> fs, std::string path, bool is_directory, bool skip_forbidden)
      : fs_(std::move(fs)), skip_forbidden_(skip_forbidden) {
    (is_directory ? directory_ : path_) = std::move(path);
  }

  // Queues the directory's event files that sort after the current one.
  absl::Status find_later_files() {
    if (directory_.empty()) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(const auto names, internal::list_event_files(*fs_, directory_));
    for (const std::string& name : names) {
      std::string path = internal::join_path(directory_, name);
      if (path <= path_) continue;
      const absl::StatusOr<FileInfo> info = fs_->stat(path);
      if (!info.ok() || !info->is_directory) later_files_.push_back(std::move(path));
    }
    return absl::OkStatus();
  }

  bool has_files() const { return !path_.empty() || !later_files_.empty(); }

  // Moves on from a file only if it was opened after the next file had been seen. So the last
  // events that its writer added are never missed.
  absl::StatusOr<std::optional<Event>> next() {
    for (bool looked_again = false;;) {
      // In a bucket a file grows by being replaced, which ends the reading of its last version.
      TFCKPT_ASSIGN_OR_RETURN(std::optional<Event> event, internal::retry_if_aborted([this] {
                                absl::StatusOr<std::optional<Event>> read = next_in_file();
                                if (absl::IsAborted(read.status())) file_.reset();
                                return read;
                              }));
      if (event) return event;
      file_.reset();
      buffer_.clear();
      if (!later_files_.empty()) {
        path_ = std::move(later_files_.front());
        later_files_.pop_front();
        offset_ = 0;
        rest_unreadable_ = false;
      } else if (std::exchange(looked_again, true)) {
        return event;
      } else {
        TFCKPT_RETURN_IF_ERROR(find_later_files());
      }
    }
  }

  const std::string& path() const { return path_; }
  const std::vector<EventProblem>& problems() const { return problems_; }

 private:
  using Problem = EventProblem::Kind;

  absl::StatusOr<std::optional<Event>> next_in_file() {
    if (path_.empty() || rest_unreadable_) return std::nullopt;
    if (!file_) {
      absl::StatusOr<std::unique_ptr<ReadableFile>> opened = fs_->open(path_);
      if (absl::IsNotFound(opened.status())) return std::nullopt;  // Deleted meanwhile.
      if (skip_forbidden_ && absl::IsPermissionDenied(opened.status())) {
        rest_unreadable_ = true;
        problems_.push_back({Problem::kForbidden, path_, 0,
                             internal::printable(internal::to_std(opened.status().message()))});
        return std::nullopt;
      }
      TFCKPT_ASSIGN_OR_RETURN(file_, std::move(opened));
      size_ = file_->info().size;
    }
    if (!problems_.empty() && problems_.back().kind == Problem::kTruncated &&
        problems_.back().path == path_) {
      problems_.pop_back();
    }
    while (offset_ < size_) {
      const uint64_t left = size_ - offset_;
      if (left < internal::kRecordHeaderSize)
        return record_problem(Problem::kTruncated, "is cut short");
      TFCKPT_ASSIGN_OR_RETURN(const std::string_view header, peek(internal::kRecordHeaderSize));
      const std::optional<uint64_t> size = internal::record_payload_size(header);
      if (!size) return record_problem(Problem::kCorrupt, "has a damaged length");
      if (left < internal::kRecordOverhead || *size > left - internal::kRecordOverhead) {
        return record_problem(Problem::kTruncated, "is cut short");
      }
      std::optional<Event> event;
      if (*size <= internal::kMaxEventSize) {
        TFCKPT_ASSIGN_OR_RETURN(const auto record, peek(*size + internal::kRecordOverhead));
        const std::optional<std::string_view> payload = internal::record_payload(record);
        if (!payload) return record_problem(Problem::kCorrupt, "does not match its checksum");
        event = decoder_.decode(*payload);
      }
      if (!event) record_problem(Problem::kMalformed, "is not an event");
      offset_ += *size + internal::kRecordOverhead;
      if (event) return event;
    }
    return std::nullopt;
  }

  // The `size` bytes at offset_, which the file is known to have.
  absl::StatusOr<std::string_view> peek(size_t size) {
    constexpr size_t kReadAhead = size_t{256} << 10;
    if (buffer_.empty() || offset_ + size > buffer_offset_ + buffer_.size()) {
      buffer_.clear();
      const uint64_t count = std::min<uint64_t>(std::max(size, kReadAhead), size_ - offset_);
      TFCKPT_ASSIGN_OR_RETURN(buffer_, internal::read_bytes(*file_, path_, offset_, count));
      buffer_offset_ = offset_;
    }
    return std::string_view(buffer_).substr(offset_ - buffer_offset_, size);
  }

  std::optional<Event> record_problem(Problem kind, std::string_view what) {
    rest_unreadable_ = kind == Problem::kCorrupt;
    problems_.push_back(
        {kind, path_, offset_,
         internal::cat("the record at byte ", offset_, " of ", internal::printable(path_), " ",
                       what, rest_unreadable_ ? "; the rest of that file cannot be read" : "")});
    return std::nullopt;
  }

  const std::shared_ptr<FileSystem> fs_;
  const bool skip_forbidden_;
  std::string directory_;  // Empty when one file is read.
  std::deque<std::string> later_files_;
  internal::EventDecoder decoder_;
  std::vector<EventProblem> problems_;

  std::string path_;
  std::unique_ptr<ReadableFile> file_;
  uint64_t size_ = 0;
  uint64_t offset_ = 0;
  bool rest_unreadable_ = false;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
};

EventReader::EventReader(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
EventReader::EventReader(EventReader&& other) noexcept = default;
EventReader& EventReader::operator=(EventReader&& other) noexcept = default;
EventReader::~EventReader() = default;

absl::StatusOr<EventReader> EventReader::open(PathView path,
                                              const EventReaderOptions& options) try {
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(path, options.file_system);
  const std::string where = internal::or_current(path);
  TFCKPT_ASSIGN_OR_RETURN(const FileInfo info, fs->stat(where));
  auto impl = std::make_unique<Impl>(fs, where, info.is_directory, options.skip_forbidden_files);
  TFCKPT_RETURN_IF_ERROR(impl->find_later_files());
  if (!impl->has_files()) return absl::NotFoundError(internal::cat("no event files in ", where));
  return EventReader(std::move(impl));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::optional<Event>> EventReader::next() try {
  if (!impl_) return absl::FailedPreconditionError("the event reader was moved from");
  return internal::printable_status(impl_->next());
} catch (const std::bad_alloc&) {
  return internal::unless_out_of_memory([this] {
    return absl::ResourceExhaustedError(
        internal::cat("not enough memory for an event of ", impl_->path()));
  });
}

const std::vector<EventProblem>& EventReader::problems() const {
  static const std::vector<EventProblem> none;
  return impl_ ? impl_->problems() : none;
}

}  // namespace tfckpt
