// The one way to own a thread that outlives the call which starts it.

#ifndef TFCKPT_BASE_BACKGROUND_THREAD_H_
#define TFCKPT_BASE_BACKGROUND_THREAD_H_

#include <exception>
#include <functional>
#include <memory>

namespace tfckpt::internal {

// Runs one task at a time, on a thread that lives only as long as the task.
//
// exit() waits for the task before it destroys any static object that existed when the task
// started. A forked child has no such thread: there this object is idle, and may be destroyed or
// start another task. What the task was using may be locked or half changed in the child, so its
// owner should refuse calls there and not be destroyed (tfckpt/internal/owning_process.h).
//
// Call it from one thread at a time.
class BackgroundThread {
 public:
  BackgroundThread();
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  // Waits for the task.
  ~BackgroundThread();

  // Call it after join(). Returns false, with the task not run, if there is no thread or no memory
  // to be had.
  //
  // A task that serves a queue until it is told to stop gives `drain`, which returns once the queue
  // is idle. exit() then calls that instead of waiting, after the other tasks have ended.
  bool start(const std::function<void()>& task, const std::function<void()>& drain = nullptr);

  bool busy() const;

  // Waits for the task, and gives the exception that ended it, if one did.
  std::exception_ptr join();

 private:
  class Task;

  // Null unless a task was started and not yet joined.
  std::shared_ptr<Task> task_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_BACKGROUND_THREAD_H_
