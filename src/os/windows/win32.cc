#include "os/windows/win32.h"

#include <algorithm>
#include <climits>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "os/file_system.h"

namespace tfckpt::os {
namespace {

bool is_out_of_space(DWORD error) {
  constexpr DWORD kDiskQuotaExceeded = 1295;  // MinGW has no name for it.
  return error == ERROR_DISK_FULL || error == ERROR_HANDLE_DISK_FULL || error == kDiskQuotaExceeded;
}

absl::StatusCode code_for_error(DWORD error) {
  if (is_out_of_space(error)) return absl::StatusCode::kResourceExhausted;
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_DIRECTORY:
    case ERROR_DELETE_PENDING:
      return absl::StatusCode::kNotFound;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return absl::StatusCode::kAlreadyExists;
    case ERROR_ACCESS_DENIED:
    case ERROR_NETWORK_ACCESS_DENIED:
    case ERROR_PRIVILEGE_NOT_HELD:
    case ERROR_WRITE_PROTECT:
      return absl::StatusCode::kPermissionDenied;
    case ERROR_FILE_TOO_LARGE:
    case ERROR_TOO_MANY_OPEN_FILES:
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
    case ERROR_NO_SYSTEM_RESOURCES:
      return absl::StatusCode::kResourceExhausted;
    case ERROR_INVALID_PARAMETER:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_FILENAME_EXCED_RANGE:
      return absl::StatusCode::kInvalidArgument;
    case ERROR_DIR_NOT_EMPTY:
    case ERROR_NOT_SAME_DEVICE:
    case ERROR_CANT_RESOLVE_FILENAME:
      return absl::StatusCode::kFailedPrecondition;
    default:  // A server that does not answer is among them: its files may well be there.
      return absl::StatusCode::kUnavailable;
  }
}

}  // namespace

std::optional<std::wstring> to_wide(std::string_view text) {
  if (text.empty()) return std::wstring();
  if (text.size() > INT_MAX) return std::nullopt;
  std::wstring wide(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  wide.resize(static_cast<size_t>(
      MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), size, wide.data(), size)));
  if (wide.empty()) return std::nullopt;
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string utf8(3 * text.size(), '\0');
  utf8.resize(static_cast<size_t>(
      WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), utf8.data(),
                          static_cast<int>(utf8.size()), nullptr, nullptr)));
  return utf8;
}

DWORD Handle::close() {
  if (handle_ == nullptr) return 0;
  const DWORD earlier = GetLastError();
  const DWORD error = error_of(CloseHandle(std::exchange(handle_, nullptr)));
  SetLastError(earlier);
  return error;
}

HMODULE keep_loaded() {
  static const wchar_t inside = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     &inside, &module);
  return module;
}

// std::system_category() would give them in the local code page.
std::string describe_error(DWORD error) {
  wchar_t buffer[512];
  const std::wstring_view words(
      buffer, FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                 FORMAT_MESSAGE_MAX_WIDTH_MASK,
                             nullptr, error, 0, buffer, DWORD{std::size(buffer)}, nullptr));
  if (words.empty()) return absl::StrCat("Windows error ", error);
  return to_utf8(words.substr(0, words.find_last_not_of(L". \r\n") + 1));
}

absl::Status os_error(DWORD error, std::string_view operation, std::string_view path) {
  const char* remedy = "";
  if (is_out_of_space(error)) remedy = kNoSpaceRemedy;
  if (error == ERROR_FILE_TOO_LARGE) remedy = " (FAT32 holds no file of 4 GiB)";
  if (error == ERROR_SHARING_VIOLATION) {
    remedy = " (close the program that has it open, or keep virus scanners out of the folder)";
  }
  return {code_for_error(error),
          absl::StrCat("cannot ", std::string(operation), " ", std::string(path), ": ",
                       describe_error(error), remedy)};
}

bool is_unsupported(DWORD error) {
  return error == ERROR_INVALID_FUNCTION || error == ERROR_NOT_SUPPORTED ||
         error == ERROR_INVALID_PARAMETER || error == ERROR_INVALID_LEVEL ||
         error == ERROR_CALL_NOT_IMPLEMENTED;
}

absl::Status optional_operation_error(DWORD error, std::string_view operation,
                                      std::string_view path) {
  absl::Status status = os_error(error, operation, path);
  return is_unsupported(error) ? absl::UnimplementedError(status.message()) : status;
}

}  // namespace tfckpt::os
