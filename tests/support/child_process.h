// Runs part of a test in another process. How one ended is told as "exit N" or "signal N".

#ifndef TFCKPT_TESTS_SUPPORT_CHILD_PROCESS_H_
#define TFCKPT_TESTS_SUPPORT_CHILD_PROCESS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tfckpt::test {

// Runs `body` in a forked child: "exit 0" if it returns with all its expectations met. A child
// that hangs ends with SIGALRM, which is 14. A caller must begin with SKIP_ON_WINDOWS("fork").
std::string ending_of(const std::function<void()>& body);

// A process that runs beside the test, and is killed if it is still there at the end.
class ChildProcess {
 public:
  using Arguments = std::vector<std::string>;

  // How a process ends that kill() has found running.
  static constexpr char kKilled[] = "signal 9";

  // No argument may hold a double quote or end in a backslash.
  ChildProcess(const std::string& program, const Arguments& arguments);

  // Calls `function` in a forked child. Windows starts the test program again with these
  // arguments instead, so its main() must pass them to `function`.
  ChildProcess(int (*function)(const Arguments&), const Arguments& arguments);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { kill(); }

  bool running();

  // Stops all its threads wherever they are, or lets them go on. Not defined on Windows.
  void set_paused(bool paused);

  // Both give its ending. A process that is killed gets no chance to tidy up.
  std::string wait();
  std::string kill();

 private:
  intptr_t process_ = 0;  // An id, or on Windows a handle.
  std::string ending_;    // Empty until it is known to have ended.
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_CHILD_PROCESS_H_
