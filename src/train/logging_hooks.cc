#include "tfckpt/logging_hooks.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "base/text.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"
#include "train/hook_summaries.h"
#include "train/log_format.h"

namespace tfckpt {

absl::Status StepCounterHook::after_restore(RunContext& /*run*/) {
  // The first iteration only starts the timer, so that start-up does not count towards the rate.
  timer_.reset();
  return timer_.status();
}

absl::Status StepCounterHook::step_end(Step& step) {
  RunContext& run = step.run();
  if (!step.advanced() && !std::exchange(warned_, true)) {
    internal::warn("an iteration left the global step at ", step.number(),
                   "; that is a mistake unless updates span several iterations");
  }
  if (!timer_.should_trigger_for_step(run, step.number())) return absl::OkStatus();
  const auto elapsed = timer_.update_last_triggered_step(run, step.number());
  if (!elapsed || elapsed->secs <= 0) return absl::OkStatus();
  const double rate = static_cast<double>(elapsed->steps) / elapsed->secs;
  log_message(LogLevel::kInfo,
              internal::format_text("global_step/sec: %g (step %d)", rate, step.number()));
  if (SummaryWriter* writer = run.summary_writer()) {
    run.note_summary_status(writer->scalar("global_step/sec", rate, step.number()));
  }
  return absl::OkStatus();
}

LoggingTensorHook::LoggingTensorHook(std::vector<std::string> names, Interval interval,
                                     LoggingTensorOptions options)
    : names_(std::move(names)), timer_(interval), options_(std::move(options)) {}

absl::Status LoggingTensorHook::after_restore(RunContext& /*run*/) {
  timer_.reset();
  return timer_.status();
}

absl::Status LoggingTensorHook::step_begin(Step& step) {
  due_ = timer_.should_trigger_for_step(step.run(), step.number());
  if (due_ || (options_.at_end && step.number() == step.run().last_step())) {
    for (const std::string& name : names_) step.request(name);
  }
  return absl::OkStatus();
}

absl::Status LoggingTensorHook::step_end(Step& step) {
  return due_ && step.advanced() ? log(step, /*skip_missing=*/false) : absl::OkStatus();
}

absl::Status LoggingTensorHook::end(RunContext& run) {
  if (!options_.at_end || run.stop_reason() == StopReason::kFailed) return absl::OkStatus();
  return log(run.step(), /*skip_missing=*/true);
}

absl::Status LoggingTensorHook::log(Step& step, bool skip_missing) {
  std::map<std::string, Tensor> values;
  std::string line;
  for (const std::string& name : names_) {
    absl::StatusOr<Tensor> value = step.value(name);
    if (skip_missing && absl::IsNotFound(value.status())) continue;
    TFCKPT_RETURN_IF_ERROR(value.status());
    absl::StrAppend(&line, line.empty() ? "" : ", ", name, " = ", internal::tensor_for_log(*value));
    values.emplace(name, *std::move(value));
  }
  if (skip_missing && (options_.formatter ? values.size() < names_.size() : values.empty())) {
    return absl::OkStatus();
  }
  const auto elapsed = timer_.update_last_triggered_step(step.run(), step.number());
  if (elapsed) line += internal::format_text(" (%.3f sec)", elapsed->secs);
  log_message(LogLevel::kInfo, options_.formatter ? options_.formatter(values) : line);
  return absl::OkStatus();
}

SummarySaverHook::SummarySaverHook(Interval interval, std::optional<SummaryWriter> writer)
    : timer_(interval), writer_(std::move(writer)) {}

absl::Status SummarySaverHook::after_restore(RunContext& run) {
  TFCKPT_RETURN_IF_ERROR(timer_.status());
  timer_.reset();
  // Counting from the restored step gives a resumed run the same points as an uninterrupted one.
  if (run.global_step() > 0 && !run.relative_schedules()) {
    timer_.update_last_triggered_step(run, run.global_step());
  }
  return internal::start_summaries(run, writer_);
}

absl::Status SummarySaverHook::step_begin(Step& step) {
  due_ = timer_.should_trigger_for_step(step.run(), step.number());
  if (due_) step.request_summaries();
  return absl::OkStatus();
}

absl::Status SummarySaverHook::step_end(Step& step) {
  if (!due_ || !step.advanced()) return absl::OkStatus();
  timer_.update_last_triggered_step(step.run(), step.number());
  step.write_summaries(writer_ ? &*writer_ : nullptr);
  return absl::OkStatus();
}

absl::Status SummarySaverHook::end(RunContext& run) {
  return internal::end_summaries(run, writer_);
}

}  // namespace tfckpt
