#include "io/output_file.h"

#include "io/bucket/bucket_file_system.h"
#include "io/chunks.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status check_name_is_free(FileSystem& fs, const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const bool taken, exists(fs, path));
  return taken ? absl::AlreadyExistsError(path + " exists") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::create(FileSystem& fs,
                                                               const std::string& path,
                                                               bool replace,
                                                               std::string_view stem) {
  const std::string directory = directory_name(path);
  if (!replace) TFCKPT_RETURN_IF_ERROR(check_name_is_free(fs, path));
  TFCKPT_RETURN_IF_ERROR(check_place_to_write(fs, path));
  TFCKPT_RETURN_IF_ERROR(make_directories(fs, directory));
  std::unique_ptr<OutputFile> output(new OutputFile(fs, path, replace));
  if (is_bucket(fs)) {
    TFCKPT_ASSIGN_OR_RETURN(output->file_,
                            replace ? create_or_replace_object(path) : fs.create(path));
    return output;
  }
  std::string temporary = temporary_path(join_path(directory, stem));
  TFCKPT_ASSIGN_OR_RETURN(output->file_, fs.create(temporary));
  output->temporary_ = std::move(temporary);
  return output;
}

OutputFile::~OutputFile() {
  if (named_ || temporary_.empty()) return;
  // On some mounts a file that is removed while it is open comes back when it is closed.
  file_.reset();
  remove_quietly(fs_, temporary_);
}

absl::Status OutputFile::expect(uint64_t size) {
  return temporary_.empty() ? file_->reserve(size) : absl::OkStatus();
}

absl::Status OutputFile::append(absl::Span<const uint8_t> bytes) {
  if (buffer_.size() + bytes.size() >= kStepBytes) TFCKPT_RETURN_IF_ERROR(flush());
  if (bytes.size() >= kStepBytes) return write_at_end(bytes);
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  return absl::OkStatus();
}

absl::Status OutputFile::overwrite(uint64_t offset, absl::Span<const uint8_t> bytes) {
  TFCKPT_RETURN_IF_ERROR(flush());
  return write_fully(*file_, offset, bytes);
}

absl::Status OutputFile::close() {
  if (file_ == nullptr) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(flush());
  TFCKPT_RETURN_IF_ERROR(file_->sync());
  TFCKPT_RETURN_IF_ERROR(file_->close());
  file_.reset();
  buffer_.shrink_to_fit();
  return absl::OkStatus();
}

absl::Status OutputFile::commit() {
  const std::string directory = directory_name(path_);
  TFCKPT_RETURN_IF_ERROR(close());
  if (temporary_.empty()) {
    abort_uploads_of(path_);
    return absl::OkStatus();
  }
  TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory));
  TFCKPT_RETURN_IF_ERROR(take_name());
  named_ = true;
  return sync_directory(fs_, directory);
}

absl::Status OutputFile::write_at_end(absl::Span<const uint8_t> bytes) {
  constexpr uint64_t kWritebackBytes = 8 << 20;
  TFCKPT_RETURN_IF_ERROR(write_fully(*file_, written_, bytes));
  written_ += bytes.size();
  if (written_ - sent_ >= kWritebackBytes) {
    file_->start_writeback(sent_, written_ - sent_);
    sent_ = written_;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::flush() {
  TFCKPT_RETURN_IF_ERROR(write_at_end(buffer_));
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::take_name() {
  if (!replace_) {
    // Unlike a rename, a link fails if another file has taken the name meanwhile.
    absl::Status linked = fs_.link(temporary_, path_);
    if (linked.ok()) return fs_.remove(temporary_);
    TFCKPT_RETURN_IF_ERROR(check_name_is_free(fs_, path_));
    if (!absl::IsUnimplemented(linked)) return linked;
  }
  return fs_.rename(temporary_, path_);
}

}  // namespace tfckpt::internal
