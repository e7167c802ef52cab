// What tests need that differs between systems. posix.cc and windows.cc define it.

#ifndef TFCKPT_TESTS_SUPPORT_PLATFORM_H_
#define TFCKPT_TESTS_SUPPORT_PLATFORM_H_

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "gtest/gtest.h"

namespace tfckpt::test {

#ifdef _WIN32
inline constexpr bool kWindows = true;
inline constexpr int kSpareSignal = SIGBREAK;
#else
inline constexpr bool kWindows = false;
// One that can be caught, and that no test watches unless it says so.
inline constexpr int kSpareSignal = SIGUSR1;
#endif

// SIGKILL, which on Windows is no signal at all.
inline constexpr int kUncatchableSignal = 9;

// An empty value removes the variable.
void set_environment(const std::string& name, const std::string& value);

uint64_t physical_memory();

// Leaves the time of the file's last write exactly as it was, like a failing disk.
void set_file_contents_unnoticed(const std::string& path, const std::string& contents);

// Maps the first `size` bytes of a file, which other processes may map too. Null on failure.
std::shared_ptr<void> map_shared(const std::string& path, size_t size);

}  // namespace tfckpt::test

// Skips the test, and says what it needs that Windows lacks.
#define SKIP_ON_WINDOWS(need) \
  if (::tfckpt::test::kWindows) GTEST_SKIP() << "it needs " need

#endif  // TFCKPT_TESTS_SUPPORT_PLATFORM_H_
