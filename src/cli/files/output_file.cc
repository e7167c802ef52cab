#include "cli/files/output_file.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_format.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

constexpr uint64_t kWritebackBytes = 8 << 20;

std::string directory_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

absl::Status sync_if_possible(FileSystem& file_system, const std::string& directory) {
  const absl::Status status = file_system.sync_directory(directory);
  return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
}

absl::Status make_directories(FileSystem& file_system, const std::string& directory) {
  const absl::Status found = file_system.stat(directory).status();
  const std::string parent = directory_of(directory);
  if (!absl::IsNotFound(found) || parent == directory) return found;
  TFCKPT_RETURN_IF_ERROR(make_directories(file_system, parent));
  const absl::Status made = file_system.make_directory(directory);
  return made.ok() || absl::IsAlreadyExists(made) ? sync_if_possible(file_system, parent) : made;
}

absl::Status check_name_is_free(FileSystem& file_system, const std::string& path) {
  const absl::Status found = file_system.stat(path).status();
  if (found.ok()) return absl::AlreadyExistsError(path + " exists");
  return absl::IsNotFound(found) ? absl::OkStatus() : found;
}

}  // namespace

std::string temporary_name(const std::string& directory) {
  std::random_device random;
  return absl::StrFormat("%s/.tfckpt-%08x%08x.tmp", directory, random(), random());
}

absl::Status write_fully(WritableFile& file, uint64_t offset, absl::Span<const uint8_t> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    TFCKPT_ASSIGN_OR_RETURN(const size_t count, file.write(offset + done, bytes.subspan(done)));
    if (count == 0) return absl::UnavailableError("the file system took no bytes");
    done += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::create(
    const std::string& path, bool replace, const std::shared_ptr<FileSystem>& file_system) {
  if (!replace) TFCKPT_RETURN_IF_ERROR(check_name_is_free(*file_system, path));
  TFCKPT_RETURN_IF_ERROR(make_directories(*file_system, directory_of(path)));
  std::unique_ptr<OutputFile> output(new OutputFile);
  output->file_system_ = file_system;
  output->path_ = path;
  output->replace_ = replace;
  output->temporary_ = temporary_name(directory_of(path));
  TFCKPT_ASSIGN_OR_RETURN(output->file_, file_system->create(output->temporary_));
  return output;
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) file_system_->remove(temporary_).IgnoreError();
}

absl::Status OutputFile::append(absl::Span<const uint8_t> bytes) {
  TFCKPT_RETURN_IF_ERROR(write_fully(*file_, size_, bytes));
  size_ += bytes.size();
  if (size_ - sent_ >= kWritebackBytes) {
    file_->start_writeback(sent_, size_ - sent_);
    sent_ = size_;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::overwrite(uint64_t offset, absl::Span<const uint8_t> bytes) {
  return write_fully(*file_, offset, bytes);
}

absl::Status OutputFile::commit() {
  TFCKPT_RETURN_IF_ERROR(file_->sync());
  TFCKPT_RETURN_IF_ERROR(file_->close());
  TFCKPT_RETURN_IF_ERROR(take_name());
  file_.reset();
  absl::Status synced = file_system_->sync_directory(directory_of(path_));
  if (!absl::IsUnimplemented(synced)) return synced;
  log_message(LogLevel::kWarning, "the file system cannot sync directories, so whether " + path_ +
                                      " survives a power cut is up to it");
  return absl::OkStatus();
}

absl::Status OutputFile::take_name() {
  if (!replace_) {
    // Unlike a rename, a link fails if another file has taken the name meanwhile.
    const absl::Status linked = file_system_->link(temporary_, path_);
    if (linked.ok()) return file_system_->remove(temporary_);
    TFCKPT_RETURN_IF_ERROR(check_name_is_free(*file_system_, path_));
    if (!absl::IsUnimplemented(linked)) return linked;
  }
  return file_system_->rename(temporary_, path_);
}

}  // namespace tfckpt::cli
