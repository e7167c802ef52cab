// What SummarySaverHook and the SummarySaver monitor both do at the start and the end of a run.

#ifndef TFCKPT_TRAIN_HOOK_SUMMARIES_H_
#define TFCKPT_TRAIN_HOOK_SUMMARIES_H_

#include <optional>

#include "absl/status/status.h"
#include "tfckpt/run_context.h"
#include "tfckpt/summary_writer.h"

namespace tfckpt::internal {

// Makes sure that a hook has somewhere to write: its `own` writer, or the run's.
inline absl::Status start_summaries(RunContext& run, std::optional<SummaryWriter>& own) {
  if (own) run.note_summary_status(own->resume_after(run.global_step()));
  if (own || run.summary_writer()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a hook that saves summaries has nowhere to write: give it a SummaryWriter, set "
      "SessionOptions::summary_dir, or pass a writer to HookList::after_restore");
}

inline absl::Status end_summaries(RunContext& run, std::optional<SummaryWriter>& own) {
  if (own) run.note_summary_status(own->flush());
  return absl::OkStatus();
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_HOOK_SUMMARIES_H_
