// Opens files by name, and asks about open ones.

#include <algorithm>
#include <cstring>
#include <thread>

#include "os/windows/files.h"

namespace tfckpt::os {

void keep_trying(std::chrono::milliseconds patience, absl::FunctionRef<bool()> attempt) {
  // Short enough to find a gap between the reads of a program that polls the file.
  constexpr std::chrono::milliseconds kLongestPause(20);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (std::chrono::milliseconds pause(1);
       !attempt() && std::chrono::steady_clock::now() < deadline;
       pause = std::min(2 * pause, kLongestPause)) {
    std::this_thread::sleep_for(pause);
  }
}

Handle open_handle(const std::wstring& system, const Opening& how) {
  // Only the kernel's own status tells a deleted file from a forbidden one.
  constexpr DWORD kStatusDeletePending = 0xC0000056;
  static auto* const last_status = loaded_function<DWORD()>(L"ntdll", "RtlGetLastNtStatus");
  // A name is in that state for a moment while it is being replaced, too. So a search looks again
  // a few times, and only a creation waits for the name to come free.
  int looks_left = 6;

  Handle handle;
  DWORD error = 0;
  keep_trying(how.patience, [&] {
    handle = Handle(CreateFileW(system.c_str(), how.access, how.sharing, nullptr, how.creation,
                                how.flags, nullptr));
    error = handle ? 0 : GetLastError();
    if (error == ERROR_ACCESS_DENIED && last_status && last_status() == kStatusDeletePending) {
      error = ERROR_DELETE_PENDING;
    }
    if (error == ERROR_DELETE_PENDING) return how.creation == OPEN_EXISTING && --looks_left == 0;
    return error != ERROR_SHARING_VIOLATION;
  });
  // NotFound would be no answer to a creation.
  const bool is_taken = error == ERROR_DELETE_PENDING && how.creation != OPEN_EXISTING;
  SetLastError(is_taken ? ERROR_SHARING_VIOLATION : error);
  return handle;
}

DWORD read_file_info(const Handle& file, FileInfo& info) {
  constexpr int64_t kTicksPerSecond = 10'000'000;
  constexpr int64_t kUnixEpoch = 11'644'473'600 * kTicksPerSecond;
  const auto join = [](DWORD high, DWORD low) { return uint64_t{high} << 32 | low; };

  BY_HANDLE_FILE_INFORMATION found{};
  if (!file || !GetFileInformationByHandle(file.get(), &found)) return GetLastError();
  const auto ticks = static_cast<int64_t>(
      join(found.ftLastWriteTime.dwHighDateTime, found.ftLastWriteTime.dwLowDateTime));
  info.size = join(found.nFileSizeHigh, found.nFileSizeLow);
  info.is_directory = (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  info.modified = static_cast<double>(ticks - kUnixEpoch) / kTicksPerSecond;
  info.device = found.dwVolumeSerialNumber;
  info.inode = join(found.nFileIndexHigh, found.nFileIndexLow);
  info.links = found.nNumberOfLinks;

  // On ReFS only the id of 128 bits is unique. Elsewhere its upper half is 0, or there is none.
  FILE_ID_INFO id{};
  if (GetFileInformationByHandleEx(file.get(), FileIdInfo, &id, sizeof id)) {
    uint64_t halves[2];
    std::memcpy(halves, &id.FileId, sizeof halves);
    if (halves[1] != 0) info.inode = halves[0] + halves[1] * 0x9E3779B97F4A7C15;
  }
  return 0;
}

// Other reparse points, such as OneDrive's, stand for ordinary files.
bool is_link(const std::wstring& system) {
  const Handle entry = open_handle(
      system, {FILE_READ_ATTRIBUTES, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT});
  FILE_ATTRIBUTE_TAG_INFO tag{};
  return entry &&
         GetFileInformationByHandleEx(entry.get(), FileAttributeTagInfo, &tag, sizeof tag) &&
         (tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(tag.ReparseTag) != 0;
}

// Windows flushes only what is open for writing, which the file or its other readers may forbid.
absl::Status sync_for_reader(const Handle& file, const std::string& path) {
  Handle writer;
  DWORD error = 0;
  keep_trying(kShortPatience, [&] {
    writer = Handle(ReOpenFile(file.get(), GENERIC_WRITE, kShareAll, 0));
    error = writer ? 0 : GetLastError();
    return error != ERROR_SHARING_VIOLATION;
  });
  if (!writer) return absl::UnimplementedError(os_error(error, "sync", path).message());
  error = error_of(FlushFileBuffers(writer.get()));
  return error == 0 ? absl::OkStatus() : optional_operation_error(error, "sync", path);
}

}  // namespace tfckpt::os
