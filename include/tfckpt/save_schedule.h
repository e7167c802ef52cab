// How often a run is saved.

#ifndef TFCKPT_SAVE_SCHEDULE_H_
#define TFCKPT_SAVE_SCHEDULE_H_

#include <cstdint>

namespace tfckpt {

// When Saver::save_if_due() saves. Seconds count from the start of the last save of any kind, or
// else from the first call. An empty schedule stands for a `max_overhead` of 0.02.
struct SaveSchedule {
  // At each multiple of the steps, or once the seconds have passed, whichever comes first. 0 leaves
  // one out. A save that is due by steps waits for one in flight; by seconds it is put off.
  int64_t every_steps = 0;
  double every_secs = 0;

  // The share of the time that saving may take from the loop: its stalls, and the slowdown of the
  // steps while a save or a mirror's upload is in flight. Alone, it saves as often as that pays
  // for. With steps or seconds, it skips or puts off those of their saves that it does not.
  //
  // The cost is averaged over the last ten saves. A pause, as for an evaluation, does not count
  // unless it keeps coming with the saves. Among ranks the one that loses most sets the pace. Only
  // time is counted, so raise `min_secs` to spare an SSD or a bucket's bill.
  double max_overhead = 0;
  // The shortest and the longest time that `max_overhead` may put between two saves. Where they
  // conflict, the longest counts.
  double min_secs = 1;
  double max_secs = 1800;

  // True if it sets no steps, seconds or overhead.
  bool empty() const { return every_steps == 0 && every_secs == 0 && max_overhead == 0; }
};

}  // namespace tfckpt

#endif  // TFCKPT_SAVE_SCHEDULE_H_
