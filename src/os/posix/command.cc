#include "os/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "os/posix/system.h"

#ifdef TFCKPT_MACOS
#include <crt_externs.h>
#endif

namespace tfckpt::os {
namespace {

// Makes a pipe that exec() will close. After a failure errno has the reason.
bool make_pipe(int ends[2]) {
#ifdef TFCKPT_LINUX
  return pipe2(ends, O_CLOEXEC) == 0;
#else
  // A program that another thread starts just now inherits it, but nothing waits for its end.
  return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
         fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
#endif
}

absl::Status cannot_start(int error) {
  return absl::UnavailableError(
      absl::StrCat("could not be started: ", std::generic_category().message(error)));
}

absl::StatusOr<pid_t> start_shell(const std::string& command, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  const char* const arguments[] = {"sh", "-c", command.c_str(), nullptr};
#ifdef TFCKPT_MACOS
  char** const environ = *_NSGetEnviron();  // Its libraries are not meant to link that variable.
#endif
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/bin/sh", &files, nullptr, const_cast<char* const*>(arguments), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return cannot_start(error);
  return child;
}

absl::Status status_of_exit(int how) {
  if (WIFSIGNALED(how)) {
    return absl::FailedPreconditionError(absl::StrCat("was ended by signal ", WTERMSIG(how)));
  }
  constexpr int kNoSuchProgram = 127;
  const int code = WEXITSTATUS(how);
  if (code == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "exited with status ", code, code == kNoSuchProgram ? " (program not found)" : ""));
}

}  // namespace

absl::StatusOr<std::string> run_command(const std::string& command,
                                        std::chrono::milliseconds time_limit, size_t size_limit) {
  // The writing end stays open here too, so the pipe never ends and only the shell's exit does:
  // a command may leave an agent running that has inherited the pipe.
  int ends[2];
  if (!make_pipe(ends)) return cannot_start(errno);
  const absl::Cleanup close_pipe = [&] {
    close(ends[0]);
    close(ends[1]);
  };
  const absl::StatusOr<pid_t> child = start_shell(command, ends[1]);
  if (!child.ok()) return child.status();

  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::string output;
  // Stays 0 if the program ignores SIGCHLD, since the system then keeps no exit status.
  int how = 0;
  bool exited = false;
  while (output.size() <= size_limit && std::chrono::steady_clock::now() < deadline) {
    exited = exited || waitpid(*child, &how, WNOHANG) != 0;
    pollfd readable{ends[0], POLLIN, 0};
    const int ready = poll(&readable, 1, exited ? 0 : 5);
    if (ready > 0) {
      char block[4096];
      const ssize_t size = read(ends[0], block, sizeof block);
      if (size > 0) output.append(block, static_cast<size_t>(size));
    } else if (ready == 0 && exited) {
      if (absl::Status status = status_of_exit(how); !status.ok()) return status;
      return output;
    }
  }
  if (!exited) {
    kill(*child, SIGKILL);
    while (waitpid(*child, nullptr, 0) < 0 && errno == EINTR) continue;
  }
  return command_over_limit(output, time_limit, size_limit);
}

}  // namespace tfckpt::os
