#include "tfckpt/export_monitor.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"
#include "train/export_files.h"

namespace tfckpt {

ExportMonitor::ExportMonitor(int64_t every_n_steps, std::string export_dir, int exports_to_keep,
                             ExportOptions options)
    : every_n_steps_(every_n_steps),
      export_dir_(std::move(export_dir)),
      exports_to_keep_(exports_to_keep),
      options_(std::move(options)),
      timer_(every_steps(every_n_steps)) {}

absl::Status ExportMonitor::begin(RunContext& run) {
  if (export_dir_.empty() || exports_to_keep_ < 0) {
    return absl::InvalidArgumentError(
        "an ExportMonitor needs an export_dir, and exports_to_keep may not be negative");
  }
  if (!options_.file_system && run.saver_options()) {
    options_.file_system = run.saver_options()->file_system;
  }
  prefix_.clear();
  // Better now than at the first export, which may be hours away.
  const auto fs = internal::file_system_for(export_dir_, options_.file_system);
  TFCKPT_RETURN_IF_ERROR(internal::check_place_to_write(*fs, internal::join_path(export_dir_, "")));
  TFCKPT_RETURN_IF_ERROR(fs->absolute(internal::or_current(export_dir_)).status());
  return timer_.status();
}

absl::Status ExportMonitor::after_restore(RunContext& run) {
  if (!run.saver()) {
    return absl::FailedPreconditionError(
        "an ExportMonitor exports checkpoints, but the run has no Saver: set "
        "SessionOptions::checkpoint_dir, or pass one to HookList::after_restore");
  }
  prefix_ = run.restored_prefix();
  step_ = run.global_step();
  unexported_ = false;
  due_.clear();
  timer_.update_last_triggered_step(run, step_);
  // The process before may have died between this checkpoint and its export.
  const bool was_due = every_n_steps_ > 0 && step_ % every_n_steps_ == 0;
  return was_due ? export_newest() : absl::OkStatus();
}

absl::Status ExportMonitor::post_step(Step& step) {
  if (step.advanced() && timer_.should_trigger_for_step(step.run(), step.number())) {
    timer_.update_last_triggered_step(step.run(), step.number());
    due_.push_back(step.number());
    step.run().request_save();
  }
  return absl::OkStatus();
}

absl::Status ExportMonitor::after_save(RunContext& /*run*/, const SaveReport& save) {
  prefix_ = save.prefix;
  step_ = save.step;
  unexported_ = true;
  // A later checkpoint also stands in for one that was due and failed.
  const auto served = std::upper_bound(due_.begin(), due_.end(), save.step);
  if (served == due_.begin()) return absl::OkStatus();
  due_.erase(due_.begin(), served);
  return export_newest();
}

absl::Status ExportMonitor::end(RunContext& run) {
  const StopReason reason = run.stop_reason();
  if (reason == StopReason::kSignal || reason >= StopReason::kRejected) return absl::OkStatus();
  return export_newest();
}

absl::Status ExportMonitor::export_newest() {
  if (prefix_.empty() || step_ <= 0) return absl::OkStatus();
  const auto fs = internal::file_system_for(export_dir_, options_.file_system);
  const std::string target = internal::join_path(export_dir_, internal::export_name(step_));
  const absl::StatusOr<bool> found = internal::has_export(*fs, target);
  absl::Status status = found.status();
  if (found.ok() && (!*found || unexported_)) {
    status = internal::write_export(prefix_, target, options_);
    if (status.ok()) log_message(LogLevel::kInfo, absl::StrCat("exported ", target));
  }
  TFCKPT_RETURN_IF_ERROR(
      internal::annotate(status, absl::StrCat("exporting ", prefix_, " to ", target)));
  unexported_ = false;
  last_export_dir_ = target;
  const absl::Status pruned = internal::prune_exports(*fs, export_dir_, step_, exports_to_keep_);
  if (!pruned.ok()) internal::warn("an old export stays: ", pruned.message());
  return absl::OkStatus();
}

}  // namespace tfckpt
