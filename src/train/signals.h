// Turns a first stop signal into a flag.

#ifndef TFCKPT_TRAIN_SIGNALS_H_
#define TFCKPT_TRAIN_SIGNALS_H_

#include <vector>

#include "absl/status/status.h"

namespace tfckpt::internal {

// Any number of watches may overlap, on any threads. A signal's earlier handler
// comes back when its last watch stops.
class SignalWatch {
 public:
  SignalWatch() = default;
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch() { stop(); }

  // Signals that are watched already stay so.
  absl::Status start(const std::vector<int>& signals);
  void stop();

  // The watched signal that has come, or 0.
  int received() const;

 private:
  std::vector<int> signals_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_SIGNALS_H_
