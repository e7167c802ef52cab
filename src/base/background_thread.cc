#include "base/background_thread.h"

#include <atomic>
#include <chrono>
#include <list>
#include <thread>
#include <utility>

#include "base/out_of_memory.h"
#include "base/parallel.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "os/process.h"
#include "os/thread_role.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::internal {

class BackgroundThread::Task {
 public:
  Task(std::function<void()> work, std::function<void()> drain)
      : work_(std::move(work)), drain_(std::move(drain)) {}

  // Throws if there is no thread or no memory.
  static void start(const std::shared_ptr<Task>& task) {
    // exit() runs its handlers and the static destructors newest first, and the task may use a
    // static that is newer than the last task. So each task registers the handler again.
    if (!os::at_exit(settle_all)) throw std::bad_alloc();
    std::list<std::shared_ptr<Task>> entry = {task};
    Unsettled& all = os::per_process<Unsettled>();
    const os::MutexLock lock(all.mutex);
    task->thread_ = std::thread([raw = task.get()] { raw->run(); });
    all.tasks.splice(task->drain_ ? all.tasks.end() : all.tasks.begin(), entry);
  }

  bool inherited() const { return owner_.inherited(); }
  bool busy() const { return busy_; }

  std::exception_ptr join() {
    // A task that calls exit() comes here through its owner's static destructor.
    if (os::thread_role().holds_up_background && inside_exit) return nullptr;
    thread_.join();
    const os::MutexLock not_draining(draining_);
    Unsettled& all = os::per_process<Unsettled>();
    const os::MutexLock lock(all.mutex);
    all.tasks.remove_if([this](const auto& task) { return task.get() == this; });
    return exception_;
  }

 private:
  // The tasks that exit() has yet to deal with. Those that are drained come last, since the others
  // may add to their queues.
  struct Unsettled {
    os::Mutex mutex;
    std::list<std::shared_ptr<Task>> tasks ABSL_GUARDED_BY(mutex);
  };

  static std::shared_ptr<Task> take_unsettled() {
    Unsettled& all = os::per_process<Unsettled>();
    const os::MutexLock lock(all.mutex);
    if (all.tasks.empty()) return nullptr;
    std::shared_ptr<Task> task = std::move(all.tasks.front());
    all.tasks.pop_front();
    return task;
  }

  static void settle_all() {
    inside_exit = true;
    if (os::thread_role().holds_up_background) return;
    ignoring_out_of_memory([] {
      while (const std::shared_ptr<Task> task = take_unsettled()) task->settle();
    });
  }

  void settle() {
    if (drain_) {
      const os::MutexLock lock(draining_);
      if (busy_) drain_();
      return;
    }
    // It takes no lock and does not join, since a signal handler may call exit() from within
    // join().
    while (busy_) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  void run() {
    os::thread_role().holds_up_background = true;
    try {
      work_();
    } catch (...) {
      exception_ = std::current_exception();
    }
    work_ = nullptr;
    count_thread_processor_time();
    busy_ = false;
  }

  static inline thread_local bool inside_exit = false;

  OwningProcess owner_;
  std::function<void()> work_;
  const std::function<void()> drain_;
  std::atomic<bool> busy_{true};
  std::exception_ptr exception_;
  // Keeps the owner from going on, and destroying the queue, while exit() is draining it.
  os::Mutex draining_;
  std::thread thread_;
};

BackgroundThread::BackgroundThread() = default;

BackgroundThread::~BackgroundThread() { join(); }

bool BackgroundThread::start(const std::function<void()>& task,
                             const std::function<void()>& drain) try {
  std::shared_ptr<Task> started = share_until_fork(std::make_unique<Task>(task, drain));
  Task::start(started);
  task_ = std::move(started);
  return true;
} catch (const std::exception&) {
  return false;
}

bool BackgroundThread::busy() const { return task_ && !task_->inherited() && task_->busy(); }

std::exception_ptr BackgroundThread::join() {
  const std::shared_ptr<Task> task = std::exchange(task_, nullptr);
  return task && !task->inherited() ? task->join() : nullptr;
}

}  // namespace tfckpt::internal
