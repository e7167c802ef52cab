#include "saver/background.h"

#include <system_error>
#include <utility>

namespace tfckpt::internal {

bool Background::start(std::function<void()> task) {
  busy_ = true;
  try {
    thread_ = std::thread([this, task = std::move(task)]() mutable {
      try {
        task();
      } catch (...) {
        exception_ = std::current_exception();
      }
      task = nullptr;
      busy_ = false;
    });
  } catch (const std::system_error&) {
    busy_ = false;
  }
  return thread_.joinable();
}

std::exception_ptr Background::join() {
  if (thread_.joinable()) thread_.join();
  return std::exchange(exception_, nullptr);
}

}  // namespace tfckpt::internal
