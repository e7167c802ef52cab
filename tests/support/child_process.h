// Runs part of a test in a forked child.

#ifndef TFCKPT_TESTS_SUPPORT_CHILD_PROCESS_H_
#define TFCKPT_TESTS_SUPPORT_CHILD_PROCESS_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <string>

#include "gtest/gtest.h"

namespace tfckpt::test {

// "exit 0" if `body` returns with all its expectations met; else "exit N" or "signal N". A child
// that hangs ends with SIGALRM, which is 14.
inline std::string ending_of(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    body();
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? "exit " + std::to_string(WEXITSTATUS(status))
                           : "signal " + std::to_string(WTERMSIG(status));
}

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_CHILD_PROCESS_H_
