// Applies a SaveSchedule to what it is told of a loop. It reads no clock.

#ifndef TFCKPT_SAVER_DUE_SAVE_RULE_H_
#define TFCKPT_SAVER_DUE_SAVE_RULE_H_

#include <cstdint>
#include <string>

#include "saver/due/save_cost.h"
#include "tfckpt/save_schedule.h"

namespace tfckpt::internal {

enum class InFlight { kNothing, kUpload, kSave };

// What is wrong with a schedule, or "".
std::string schedule_fault(const SaveSchedule& schedule);

class SaveRule {
 public:
  explicit SaveRule(const SaveSchedule& schedule);

  // These are as in SaveCost.
  void add_lap(const Lap& lap);
  void begin_save();
  void add_stall(double secs);

  // Whether a loop that goes from one step to the other reaches a multiple of `every_steps`.
  bool reaches_multiple(int64_t from, int64_t to) const;

  // Notes that one has been reached. If the budget skips it, `max_secs` still brings a save.
  void note_multiple() { since_save_.has_multiple = true; }

  // 0 or less if a save is due. Infinity if something else has to happen first.
  double secs_until_due(bool at_multiple, InFlight in_flight) const;

  const SaveSchedule& schedule() const { return schedule_; }

 private:
  double secs_until_paid_for(InFlight in_flight) const;

  SaveSchedule schedule_;
  SaveCost cost_;
  // Since the last save began.
  struct {
    double secs = 0;
    double secs_in_flight = 0;
    int64_t steps_in_flight = 0;
    bool has_multiple = false;
  } since_save_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_DUE_SAVE_RULE_H_
