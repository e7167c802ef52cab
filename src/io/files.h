// Whole-file operations on top of a FileSystem.

#ifndef TFCKPT_IO_FILES_H_
#define TFCKPT_IO_FILES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// The file system that holds `path`. This is the only place that chooses one. `given` is the
// `file_system` of the caller's options, and wins unless it is null.
std::shared_ptr<FileSystem> file_system_for(std::string_view path,
                                            const std::shared_ptr<FileSystem>& given = nullptr);

// InvalidArgument for a local path whose first part only a shell or another program understands, as
// in "~/run", "$HOME/run" or "s3:/bucket". Writing there would make a folder that nobody looks in.
// The same for a URL that has been joined in Windows' way, as "s3://bucket/run\model".
// Every writer calls it on the path as the user gave it.
absl::Status check_place_to_write(const FileSystem& fs, std::string_view path);

// Whether `path` is a URL whose store gave no answer about it, as with a refusal or a timeout. On a
// disk, a search passes over other people's unreadable files. In a bucket it must stop, or expired
// keys would look like an empty folder.
bool is_store_failure(std::string_view path, const absl::Status& status);

// Whether a file or a directory has this name.
absl::StatusOr<bool> exists(FileSystem& fs, const std::string& path);

// FileSystem::list for a directory that has been made. In a bucket an empty one does not exist.
absl::StatusOr<std::vector<std::string>> list_made_directory(FileSystem& fs,
                                                             const std::string& directory);

// Fills `out`. DataLoss, naming `path`, if the file ends first.
absl::Status read_exactly(const ReadableFile& file, std::string_view path, uint64_t offset,
                          absl::Span<uint8_t> out);

// The same, into a new string. The caller has checked that `size` is reasonable.
absl::StatusOr<std::string> read_bytes(const ReadableFile& file, std::string_view path,
                                       uint64_t offset, uint64_t size);

// Fills as much of `out` as direct I/O will, and gives how much. Unimplemented if there is none.
// The offset, address and size are multiples of kDirectIoAlignment, and it stops after `wanted`.
absl::StatusOr<size_t> read_directly(const ReadableFile& file, uint64_t offset,
                                     absl::Span<uint8_t> out, size_t wanted);

// read_exactly(), but past the page cache if `direct` and the file allows. The offset and the
// address are multiples of kDirectIoAlignment, and there is room after `out` up to the next one.
absl::Status read_pages(const ReadableFile& file, std::string_view path, uint64_t offset,
                        absl::Span<uint8_t> out, bool direct);

absl::Status write_fully(WritableFile& file, uint64_t offset, absl::Span<const uint8_t> data);

// Calls `open_and_read` again, a few times, while it gives Aborted. On a network that is what
// comes of reading a file that another machine deletes or replaces.
template <typename Read>
auto retry_if_aborted(const Read& open_and_read) {
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    auto result = open_and_read();
    if (!absl::IsAborted(result.status()) || attempt == kAttempts) return result;
  }
}

// ResourceExhausted, naming the limit, if the file is larger than `limit`.
absl::StatusOr<std::string> read_file(FileSystem& fs, const std::string& path, uint64_t limit);
absl::StatusOr<std::string> read_file(const ReadableFile& file, std::string_view path,
                                      uint64_t limit);

// Creates, writes, syncs and closes a file. On failure it removes it again.
absl::Status write_new_file(FileSystem& fs, const std::string& path, std::string_view contents);

// Writes `temporary` as a new file and renames it to `path`. That name is not yet durable.
absl::Status replace_file(FileSystem& fs, const std::string& path, const std::string& temporary,
                          std::string_view contents);

// By their inodes, or where the file system has none, by their absolute paths.
absl::StatusOr<bool> is_same_directory(FileSystem& fs, const std::string& a, const std::string& b);

// True also where the file system has no inodes to tell them apart.
inline bool is_same_file(const FileInfo& a, const FileInfo& b) {
  return a.device == b.device && a.inode == b.inode;
}

// The same file, with the same content as far as its size and time tell. False proves nothing:
// some mounts change the time and even the inode of a file that nobody has touched.
inline bool is_unchanged(const FileInfo& a, const FileInfo& b) {
  return is_same_file(a, b) && a.size == b.size && a.modified == b.modified;
}

// FileSystem::sync_directory, except that where there is none it warns once for
// that directory and returns OK. "" is the working directory.
absl::Status sync_directory(FileSystem& fs, const std::string& directory);

// Makes a directory and its missing parents. Their names are not yet durable.
absl::Status make_directories(FileSystem& fs, const std::string& directory);

// Makes the name of `directory`, and those of its ancestors, durable. Ancestors
// that the process may not open are not its own work, and are passed over.
absl::Status sync_ancestors(FileSystem& fs, const std::string& directory);

// The names in a directory, for a hint in a message. A caller may meet the same trouble once for
// each checkpoint in it, so a large directory is listed the first time only, and Aborted after
// that.
absl::StatusOr<std::vector<std::string>> list_for_hint(FileSystem& fs,
                                                       const std::string& directory);

// FileSystem::remove, for which a missing file is no error.
absl::Status remove_if_present(FileSystem& fs, const std::string& path);

// Removes a file, or a directory with all that is in it, if present. Follows no symbolic link.
absl::Status remove_tree(FileSystem& fs, const std::string& path);

// 16 hex digits, which differ at each call and in each process.
std::string unique_token();

// "<path>.tfckpt-tmp-<a unique token>".
std::string temporary_path(std::string_view path);

// The `path` that temporary_path() made `name` from, or "" if it is no such name.
std::string_view temporary_stem(std::string_view name);

// Removes a leftover file if it can. A destructor may call it: not even a lack of memory throws.
void remove_quietly(FileSystem& fs, const std::string& path);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_FILES_H_
