// Makes the saves that hooks request and the last one, and tells the hooks of them.

#include <optional>
#include <utility>

#include "tfckpt/saver.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"
#include "train/run_state.h"

namespace tfckpt::internal {
namespace {

// Waits for the pending save, and tells the hooks and TensorBoard of it.
absl::Status finish_pending_save(RunState& run) {
  run.saves.pending = false;
  const absl::Status status = run.saver->wait_local();
  const std::optional<SaveReport> report = run.saver->last_save();
  if (!status.ok() || !report) {
    run.saves.unsaved_changes = true;
    return status;
  }
  if (run.writer)
    run.context.note_summary_status(run.writer->mark_checkpoint(report->prefix, report->step));
  run.each_hook([&](Hook& hook) { return hook.after_save(run.context, *report); },
                /*rejects_weights=*/false);
  run.agree();
  return absl::OkStatus();
}

bool may_save(const RunState& run) {
  return run.saves.unsaved_changes && !run.ending.weights_rejected && !run.ending.partly_closed;
}

absl::Status make_save(RunState& run) {
  run.each_hook([&](Hook& hook) { return hook.before_save(run.context); });
  // Summaries are flushed before the save, so that a restart finds them up to the restored step.
  const bool wait = run.stopping() || run.ending.closing || !run.options.background_saves;
  if (run.writer)
    run.context.note_summary_status(wait ? run.writer->flush() : run.writer->start_flush());
  run.agree();
  if (!may_save(run)) return absl::OkStatus();

  const SaveOptions& options = run.iteration.save_options;
  TFCKPT_RETURN_IF_ERROR(wait ? run.saver->save(run.global_step, options).status()
                              : run.saver->save_async(run.global_step, options));
  run.saves.unsaved_changes = false;
  run.saves.pending = true;
  return wait ? finish_pending_save(run) : absl::OkStatus();
}

}  // namespace

absl::Status RunState::make_requested_saves() {
  if (ending.partly_closed) return absl::OkStatus();
  const auto last = [this] { return stopping() || ending.closing; };
  if (!saves.pending && !saves.requested && !last()) return absl::OkStatus();

  const std::optional<SaveWhen> requested = std::exchange(saves.requested, std::nullopt);
  if (!saver) return absl::OkStatus();
  absl::Status status;
  if (saves.pending) {
    const bool busy = group ? saves.busy : saver->saving();
    if (busy && requested != SaveWhen::kNow && !last()) return status;
    status = finish_pending_save(*this);
  }
  if ((requested || last()) && may_save(*this)) status.Update(make_save(*this));
  return status;
}

}  // namespace tfckpt::internal
