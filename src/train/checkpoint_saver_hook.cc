#include "tfckpt/checkpoint_saver_hook.h"

#include <memory>
#include <utility>

#include "tfckpt/saver.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

template <typename Method>
absl::Status tell_listeners(const Hooks& listeners, const RunContext& run, const Method& method) {
  absl::Status status;
  for (const std::shared_ptr<Hook>& listener : listeners) {
    if (!listener) return absl::InvalidArgumentError("one of the listeners is a null pointer");
    if (run.is_chief() || !listener->chief_only()) status.Update(method(*listener));
  }
  return status;
}

}  // namespace

CheckpointSaverHook::CheckpointSaverHook(Interval interval, CheckpointSaverOptions options)
    : by_steps_(every_steps(interval.steps)),
      by_secs_(every_secs(interval.secs)),
      options_(std::move(options)) {}

std::shared_ptr<CheckpointSaverHook> CheckpointSaverHook::when_due(CheckpointSaverOptions options) {
  auto hook = std::make_shared<CheckpointSaverHook>(Interval(), std::move(options));
  hook->follows_schedule_ = true;
  return hook;
}

absl::Status CheckpointSaverHook::begin(RunContext& run) {
  TFCKPT_RETURN_IF_ERROR(by_steps_.status());
  TFCKPT_RETURN_IF_ERROR(by_secs_.status());
  return tell_listeners(options_.listeners, run, [&](Hook& hook) { return hook.begin(run); });
}

absl::Status CheckpointSaverHook::after_restore(RunContext& run) {
  if (!run.saver() && run.is_chief()) {
    return absl::FailedPreconditionError(
        "CheckpointSaverHook has no Saver: set SessionOptions::checkpoint_dir, or pass one to "
        "HookList::after_restore");
  }
  by_steps_.update_last_triggered_step(run, run.global_step());
  by_secs_.update_last_triggered_step(run, run.global_step());
  if (!run.resumed()) run.request_save();
  return absl::OkStatus();
}

absl::Status CheckpointSaverHook::post_step(Step& step) {
  if (!step.advanced()) return absl::OkStatus();
  RunContext& run = step.run();
  const bool scheduled =
      follows_schedule_ && run.is_chief() && run.saver() && run.saver()->is_due_here(step.number());
  if (scheduled || by_steps_.should_trigger_for_step(run, step.number())) {
    by_steps_.update_last_triggered_step(run, step.number());
    run.request_save(options_.skip_when_busy ? SaveWhen::kIfIdle : SaveWhen::kNow);
  }
  // The timer by seconds stays due until before_save() resets it, whoever asked for that save.
  if (by_secs_.should_trigger_for_step(run, step.number())) run.request_save(SaveWhen::kIfIdle);
  return absl::OkStatus();
}

absl::Status CheckpointSaverHook::before_save(RunContext& run) {
  by_secs_.update_last_triggered_step(run, run.global_step());
  return tell_listeners(options_.listeners, run, [&](Hook& hook) { return hook.before_save(run); });
}

absl::Status CheckpointSaverHook::after_save(RunContext& run, const SaveReport& save) {
  return tell_listeners(options_.listeners, run,
                        [&](Hook& hook) { return hook.after_save(run, save); });
}

absl::Status CheckpointSaverHook::end(RunContext& run) {
  return tell_listeners(options_.listeners, run, [&](Hook& hook) { return hook.end(run); });
}

}  // namespace tfckpt
