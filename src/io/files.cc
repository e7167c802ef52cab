#include "io/files.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <random>
#include <set>

#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "io/bucket/bucket_file_system.h"
#include "io/path.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "os/process.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kTemporaryMark = ".tfckpt-tmp-";
constexpr size_t kTemporaryDigits = 16;

bool first_time_unsynced(const std::string& directory) {
  struct Seen {
    os::Mutex mutex;
    std::set<std::string> directories ABSL_GUARDED_BY(mutex);
  };
  Seen& seen = os::per_process<Seen>();
  const os::MutexLock lock(seen.mutex);
  return seen.directories.insert(directory).second;
}

// "$HOME", or where paths have backslashes, "%TEMP%".
bool looks_like_variable(std::string_view name) {
  return name.size() > 1 && (name.front() == '$' ||
                             (name.front() == '%' && name.back() == '%' && has_separator("\\")));
}

uint64_t random_start() {
  try {
    std::random_device device;
    return uint64_t{device()} << 32 | device();
  } catch (const std::exception&) {
    return static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
  }
}

}  // namespace

std::shared_ptr<FileSystem> file_system_for(std::string_view path,
                                            const std::shared_ptr<FileSystem>& given) {
  if (given) return given;
  return url_root_length(path) != 0 ? bucket_file_system() : posix_file_system();
}

absl::Status check_place_to_write(const FileSystem& fs, std::string_view path) {
  if (is_bucket(fs) && has_separator("\\") && path.find('\\') != std::string_view::npos) {
    return absl::InvalidArgumentError(
        cat("cannot write to ", path, ": in a URL a backslash makes no folder, so use slashes"));
  }
  if (&fs != posix_file_system().get()) return absl::OkStatus();
  const std::string_view first = path.substr(0, path.find_first_of(separators_of(path)));
  const bool is_folder = first.size() < path.size();
  const char* cause = nullptr;
  if (first == "~" || (is_folder && starts_with(first, "~"))) {
    cause = "only a shell expands \"~\", so spell out the home directory";
  } else if (is_folder && looks_like_variable(first)) {
    cause = "only a shell expands variables, so spell out its value";
  } else if (is_folder && url_root_length(cat(first, "//")) != 0) {
    cause = url_root_length(path) != 0
                ? "it is a URL, but the file system that was given is the local one"
                : "it looks like a URL that has lost a slash";
  }
  if (cause == nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(cat("cannot write to ", quote(path), ": ", cause,
                                        ". For a local folder that is really called ", quote(first),
                                        ", start the path with \"./\""));
}

bool is_store_failure(std::string_view path, const absl::Status& status) {
  return url_root_length(path) != 0 && !status.ok() && !absl::IsNotFound(status) &&
         !absl::IsDataLoss(status);
}

absl::StatusOr<bool> exists(FileSystem& fs, const std::string& path) {
  const absl::Status found = fs.stat(path).status();
  if (found.ok() || absl::IsNotFound(found)) return found.ok();
  return found;
}

absl::StatusOr<std::vector<std::string>> list_made_directory(FileSystem& fs,
                                                             const std::string& directory) {
  absl::StatusOr<std::vector<std::string>> names = fs.list(or_current(directory));
  if (absl::IsNotFound(names.status()) && is_bucket(fs)) return std::vector<std::string>();
  return names;
}

absl::Status read_exactly(const ReadableFile& file, std::string_view path, uint64_t offset,
                          absl::Span<uint8_t> out) {
  const uint64_t end = offset + out.size();
  while (!out.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(const size_t count, file.read(offset, out));
    if (count == 0) {
      return absl::DataLossError(
          format_text("%s is truncated: it should have at least %d bytes, but has no more than %d",
                      path, end, offset));
    }
    offset += count;
    out.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> read_bytes(const ReadableFile& file, std::string_view path,
                                       uint64_t offset, uint64_t size) {
  std::string bytes;
  try {
    bytes.resize(size);
  } catch (const std::exception&) {
    return absl::ResourceExhaustedError(cat("no memory for the ", size, " bytes of ", path));
  }
  TFCKPT_RETURN_IF_ERROR(read_exactly(file, path, offset, mutable_bytes_of(bytes)));
  return bytes;
}

absl::StatusOr<size_t> read_directly(const ReadableFile& file, uint64_t offset,
                                     absl::Span<uint8_t> out, size_t wanted) {
  size_t done = 0;
  while (done < wanted && done % kDirectIoAlignment == 0) {
    TFCKPT_ASSIGN_OR_RETURN(const size_t count, file.read_direct(offset + done, out.subspan(done)));
    if (count == 0) break;
    done += count;
  }
  return done;
}

absl::Status read_pages(const ReadableFile& file, std::string_view path, uint64_t offset,
                        absl::Span<uint8_t> out, bool direct) {
  const size_t room = out.size() + (0 - out.size()) % kDirectIoAlignment;
  const absl::StatusOr<size_t> count =
      direct ? read_directly(file, offset, {out.data(), room}, out.size()) : size_t{0};
  if (!count.ok() && !absl::IsUnimplemented(count.status())) return count.status();
  const size_t done = std::min(count.value_or(0), out.size());
  return read_exactly(file, path, offset + done, out.subspan(done));
}

absl::Status write_fully(WritableFile& file, uint64_t offset, absl::Span<const uint8_t> data) {
  while (!data.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(const size_t count, file.write(offset, data));
    if (count == 0) {
      return absl::UnavailableError(cat("the file system took no bytes at offset ", offset));
    }
    offset += count;
    data.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> read_file(FileSystem& fs, const std::string& path, uint64_t limit) {
  return retry_if_aborted([&]() -> absl::StatusOr<std::string> {
    TFCKPT_ASSIGN_OR_RETURN(const auto file, fs.open(path));
    return read_file(*file, path, limit);
  });
}

absl::StatusOr<std::string> read_file(const ReadableFile& file, std::string_view path,
                                      uint64_t limit) {
  const uint64_t size = file.info().size;
  if (size > limit) {
    constexpr uint64_t kMiB = 1 << 20;
    return absl::ResourceExhaustedError(cat(path, " has ", size,
                                            " bytes, which is over the limit of ",
                                            limit % (kMiB << 10) == 0 ? cat(limit >> 30, " GiB")
                                            : limit % kMiB == 0       ? cat(limit >> 20, " MiB")
                                                                      : cat(limit, " bytes")));
  }
  return read_bytes(file, path, 0, size);
}

absl::Status write_new_file(FileSystem& fs, const std::string& path, std::string_view contents) {
  TFCKPT_ASSIGN_OR_RETURN(auto file, fs.create(path));
  absl::Status status = write_fully(*file, 0, bytes_of(contents));
  if (status.ok()) status = file->sync();
  if (status.ok()) status = file->close();
  file.reset();
  // A bucket tells only at the end that the name is taken, so the object may be somebody else's.
  const bool is_ours = !is_bucket(fs) || !temporary_stem(path).empty();
  if (!status.ok() && is_ours) fs.remove(path).IgnoreError();
  return status;
}

absl::Status replace_file(FileSystem& fs, const std::string& path, const std::string& temporary,
                          std::string_view contents) {
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, temporary, contents));
  absl::Status renamed = fs.rename(temporary, path);
  if (!renamed.ok()) fs.remove(temporary).IgnoreError();
  return renamed;
}

absl::StatusOr<bool> is_same_directory(FileSystem& fs, const std::string& a, const std::string& b) {
  TFCKPT_ASSIGN_OR_RETURN(const FileInfo first, fs.stat(or_current(a)));
  TFCKPT_ASSIGN_OR_RETURN(const FileInfo second, fs.stat(or_current(b)));
  if (first.inode != 0 || second.inode != 0) return is_same_file(first, second);
  TFCKPT_ASSIGN_OR_RETURN(const std::string path_a, fs.absolute(or_current(a)));
  TFCKPT_ASSIGN_OR_RETURN(const std::string path_b, fs.absolute(or_current(b)));
  return without_final_slashes(path_a) == without_final_slashes(path_b);
}

absl::Status sync_directory(FileSystem& fs, const std::string& directory) {
  const std::string path = or_current(directory);
  absl::Status status = fs.sync_directory(path);
  if (!absl::IsUnimplemented(status)) return status;
  if (first_time_unsynced(path)) {
    warn("the file system of ", path, " cannot sync directories (", status.message(),
         "), so whether the newest files survive a power cut is up to it");
  }
  return absl::OkStatus();
}

absl::Status make_directories(FileSystem& fs, const std::string& directory) {
  if (directory.empty()) return absl::OkStatus();
  const std::string path = without_final_slashes(directory);
  absl::StatusOr<FileInfo> info = fs.stat(path);
  if (absl::IsNotFound(info.status())) {
    const std::string parent = directory_name(path);
    if (parent != path) TFCKPT_RETURN_IF_ERROR(make_directories(fs, parent));
    absl::Status made = fs.make_directory(path);
    if (!absl::IsAlreadyExists(made)) return made;
    info = fs.stat(path);  // Another process made it, or it is a broken symbolic link.
  }
  if (!info.ok() || info->is_directory) return info.status();
  return absl::FailedPreconditionError(
      cat("cannot create the directory ", path, ": a file has that name"));
}

absl::Status sync_ancestors(FileSystem& fs, const std::string& directory) {
  TFCKPT_ASSIGN_OR_RETURN(std::string path, fs.absolute(or_current(directory)));
  path = without_final_slashes(path);
  while (path.size() > root_length(path) && path != ".") {
    path = directory_name(path);
    absl::Status status = fs.sync_directory(or_current(path));
    if (!absl::IsPermissionDenied(status) && !absl::IsUnimplemented(status)) {
      TFCKPT_RETURN_IF_ERROR(status);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> list_for_hint(FileSystem& fs,
                                                       const std::string& directory) {
  constexpr size_t kLargeDirectory = 128;
  // A hash, because a thread's variable that needs destroying would not be safe at exit.
  thread_local size_t last_large = 0;
  const size_t identity = std::hash<std::string>()(directory) ^ std::hash<FileSystem*>()(&fs);
  if (identity == last_large) return absl::AbortedError("");
  absl::StatusOr<std::vector<std::string>> names = fs.list(directory);
  if (names.ok() && names->size() > kLargeDirectory) last_large = identity;
  return names;
}

absl::Status remove_if_present(FileSystem& fs, const std::string& path) {
  absl::Status status = fs.remove(path);
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::Status remove_tree(FileSystem& fs, const std::string& path) {
  // Trying to remove `path` before listing it is what keeps links from being followed.
  const absl::Status status = fs.remove(path);
  if (status.ok() || absl::IsNotFound(status)) return absl::OkStatus();
  if (!absl::IsAlreadyExists(status) && !absl::IsFailedPrecondition(status)) return status;
  const auto names = fs.list(path);
  if (!names.ok()) return is_store_failure(path, names.status()) ? names.status() : status;
  for (const std::string& name : *names) {
    TFCKPT_RETURN_IF_ERROR(remove_tree(fs, join_path(path, name)));
  }
  return remove_if_present(fs, path);
}

void remove_quietly(FileSystem& fs, const std::string& path) {
  ignoring_out_of_memory([&] { fs.remove(path).IgnoreError(); });
}

std::string unique_token() {
  struct Counter {
    std::atomic<uint64_t> next{random_start()};
  };
  const uint64_t digits =
      os::per_process<Counter>().next++ + (static_cast<uint64_t>(os::process_id()) << 36);
  return format_text("%016x", digits);
}

std::string temporary_path(std::string_view path) {
  return cat(path, kTemporaryMark, unique_token());
}

std::string_view temporary_stem(std::string_view name) {
  const size_t ending = kTemporaryMark.size() + kTemporaryDigits;
  if (name.size() <= ending) return {};
  const size_t stem = name.size() - ending;
  const bool matches = starts_with(name.substr(stem), kTemporaryMark) &&
                       name.find_first_not_of("0123456789abcdef", stem + kTemporaryMark.size()) ==
                           std::string_view::npos;
  return matches ? name.substr(0, stem) : std::string_view();
}

}  // namespace tfckpt::internal
