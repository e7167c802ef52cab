#include "summary/event_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/erase.h"
#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "format/events/event_encoder.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "os/process.h"
#include "tfckpt/internal/object_store.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kEventFileStem = "events.out.tfevents.";
constexpr size_t kEventFileDigits = 10;
constexpr int64_t kLastEventFileSecond = 9'999'999'999;
constexpr uint64_t kFullEventObjectBytes = uint64_t{256} << 10;

std::string event_file_host() {
  std::string host = os::host_name();
  for (char& c : host) {
    if (!absl::ascii_isalnum(static_cast<unsigned char>(c)) && c != '.' && c != '-') c = '_';
  }
  return host;
}

// TensorFlow's name for a file begun at `wall_time`, changed as little as it takes
// to sort after `last`. A restart may come within the second, or on a host whose
// clock is behind.
std::string event_file_name_after(std::string_view last, double wall_time, std::string_view tail) {
  const auto now = static_cast<int64_t>(std::clamp(wall_time, 0.0, double{kLastEventFileSecond}));
  const auto name = [&](std::string_view head, int64_t second) {
    return format_text("%s%s%010d.%s", head, kEventFileStem, second, tail);
  };
  if (std::string plain = name("", now); plain > last) return plain;
  if (const size_t stem = last.rfind(kEventFileStem); stem != std::string_view::npos) {
    const std::string_view digits = last.substr(stem + kEventFileStem.size(), kEventFileDigits);
    int64_t second = 0;
    if (absl::SimpleAtoi(to_absl(digits), &second) && second < kLastEventFileSecond) {
      std::string raised = name(last.substr(0, stem), std::max(now, second + 1));
      if (raised > last) return raised;
    }
  }
  return name(cat(last, "."), now);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> list_event_files(FileSystem& fs,
                                                          const std::string& directory) {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> names, list_made_directory(fs, directory));
  erase_where(names, [](const std::string& name) { return !is_event_file_name(name); });
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<EventFile> EventFile::create(std::shared_ptr<FileSystem> fs, std::string directory,
                                            std::string suffix, double wall_time) {
  EventFile file;
  file.fs_ = std::move(fs);
  file.directory_ = std::move(directory);
  file.suffix_ = std::move(suffix);
  file.wall_time_ = std::floor(wall_time);
  TFCKPT_RETURN_IF_ERROR(file.start());
  return file;
}

absl::Status EventFile::start() {
  file_.reset();
  TFCKPT_RETURN_IF_ERROR(make_directories(*fs_, directory_));
  TFCKPT_ASSIGN_OR_RETURN(const std::string version, file_version_record(wall_time_));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, list_event_files(*fs_, directory_));
  // A bucket cannot tell two writers apart who begin one name with the same bytes.
  const std::string tail = cat(event_file_host(), in_bucket() ? "." + unique_token() : "", suffix_);
  std::string name = names.empty() ? "" : names.back();
  // Another writer may take a name first.
  for (int attempts_left = 100; !file_; --attempts_left) {
    name = event_file_name_after(name, wall_time_, tail);
    path_ = join_path(directory_, name);
    absl::StatusOr<std::unique_ptr<WritableFile>> created = fs_->create(path_);
    if (created.ok()) {
      file_ = *std::move(created);
    } else if (!absl::IsAlreadyExists(created.status()) || attempts_left == 0) {
      return created.status();
    }
  }
  size_ = synced_size_ = 0;
  name_synced_ = false;
  absl::Status written = unless_out_of_memory(
      [&] { return in_bucket() ? append_in_bucket(version) : write_at_end(version); });
  if (!written.ok()) {
    file_.reset();
    fs_->remove(path_).IgnoreError();
  }
  return written;
}

absl::Status EventFile::renew_if_lost() {
  if (file_) {
    if (!absl::IsNotFound(fs_->stat(path_).status())) return absl::OkStatus();
    warn("the event file ", path_, " is gone; later events go to a new one");
  }
  return start();
}

bool EventFile::in_bucket() const { return is_bucket(*fs_); }

absl::Status EventFile::append_in_bucket(std::string_view records) {
  // After a failed attempt the file has these records already, and may even have been sent.
  if (synced_size_ == size_) {
    if (size_ >= kFullEventObjectBytes) TFCKPT_RETURN_IF_ERROR(start());
    if (absl::Status written = write_at_end(records); !written.ok()) {
      file_.reset();
      return written;
    }
  }
  absl::Status sent = file_->sync();
  if (sent.ok()) synced_size_ = size_;
  // Neither an object that somebody has replaced nor an upload in parts can be tried again.
  if (absl::IsAlreadyExists(sent) || (!sent.ok() && size_ > kSmallestPart)) file_.reset();
  return sent;
}

absl::Status EventFile::append(std::string_view records) {
  if (in_bucket()) return append_in_bucket(records);
  absl::Status status = write_at_end(records);
  if (status.ok() || !file_->needs_writes_in_order()) return status;
  // Such a file cannot go back over a failed write, and its mount may have ended it.
  TFCKPT_RETURN_IF_ERROR(sync());
  TFCKPT_RETURN_IF_ERROR(close());
  TFCKPT_RETURN_IF_ERROR(start());
  status = write_at_end(records);
  if (!status.ok()) close().IgnoreError();
  return status;
}

absl::Status EventFile::write_at_end(std::string_view records) {
  TFCKPT_RETURN_IF_ERROR(write_fully(*file_, size_, bytes_of(records)));
  size_ += records.size();
  return absl::OkStatus();
}

absl::Status EventFile::sync() {
  if (!file_ || in_bucket()) return absl::OkStatus();
  if (synced_size_ < size_) {
    if (absl::Status synced = file_->sync(); !synced.ok()) {
      // The system may have dropped the bytes, and a second sync would not say so.
      file_.reset();
      return synced;
    }
    synced_size_ = size_;
  }
  if (!name_synced_) {
    TFCKPT_RETURN_IF_ERROR(sync_directory(*fs_, directory_));
    TFCKPT_RETURN_IF_ERROR(sync_ancestors(*fs_, directory_));
    name_synced_ = true;
  }
  return absl::OkStatus();
}

absl::Status EventFile::close() {
  const std::unique_ptr<WritableFile> file = std::move(file_);
  return file ? file->close() : absl::OkStatus();
}

}  // namespace tfckpt::internal
