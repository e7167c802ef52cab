// What this process uses, and caps on it. Linux only.

#ifndef TFCKPT_TESTS_FAULTS_PROCESS_LIMITS_H_
#define TFCKPT_TESTS_FAULTS_PROCESS_LIMITS_H_

#include <sys/resource.h>

#include <cstdint>
#include <fstream>
#include <string>

#include "absl/base/config.h"

namespace tfckpt::test {

// A sanitizer reserves terabytes and holds on to what is freed, so memory tells nothing there.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr bool kMemoryIsMeasurable = false;
#else
inline constexpr bool kMemoryIsMeasurable = true;
#endif

// A line of /proc/self/status, such as "Threads:", or "VmRSS:" in KiB.
inline int64_t process_status(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind(field, 0) == 0) return std::stoll(line.substr(field.size()));
  }
  return -1;
}

// Lowers a resource limit for as long as it lives.
class ScopedLimit {
 public:
  ScopedLimit(int resource, uint64_t value) : resource_(resource) {
    getrlimit(resource_, &before_);
    rlimit lower = before_;
    if (value < lower.rlim_cur) lower.rlim_cur = value;
    setrlimit(resource_, &lower);
  }
  ScopedLimit(const ScopedLimit&) = delete;
  ScopedLimit& operator=(const ScopedLimit&) = delete;
  ~ScopedLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

// Allows so much more writable memory than is mapped now.
inline ScopedLimit cap_memory(uint64_t mebibytes) {
  const auto used = static_cast<uint64_t>(process_status("VmData:")) << 10;
  return {RLIMIT_DATA, kMemoryIsMeasurable ? used + (mebibytes << 20) : RLIM_INFINITY};
}

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_PROCESS_LIMITS_H_
