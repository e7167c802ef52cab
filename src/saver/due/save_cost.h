// Estimates how many seconds a training loop loses to one save. It reads no clock.
//
// A save costs its stall, for which the loop is held, and its slowdown: how much longer the steps
// take while it is in flight than in the quiet stretches before and after it. Three things blur
// those measurements:
//
//   noise     The slowdown is averaged over the last saves. Within the margin of error that is
//             left, the estimate keeps to the processor time of the background threads, which is
//             what a loop loses that needs every core.
//   pauses    Steps that take several times the usual, as for an evaluation or on a suspended
//             machine, are counted apart. They are a cost only if they keep coming with the saves.
//   outliers  The longest stall counts as the second longest. It is usually that of the first
//             save, which has the snapshot's memory to fault in.

#ifndef TFCKPT_SAVER_DUE_SAVE_COST_H_
#define TFCKPT_SAVER_DUE_SAVE_COST_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace tfckpt::internal {

// Some steps of the loop, timed together.
struct Lap {
  double secs = 0;
  int64_t steps = 0;
  // Whether a save or its upload was in flight when they began.
  bool in_flight = false;
  // What the background threads used meanwhile.
  double processor_secs = 0;
};

class SaveCost {
 public:
  void add_lap(const Lap& lap);
  void begin_save();
  // Charges the last save for time that the loop has waited.
  void add_stall(double secs);

  // 0 before the first save.
  double secs() const;

 private:
  // The sums over some laps.
  struct Stretch {
    // Of the laps without a pause.
    double laps = 0;
    double steps = 0;
    double secs = 0;
    double squared_secs_per_step = 0;
    // How much longer than usual the other laps took.
    double paused_secs = 0;

    Stretch operator+(const Stretch& other) const;
  };

  struct Save {
    double stall = 0;
    double processor_secs = 0;
    Stretch before, during, after;
  };

  size_t known_saves() const;
  Save& last() { return saves_[(begun_ + saves_.size() - 1) % saves_.size()]; }
  double mean_stall() const;
  double mean_slowdown() const;
  double mean_pause() const;

  // A ring of the last saves. Until there is one, last() collects the laps.
  std::array<Save, 10> saves_;
  size_t begun_ = 0;
  // Follows the time of a quiet step, but no single lap moves it far.
  double usual_step_secs_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_DUE_SAVE_COST_H_
