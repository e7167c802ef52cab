// Runs another program for what it prints.

#ifndef TFCKPT_OS_COMMAND_H_
#define TFCKPT_OS_COMMAND_H_

#include <chrono>
#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tfckpt::os {

// Runs `command` in the system's shell, with this process's environment, and gives its standard
// output. It has no input, and its standard error is discarded. It is killed once it has run for
// `time_limit` (DeadlineExceeded) or printed more than `size_limit` (ResourceExhausted).
// FailedPrecondition if it fails. No error repeats the command or its output.
absl::StatusOr<std::string> run_command(const std::string& command,
                                        std::chrono::milliseconds time_limit, size_t size_limit);

// Its error for a command that it has killed.
inline absl::Status command_over_limit(const std::string& output,
                                       std::chrono::milliseconds time_limit, size_t size_limit) {
  if (output.size() > size_limit) {
    return absl::ResourceExhaustedError(absl::StrCat("printed more than ", size_limit, " bytes"));
  }
  return absl::DeadlineExceededError(
      absl::StrCat("did not finish within ", time_limit.count(), " ms"));
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_COMMAND_H_
