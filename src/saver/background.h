// The thread that a background save runs on.

#ifndef TFCKPT_SAVER_BACKGROUND_H_
#define TFCKPT_SAVER_BACKGROUND_H_

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

namespace tfckpt::internal {

// Runs one task at a time. The thread lives only as long as its task, so an idle Saver has
// none, and a fork finds none in its way.
class Background {
 public:
  Background() = default;
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { join(); }

  // After join(). False, with the task not run, if no thread can be had.
  bool start(std::function<void()> task);

  bool busy() const { return busy_; }

  // Waits for the task, and gives the exception that ended it, if one did.
  std::exception_ptr join();

 private:
  std::thread thread_;
  std::atomic<bool> busy_{false};
  std::exception_ptr exception_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_BACKGROUND_H_
