// platform.h and child_process.h on Linux and macOS.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/child_process.h"
#include "support/platform.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

constexpr char kNotStarted[] = "not started";

// Forks a child that exits with what `body` gives. Negative on failure.
pid_t fork_to(const std::function<int()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    const int code = body();
    std::fflush(nullptr);
    _exit(code);
  }
  return child;
}

// Empty if the child is still running.
std::string collect_ending(intptr_t child, int options) {
  if (child < 0) return kNotStarted;
  int status = -1;
  if (waitpid(static_cast<pid_t>(child), &status, options) == 0) return "";
  return WIFEXITED(status) ? "exit " + std::to_string(WEXITSTATUS(status))
                           : "signal " + std::to_string(WTERMSIG(status));
}

}  // namespace

void set_environment(const std::string& name, const std::string& value) {
  EXPECT_EQ(value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1), 0);
}

uint64_t physical_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

void set_file_contents_unnoticed(const std::string& path, const std::string& contents) {
  const auto written = std::filesystem::last_write_time(path);
  set_file_contents(path, contents);
  std::filesystem::last_write_time(path, written);
}

std::shared_ptr<void> map_shared(const std::string& path, size_t size) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr)
  return {memory, [size](void* mapped) { munmap(mapped, size); }};
}

std::string ending_of(const std::function<void()>& body) {
  const pid_t child = fork_to([&] {
    alarm(60);
    body();
    return ::testing::Test::HasFailure() ? 1 : 0;
  });
  return collect_ending(child, 0);
}

ChildProcess::ChildProcess(const std::string& program, const Arguments& arguments) {
  Arguments words = arguments;
  words.insert(words.begin(), program);
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  process_ = fork_to([&] {
    execv(program.c_str(), pointers.data());
    return 127;
  });
}

ChildProcess::ChildProcess(int (*function)(const Arguments&), const Arguments& arguments)
    : process_(fork_to([&] { return function(arguments); })) {}

bool ChildProcess::running() {
  if (ending_.empty()) ending_ = collect_ending(process_, WNOHANG);
  return ending_.empty();
}

void ChildProcess::set_paused(bool paused) {
  if (running()) ::kill(static_cast<pid_t>(process_), paused ? SIGSTOP : SIGCONT);
}

std::string ChildProcess::wait() {
  if (ending_.empty()) ending_ = collect_ending(process_, 0);
  return ending_;
}

std::string ChildProcess::kill() {
  if (running()) ::kill(static_cast<pid_t>(process_), SIGKILL);
  return wait();
}

}  // namespace tfckpt::test
