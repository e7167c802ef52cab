// Everything that a HookList, its RunContext and its Step share.
//
// An iteration is four phases, and a save two more:
//
//   step_begin | body | step_end | post_step | before_save | (save) after_save |
//
// At each bar the ranks of a group exchange their states (RunState::agree), and they branch only
// on the combined result. So all of them make the same collective calls.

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
#include "tfckpt/internal/owning_process.h"
#include "tfckpt/summary.h"
#include "tfckpt/tensor.h"
#include "train/exception_guard.h"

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

// What the hooks requested and the body reported in one iteration.
struct Iteration {
  struct Value {
    std::string name;
    double scalar = 0;
    // An index into `tensors`, unless it is a scalar.
    std::optional<size_t> tensor;
  };

  void restart(int64_t step);

  int64_t number = 0;
  // The body ran to its end.
  bool completed = false;
  // The body raised the global step.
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

// Why a run stops.
struct Stop {
  StopReason reason = StopReason::kNone;
  std::string message;
  // Not OK if the reason is kFailed.
  absl::Status failure;
};

// Whether and why the run is ending. A recovery resets this.
struct Ending {
  // What this rank wants, and what all ranks have agreed on. They differ only in a group.
  Stop proposed;
  Stop agreed;
  // A failure or a hook has put the variables in doubt, so they must not be saved.
  bool weights_rejected = false;
  int signal = 0;
  // This rank is in HookList::end().
  bool closing = false;
  // Some ranks are in HookList::end() while others still train.
  bool partly_closed = false;
};

struct SaveState {
  std::optional<SaveWhen> requested;
  // The variables are not what the newest checkpoint holds.
  bool unsaved_changes = false;
  // A background save has begun, and the hooks have not been told its result.
  bool pending = false;
  // The pending save is still being written on some rank.
  bool busy = false;
};

struct RunState {
  RunState(Variables& bound, LoopOptions loop_options);

  // Calls `method` on every hook. An error fails the run.
  template <typename Method>
  void each_hook(const Method& method, bool rejects_weights = true) {
    for (Hook* hook : hooks) {
      const absl::Status status = guard.call([&] { return method(*hook); });
      if (!status.ok()) fail(status, rejects_weights);
    }
  }

  // These are in agreement.cc. Of several proposed stops, the one with the highest reason counts.
  void propose_stop(Stop stop);
  void fail(const absl::Status& status, bool rejects_weights = true);
  void poll_signals();
  void check_last_step();
  // Makes `ending`, and the requests to save, the same on every rank. It is collective.
  void agree() {
    poll_signals();
    if (group) agree_with_group();
  }
  void agree_with_group();
  bool stopping() const { return ending.agreed.reason != StopReason::kNone; }
  const absl::Status& failure() const { return ending.agreed.failure; }

  // Tells the hooks of a save that has committed, and makes the one that is requested. Call it
  // after agree(). Returns the Saver's errors. It is in requested_saves.cc.
  absl::Status make_requested_saves();

  Variables& variables;
  LoopOptions options;
  std::vector<Hook*> hooks;
  bool is_chief;
  // A duplicate of the user's group, made by begin(), so that their messages never mix with these.
  std::shared_ptr<ProcessGroup> group;
  SaverOptions* saver_options = nullptr;
  Saver* saver = nullptr;
  SummaryWriter* writer = nullptr;

  bool begun = false;
  // The process that called begin().
  OwningProcess owner;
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
