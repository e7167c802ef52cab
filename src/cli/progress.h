// The progress bar of long work.

#ifndef TFCKPT_CLI_PROGRESS_H_
#define TFCKPT_CLI_PROGRESS_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "cli/console.h"
#include "cli/tensor_list.h"
#include "os/signals.h"

namespace tfckpt::cli {

// Drawn on standard error if that is a terminal, and wiped when it is destroyed.
class Progress {
 public:
  // `total` is in bytes. `interrupts` may be null.
  Progress(Console& console, std::string label, uint64_t total,
           const os::SignalWatch* interrupts = nullptr)
      : console_(console), label_(std::move(label)), total_(total), interrupts_(interrupts) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { console_.set_status_line(""); }

  // Cancelled once `interrupts` has received a signal.
  absl::Status advance(uint64_t bytes);

  // `tensor`, except that reading it calls advance(). It must not outlive this object.
  LazyTensor track(LazyTensor tensor);

 private:
  using Clock = std::chrono::steady_clock;

  std::string line(double seconds) const;

  Console& console_;
  const std::string label_;
  const uint64_t total_;
  const os::SignalWatch* const interrupts_;
  uint64_t done_ = 0;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_PROGRESS_H_
