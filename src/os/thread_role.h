// What a thread is in the middle of, as far as fork() and exit() need to know.

#ifndef TFCKPT_OS_THREAD_ROLE_H_
#define TFCKPT_OS_THREAD_ROLE_H_

#include <utility>

namespace tfckpt::os {

// A thread that does part of another's work takes a copy of the other's role.
struct ThreadRole {
  // A forked child does not inherit the files that this thread opens, even those for reading.
  bool opens_private_files = false;
  // Background work may need this thread to go on, so an exit() on it must not wait for that work.
  bool holds_up_background = false;
};

inline ThreadRole& thread_role() {
  thread_local ThreadRole role;
  return role;
}

// Sets one flag of this thread's role until the end of the scope.
class ScopedRole {
 public:
  explicit ScopedRole(bool ThreadRole::*flag)
      : flag_(thread_role().*flag), before_(std::exchange(flag_, true)) {}
  ScopedRole(const ScopedRole&) = delete;
  ScopedRole& operator=(const ScopedRole&) = delete;
  ~ScopedRole() { flag_ = before_; }

 private:
  bool& flag_;
  const bool before_;
};

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_THREAD_ROLE_H_
