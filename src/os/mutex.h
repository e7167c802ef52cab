// The standard library's locks, with the annotations that let clang check their use.
//
// Mark what a mutex protects with ABSL_GUARDED_BY, and a function that is called with it held
// with ABSL_EXCLUSIVE_LOCKS_REQUIRED. A strict clang build then refuses any access without it.
//
// absl::Mutex has the annotations too, but it keeps state for the whole process, which fork()
// may copy half changed. Everything here is inline, so the optional libraries can use it.

#ifndef TFCKPT_OS_MUTEX_H_
#define TFCKPT_OS_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace tfckpt::os {

template <typename Standard>
class ABSL_LOCKABLE AnnotatedMutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.unlock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return mutex_.try_lock(); }

 private:
  friend class ConditionVariable;

  Standard mutex_;
};

using Mutex = AnnotatedMutex<std::mutex>;
using RecursiveMutex = AnnotatedMutex<std::recursive_mutex>;

// Holds a mutex until the end of the scope.
template <typename Standard>
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(AnnotatedMutex<Standard>& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock();
  }
  // Takes over a mutex that this thread has locked already.
  MutexLock(AnnotatedMutex<Standard>& mutex, std::adopt_lock_t /*tag*/)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS : mutex_(mutex) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  AnnotatedMutex<Standard>& mutex_;
};

// A wait may end for no reason, so call it in a loop that tests the condition. There is no form
// that takes a predicate, because clang cannot see that a lambda runs under the lock.
class ConditionVariable {
 public:
  using Clock = std::chrono::steady_clock;

  void wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait(lock);
    lock.release();
  }

  // Returns false once the deadline has passed.
  bool wait_until(Mutex& mutex, Clock::time_point deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = condition_.wait_until(lock, deadline);
    lock.release();
    return status == std::cv_status::no_timeout;
  }

  void notify_one() { condition_.notify_one(); }
  void notify_all() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_MUTEX_H_
