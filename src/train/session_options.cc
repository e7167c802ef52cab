#include "train/session_options.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "base/format_text.h"
#include "tfckpt/checkpoint_saver_hook.h"
#include "tfckpt/logging_hooks.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/timer.h"

namespace tfckpt::internal {
namespace {

// A bound alone also asks for the Saver's rule, with its default budget.
bool has_schedule(const SessionOptions& options) {
  const SaveSchedule& schedule = options.saver.schedule;
  return !schedule.empty() || schedule.min_secs != SaveSchedule().min_secs ||
         schedule.max_secs != SaveSchedule().max_secs;
}

absl::Status check_session_options(const SessionOptions& options) {
  const std::pair<const char*, double> amounts[] = {
      {"save_checkpoint_steps", static_cast<double>(options.save_checkpoint_steps.value_or(0))},
      {"save_checkpoint_secs", options.save_checkpoint_secs.value_or(0)},
      {"save_summaries_steps", static_cast<double>(options.save_summaries_steps.value_or(0))},
      {"save_summaries_secs", options.save_summaries_secs.value_or(0)},
      {"log_step_count_steps", static_cast<double>(options.log_step_count_steps)},
      {"last_step", static_cast<double>(options.last_step.value_or(0))},
      {"max_wait_secs", options.max_wait_secs},
      {"max_recoveries", options.max_recoveries},
  };
  for (const auto& [name, amount] : amounts) {
    if (amount >= 0) continue;
    return absl::InvalidArgumentError(
        format_text("SessionOptions::%s is %g, but must be 0 or more", name, amount));
  }
  if ((options.save_checkpoint_steps || options.save_checkpoint_secs) && has_schedule(options)) {
    return absl::InvalidArgumentError(
        "SessionOptions::saver.schedule takes the place of save_checkpoint_steps and "
        "save_checkpoint_secs; set only the one or the others");
  }
  if (options.group && options.max_recoveries > 0) {
    return absl::InvalidArgumentError(
        "SessionOptions::max_recoveries cannot be used in a group; start the job again instead");
  }
  return options.graph ? options.graph->status() : absl::OkStatus();
}

Interval interval_or(std::optional<int64_t> steps, std::optional<double> secs, Interval neither) {
  return steps || secs ? Interval{steps.value_or(0), secs.value_or(0)} : neither;
}

bool has_saver_hook(const Hooks& hooks) {
  return std::any_of(hooks.begin(), hooks.end(), [](const std::shared_ptr<Hook>& hook) {
    return hook != nullptr && hook->schedules_saves();
  });
}

}  // namespace

absl::StatusOr<SessionOptions> resolve_session_options(SessionOptions options) {
  if (options.group && options.saver.group && options.group != options.saver.group) {
    return absl::InvalidArgumentError(
        "SessionOptions::group and SessionOptions::saver.group differ; set only the first");
  }
  if (!options.group) options.group = options.saver.group;
  options.saver.group = options.group;
  if (options.group) options.is_chief = options.group->rank() == 0;
  TFCKPT_RETURN_IF_ERROR(check_session_options(options));

  if (options.summary_dir.empty()) options.summary_dir = options.checkpoint_dir;
  if (!options.is_chief) options.summary_dir.clear();
  if (!options.summary.file_system) options.summary.file_system = options.saver.file_system;

  Hooks hooks = options.is_chief ? options.chief_only_hooks : Hooks();
  if (options.log_step_count_steps > 0) {
    hooks.push_back(std::make_shared<StepCounterHook>(every_steps(options.log_step_count_steps)));
  }
  if (!options.summary_dir.empty()) {
    hooks.push_back(std::make_shared<SummarySaverHook>(
        interval_or(options.save_summaries_steps, options.save_summaries_secs, every_steps(100))));
  }
  if (!options.checkpoint_dir.empty() && !has_saver_hook(options.hooks) &&
      !has_saver_hook(options.chief_only_hooks)) {
    hooks.push_back(!has_schedule(options) ? std::make_shared<CheckpointSaverHook>(interval_or(
                                                 options.save_checkpoint_steps,
                                                 options.save_checkpoint_secs, every_secs(600)))
                                           : CheckpointSaverHook::when_due());
  }
  options.hooks.insert(options.hooks.begin(), hooks.begin(), hooks.end());
  return options;
}

LoopOptions loop_options_of(const SessionOptions& options) {
  LoopOptions loop;
  loop.hooks = options.hooks;
  loop.last_step = options.last_step;
  loop.stop_signals = options.stop_signals;
  loop.background_saves = options.background_saves;
  loop.relative_schedules = options.relative_schedules;
  loop.stop_on_summary_error = options.stop_on_summary_error;
  loop.is_chief = options.is_chief;
  loop.group = options.group;
  loop.monotonic_clock = options.monotonic_clock;
  return loop;
}

}  // namespace tfckpt::internal
