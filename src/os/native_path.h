// Hands UTF-8 paths to the standard library, which on Windows would read them in a local code page.
// Everything here is inline, so the optional libraries can use it.

#ifndef TFCKPT_OS_NATIVE_PATH_H_
#define TFCKPT_OS_NATIVE_PATH_H_

#include <cstdio>
#include <filesystem>
#include <string>
#include <system_error>

namespace tfckpt::os {

// Empty, and so the name of no file, if the system cannot spell `path`.
inline std::filesystem::path native_path(const std::string& path) try {
#ifdef __cpp_lib_char8_t
  return std::u8string(path.begin(), path.end());
#else
  return std::filesystem::u8path(path);
#endif
} catch (const std::system_error&) {
  return {};
}

inline std::string path_text(const std::filesystem::path& path) {
  const auto text = path.generic_u8string();
  return {text.begin(), text.end()};
}

// std::fopen() for reading bytes. Unlike a FileSystem, it also opens pipes.
inline std::FILE* open_to_read(const std::string& path) {
#ifdef _WIN32
  return _wfopen(native_path(path).c_str(), L"rb");
#else
  return std::fopen(path.c_str(), "rb");
#endif
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_NATIVE_PATH_H_
