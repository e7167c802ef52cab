// Everything that a HookList, its RunContext and its Step share.
//
// An iteration is four phases, and a save two more:
//
//   step_begin | body | step_end | post_step | before_save | (save) after_save |
//
// In a group the ranks pool what they have to say at each bar (agreement.cc), and
// branch only on what is pooled. So all of them make the same collective calls.

#ifndef TFCKPT_TRAIN_RUN_STATE_H_
#define TFCKPT_TRAIN_RUN_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "os/signals.h"
#include "tfckpt/hook_list.h"
#include "tfckpt/summary.h"
#include "tfckpt/tensor.h"
#include "train/guard.h"

namespace tfckpt::internal {

// A list whose items keep their memory when it is cleared, so that an iteration
// like the one before allocates nothing.
template <typename T>
class RecycledList {
 public:
  T& add() {
    if (size_ == items_.size()) items_.emplace_back();
    return items_[size_++];
  }
  void clear() { size_ = 0; }
  absl::Span<const T> items() const { return {items_.data(), size_}; }

 private:
  std::vector<T> items_;
  size_t size_ = 0;
};

struct Iteration {
  struct Value {
    std::string name;
    double scalar = 0;
    // An index into `tensors`, unless it is a scalar.
    std::optional<size_t> tensor;
  };

  void restart(int64_t step);

  int64_t number = 0;
  bool completed = false;
  bool advanced = false;
  // The body found no more input.
  bool exhausted = false;

  RecycledList<std::string> requests;
  bool wants_all = false;
  bool wants_summaries = false;

  RecycledList<Value> values;
  std::vector<absl::StatusOr<Tensor>> tensors;
  std::optional<Summary> summary;
  bool summary_written = false;
  SaveOptions save_options;
};

struct Stop {
  StopReason reason = StopReason::kNone;
  std::string message;
  // Not OK if the reason is kFailed.
  absl::Status failure;
};

// How far a run has come to its end. A recovery starts this afresh.
struct Ending {
  // This rank's own, and the one that counts. They differ only in a group.
  Stop wished;
  Stop agreed;
  // The variables must not be saved.
  bool tainted = false;
  int signal = 0;
  // This rank is in end(); some rank is, and some is not.
  bool closing = false;
  bool deserted = false;
};

struct SaveState {
  std::optional<SaveWhen> requested;
  // The variables are not what the newest checkpoint holds.
  bool dirty = false;
  // A background save has begun that the hooks have not been told of; it is
  // still at work on some rank.
  bool pending = false;
  bool busy = false;
};

struct RunState {
  RunState(Variables& bound, LoopOptions loop_options);

  // Calls `method` on every hook. An error fails the run.
  template <typename Method>
  void each_hook(const Method& method, bool taint = true) {
    for (Hook* hook : hooks) {
      const absl::Status status = guard.call([&] { return method(*hook); });
      if (!status.ok()) fail(status, taint);
    }
  }

  // agreement.cc
  void wish(Stop stop);
  void fail(const absl::Status& status, bool taint = true);
  void poll_signals();
  void check_last_step();
  void agree() {
    poll_signals();
    if (group) agree_with_group();
  }
  void agree_with_group();
  bool stopping() const { return ending.agreed.reason != StopReason::kNone; }
  const absl::Status& failure() const { return ending.agreed.failure; }

  // saving.cc. Follows agree(). Announces a save that has committed, and makes the
  // one that is requested. Returns the Saver's errors.
  absl::Status serve_saves();

  Variables& variables;
  LoopOptions options;
  std::vector<Hook*> hooks;
  bool is_chief;
  // The run's own channel, from begin() on.
  std::shared_ptr<ProcessGroup> group;
  SaverOptions* saver_options = nullptr;
  Saver* saver = nullptr;
  SummaryWriter* writer = nullptr;

  bool begun = false;
  bool restored = false;
  std::optional<int64_t> open_epoch;
  std::optional<int64_t> open_step;

  int64_t global_step = 0;
  std::string restored_prefix;
  std::optional<int64_t> last_step;
  Iteration iteration;
  Ending ending;
  SaveState saves;
  absl::Status summary_error;
  os::SignalWatch signals;
  ExceptionGuard guard;

  RunContext context{*this};
  Step step{*this};
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_RUN_STATE_H_
