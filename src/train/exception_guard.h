// Holds back an exception from the user's code until the loop has tidied up.

#ifndef TFCKPT_TRAIN_EXCEPTION_GUARD_H_
#define TFCKPT_TRAIN_EXCEPTION_GUARD_H_

#include <exception>
#include <utility>

#include "absl/status/status.h"
#include "base/out_of_memory.h"

namespace tfckpt::internal {

// Destructors cannot do the tidying, because they do not run for an exception that nobody
// catches. The other ranks would then wait for this one for ever.
class ExceptionGuard {
 public:
  // Returns what `function` does, or an error in place of its exception. A lack of memory is an
  // error like any other, and is not thrown again.
  template <typename Function>
  absl::Status call(const Function& function) {
    return hold([&] { return unless_out_of_memory(function); });
  }

  // As call(), for code that is all the user's, whose std::bad_alloc is held like the rest.
  template <typename Function>
  absl::Status hold(const Function& function) {
    try {
      return function();
    } catch (...) {
      // A cancelled thread unwinds with something that cannot be held.
      if (!std::current_exception()) throw;
      if (!first_) first_ = std::current_exception();
      return thrown();
    }
  }

  static absl::Status thrown() {
    return unless_out_of_memory([] { return absl::UnknownError("an exception was thrown"); });
  }

  bool caught() const { return static_cast<bool>(first_); }

  // Rethrows the first exception that was held. If there was none, returns `status`.
  absl::Status release(absl::Status status) {
    if (!first_) return status;
    std::exception_ptr exception;
    std::swap(exception, first_);
    std::rethrow_exception(exception);
  }

 private:
  std::exception_ptr first_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_EXCEPTION_GUARD_H_
