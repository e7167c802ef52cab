#include "tfckpt/hook_list.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"
#include "train/run_state.h"

namespace tfckpt {
namespace {

absl::Status unmatched_end(const char* call, std::optional<int64_t> open, int64_t given) {
  return absl::InvalidArgumentError(absl::StrCat(
      call, " expected ", open ? absl::StrCat(*open) : "none", " but got ", given, "."));
}

absl::Status check_usable(const internal::RunState* run) {
  if (run == nullptr) return absl::FailedPreconditionError("this HookList was moved from");
  if (!run->begun || !run->owner.inherited()) return absl::OkStatus();
  return absl::FailedPreconditionError("a forked child cannot go on with its parent's HookList");
}

// The run's failure, as far as this rank knows it.
absl::Status known_failure(const internal::RunState& run) {
  return run.failure().ok() ? run.ending.proposed.failure : run.failure();
}

// Ends a phase in which the hooks were called, and makes the saves that they requested.
absl::Status agree_and_save(internal::RunState& run) {
  run.agree();
  const absl::Status saved = run.make_requested_saves();
  if (run.ending.weights_rejected && run.writer) {
    // Flush now, since after an error the caller may never call end().
    run.context.note_summary_status(run.writer->flush());
  }
  return run.guard.release(run.failure().ok() ? saved : run.failure());
}

}  // namespace

internal::RunState::RunState(Variables& bound, LoopOptions loop_options)
    : variables(bound),
      options(std::move(loop_options)),
      is_chief(options.group ? options.group->rank() == 0 : options.is_chief),
      last_step(options.last_step) {
  for (const std::shared_ptr<Hook>& hook : options.hooks) {
    if (hook && (is_chief || !hook->chief_only())) hooks.push_back(hook.get());
  }
}

HookList::HookList(Variables& variables, LoopOptions options)
    : state_(std::make_unique<internal::RunState>(variables, std::move(options))) {}
HookList::HookList(HookList&& other) noexcept = default;
HookList& HookList::operator=(HookList&& other) noexcept = default;
HookList::~HookList() = default;

RunContext& HookList::context() { return state_->context; }
const RunContext& HookList::context() const { return state_->context; }

absl::Status HookList::begin(SaverOptions* saver_options) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (run.begun) return absl::InvalidArgumentError("begin called twice without end.");
  run.begun = true;
  run.owner = {};
  run.restored = false;
  run.global_step = 0;
  run.last_step = run.options.last_step;
  run.iteration.restart(0);
  run.ending = {};
  run.saves = {};
  run.summary_error = absl::OkStatus();
  if (run.options.group && run.options.group->size() > 1) {
    auto own = run.options.group->duplicate();
    if (!own.ok()) {
      run.fail(own.status());
      return own.status();
    }
    run.group = *std::move(own);
  }
  for (const std::shared_ptr<Hook>& hook : run.options.hooks) {
    if (!hook) run.fail(absl::InvalidArgumentError("one of the hooks is a null pointer"));
  }
  run.saver_options = saver_options;
  run.each_hook([&](Hook& hook) { return hook.begin(run.context); });
  run.saver_options = nullptr;
  if (!run.variables.status().ok()) run.fail(run.variables.status());
  run.agree();
  return run.guard.release(run.failure());
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::after_restore(const RestoreReport& restored, Saver* saver,
                                     SummaryWriter* writer) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (!run.begun) return absl::InvalidArgumentError("after_restore called without begin.");
  if (run.restored) run.ending = {};
  TFCKPT_RETURN_IF_ERROR(run.failure());
  run.restored = true;
  run.saver = saver;
  run.writer = run.is_chief ? writer : nullptr;
  run.global_step = restored.step;
  run.restored_prefix = restored.prefix;
  run.iteration.restart(restored.step);
  run.saves.requested.reset();
  run.saves.unsaved_changes = restored.prefix.empty();

  const absl::Status watching = run.signals.start(run.options.stop_signals);
  if (!watching.ok()) run.fail(watching);
  if (run.writer) run.context.note_summary_status(run.writer->resume_after(restored.step));
  run.agree();
  TFCKPT_RETURN_IF_ERROR(run.failure());

  run.each_hook([&](Hook& hook) { return hook.after_restore(run.context); });
  run.check_last_step();
  return agree_and_save(run);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::epoch_begin(int64_t epoch) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (run.open_epoch) {
    return absl::InvalidArgumentError("epoch_begin called twice without epoch_end.");
  }
  if (epoch < 0) return absl::InvalidArgumentError(absl::StrCat("Invalid epoch ", epoch, "."));
  run.open_epoch = epoch;
  run.each_hook([&](Hook& hook) { return hook.epoch_begin(run.context, epoch); });
  return run.guard.release(known_failure(run));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::epoch_end(int64_t epoch) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (run.open_epoch != epoch) return unmatched_end("epoch_end", run.open_epoch, epoch);
  run.open_epoch.reset();
  run.each_hook([&](Hook& hook) { return hook.epoch_end(run.context, epoch); });
  return run.guard.release(known_failure(run));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::step_begin(int64_t step) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (step < 0 || (run.last_step && step > *run.last_step)) {
    return absl::InvalidArgumentError(absl::StrCat("Invalid step ", step, "."));
  }
  if (run.begun && !run.restored) {
    RestoreReport start;
    start.step = step > 0 ? step - 1 : 0;
    TFCKPT_RETURN_IF_ERROR(after_restore(start));
  }
  run.iteration.restart(step);
  run.each_hook([&](Hook& hook) { return hook.step_begin(run.step); });
  run.agree();
  if (!run.failure().ok()) return run.guard.release(run.failure());
  if (run.ending.partly_closed) return absl::OutOfRangeError(run.ending.agreed.message);
  run.open_step = step;
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::step_end(int64_t step, std::optional<int64_t> reached) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (run.open_step != step) return unmatched_end("step_end", run.open_step, step);
  run.open_step.reset();
  run.iteration.number = reached.value_or(step);
  run.iteration.completed = true;
  run.iteration.advanced = run.iteration.number > run.global_step;
  const int64_t before = std::exchange(run.global_step, run.iteration.number);
  run.saves.unsaved_changes = true;
  run.agree();
  if (!run.iteration.completed) {
    run.global_step = before;
    return run.failure();
  }
  run.check_last_step();
  run.each_hook([&](Hook& hook) { return hook.step_end(run.step); });
  run.agree();
  return run.guard.release(run.failure());
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::post_step(const absl::Status& outcome) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  const bool open = std::exchange(run.open_step, std::nullopt).has_value();
  if (open && internal::is_end_of_input(outcome)) {
    run.iteration.exhausted = true;
    run.propose_stop(
        {StopReason::kEndOfInput, absl::StrCat("the input is exhausted: ", outcome.message()), {}});
  } else if (open) {
    run.fail(outcome.ok() ? absl::InvalidArgumentError("post_step called without step_end.")
                          : outcome);
  } else if (!outcome.ok() && !run.ending.partly_closed && run.failure().ok()) {
    run.fail(outcome);
  }
  // This rank skipped step_end(), so it makes the collective call that the others make there.
  if (open) run.agree();
  run.each_hook([&](Hook& hook) { return hook.post_step(run.step); });
  return agree_and_save(run);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status HookList::end(const absl::Status& outcome) try {
  TFCKPT_RETURN_IF_ERROR(check_usable(state_.get()));
  internal::RunState& run = *state_;
  if (!run.begun) return absl::InvalidArgumentError("end called without begin.");
  if (!outcome.ok() && run.failure().ok()) run.fail(outcome);
  if (std::exchange(run.open_step, std::nullopt)) {
    run.context.reject_weights("the run ended in the middle of a step");
  }
  const bool failure_is_known = !outcome.ok() || !run.failure().ok();

  // Ranks that are still training learn from this that they are to stop.
  run.ending.closing = true;
  do {
    run.agree();
  } while (run.ending.partly_closed);
  absl::Status status = run.make_requested_saves();

  for (Hook* hook : run.hooks)
    status.Update(run.guard.call([&] { return hook->end(run.context); }));
  if (run.writer) run.context.note_summary_status(run.writer->flush());
  run.poll_signals();
  run.signals.wait_out_repeats();
  run.signals.stop();
  run.begun = false;
  run.saver = nullptr;
  run.writer = nullptr;
  run.group = nullptr;

  if (!failure_is_known && !known_failure(run).ok()) status = known_failure(run);
  status.Update(run.summary_error);
  return run.guard.release(status);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
