// Times a loop for a SaveRule, watches for stop signals, and has the ranks come to one verdict.
//
// Most calls only count. A call that does more is a "look", and there are about ten a second. A
// process that is alone finds them by its clock. The clocks of ranks differ, so at each look they
// agree on how many calls to let pass before the next, and exchange nothing in between.

#ifndef TFCKPT_SAVER_DUE_PACER_H_
#define TFCKPT_SAVER_DUE_PACER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "os/signals.h"
#include "saver/due/save_rule.h"
#include "saver/ranks/ranks.h"

namespace tfckpt::internal {

class Pacer {
 public:
  // What one rank has going on in the background.
  struct Activity {
    InFlight in_flight = InFlight::kNothing;
    // The last background save has failed, and the caller has not been told.
    bool failed = false;
  };

  struct Verdict {
    bool due = false;
    // It is known that no rank is writing.
    bool idle = false;
    // A stop signal that some rank has received, or 0.
    int signal = 0;
  };

  // While it lives, the loop is waiting for a save.
  class Stall {
   public:
    explicit Stall(Pacer& pacer);
    // For a save that begins.
    Stall(Pacer& pacer, int64_t step);
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
    ~Stall();

   private:
    Pacer& pacer_;
    double start_ = 0;
  };

  // An empty `clock` stands for the steady one.
  Pacer(const SaveSchedule& schedule, std::function<double()> clock);

  // Call it after each step. It is collective.
  absl::StatusOr<Verdict> after_step(int64_t step, Ranks& ranks,
                                     absl::FunctionRef<Activity()> activity);

  // Notes that the checkpoint of `step` has what the variables hold.
  void went_on_from(int64_t step) { last_step_ = step; }

  os::SignalWatch& signals() { return signals_; }

 private:
  double now() const;
  bool is_time_to_look(bool alone) const;
  Lap end_lap();

  SaveRule rule_;
  const std::function<double()> clock_;
  os::SignalWatch signals_;
  std::optional<int64_t> last_step_;
  // The last save that was due was brought forward by a failure.
  bool retried_ = false;

  // The lap since the last look. Before the first there is none, and nothing is timed.
  std::optional<double> lap_start_;
  int64_t lap_calls_ = 0;
  bool lap_in_flight_ = false;
  double processor_secs_at_lap_start_ = 0;
  // How long it is to last, alone and in a group.
  double planned_secs_ = 0;
  int64_t planned_calls_ = 1;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_DUE_PACER_H_
