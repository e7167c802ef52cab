// <windows.h>, and what every use of it needs: wide text, handles, and errors as statuses.

#ifndef TFCKPT_OS_WINDOWS_WIN32_H_
#define TFCKPT_OS_WINDOWS_WIN32_H_

#include <windows.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace tfckpt::os {

// None if `text` is not UTF-8.
std::optional<std::wstring> to_wide(std::string_view text);
std::string to_utf8(std::wstring_view text);

// Owns a handle, or is empty. Closing keeps the thread's last error.
class Handle {
 public:
  explicit Handle(HANDLE handle = nullptr)
      : handle_(handle == INVALID_HANDLE_VALUE ? nullptr : handle) {}
  Handle(Handle&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Handle() { close(); }

  explicit operator bool() const { return handle_ != nullptr; }
  HANDLE get() const { return handle_; }

  // Returns 0, or the error.
  DWORD close();

 private:
  HANDLE handle_;
};

// 0 if a call has succeeded, and else its error.
inline DWORD error_of(BOOL succeeded) { return succeeded ? 0 : GetLastError(); }

// For the calls that fill a buffer with text and give its length, or else the size that they need.
// Empty if the call fails.
template <typename Call>
std::wstring text_from(Call call) {
  std::wstring text;
  for (DWORD size = MAX_PATH; size > text.size();) {
    text.resize(size);
    size = call(text.data(), size);
    if (size < text.size()) return text.substr(0, size);
  }
  return {};
}

// A function of a library that is loaded already, or else null.
template <typename Function>
Function* loaded_function(const wchar_t* library, const char* name) {
  const HMODULE module = GetModuleHandleW(library);
  if (module == nullptr) return nullptr;
  return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(GetProcAddress(module, name)));
}

// Keeps this code in memory despite any FreeLibrary(), for threads and handlers that run it later.
// Returns the program or DLL that has it.
HMODULE keep_loaded();

// The system's words for an error.
std::string describe_error(DWORD error);

// "cannot <operation> <path>: <reason>", with the code that file_system.h gives to `error`. Never
// DataLoss or Unimplemented.
absl::Status os_error(DWORD error, std::string_view operation, std::string_view path);

// Whether `error` is one of the ways of saying that a file system lacks an operation.
bool is_unsupported(DWORD error);

// os_error(), but Unimplemented for those.
absl::Status optional_operation_error(DWORD error, std::string_view operation,
                                      std::string_view path);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_WINDOWS_WIN32_H_
