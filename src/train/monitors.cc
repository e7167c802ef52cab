#include "tfckpt/monitors.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"
#include "train/hook_summaries.h"
#include "train/log_format.h"

namespace tfckpt {

EveryN::EveryN(int64_t every_n_steps, int64_t first_n_steps)
    : timer_(every_steps(every_n_steps)), first_n_steps_(first_n_steps) {}

absl::Status EveryN::after_restore(RunContext& run) {
  timer_.update_last_triggered_step(run, run.relative_schedules() ? 0 : run.global_step());
  return timer_.status();
}

absl::Status EveryN::step_begin(Step& step) {
  const int64_t number = step.number();
  active_ = number <= first_n_steps_ || number == step.run().last_step() ||
            timer_.should_trigger_for_step(step.run(), number);
  return active_ ? every_n_step_begin(step) : absl::OkStatus();
}

absl::Status EveryN::step_end(Step& step) {
  active_ = active_ && step.advanced();
  if (!active_) return absl::OkStatus();
  timer_.update_last_triggered_step(step.run(), step.number());
  return every_n_step_end(step);
}

absl::Status EveryN::post_step(Step& step) {
  return active_ && step.completed() ? every_n_post_step(step) : absl::OkStatus();
}

absl::Status EveryN::end(RunContext& run) {
  Step& step = run.step();
  if (active_ || !step.completed() || !step.status().ok()) return absl::OkStatus();
  return every_n_post_step(step);
}

PrintTensor::PrintTensor(std::vector<std::string> names, int64_t every_n, int64_t first_n)
    : EveryN(every_n, first_n), names_(std::move(names)) {}

absl::Status PrintTensor::every_n_step_begin(Step& step) {
  for (const std::string& name : names_) step.request(name);
  return absl::OkStatus();
}

absl::Status PrintTensor::every_n_step_end(Step& step) {
  std::string line = absl::StrCat("Step ", step.number());
  const char* separator = ": ";
  for (const std::string& name : names_) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor value, step.value(name));
    absl::StrAppend(&line, std::exchange(separator, ", "), name, " = ",
                    internal::tensor_for_log(value));
  }
  log_message(LogLevel::kInfo, line);
  return absl::OkStatus();
}

SummarySaver::SummarySaver(int64_t save_steps, std::optional<SummaryWriter> writer)
    : EveryN(save_steps), writer_(std::move(writer)) {}

absl::Status SummarySaver::after_restore(RunContext& run) {
  TFCKPT_RETURN_IF_ERROR(EveryN::after_restore(run));
  return internal::start_summaries(run, writer_);
}

absl::Status SummarySaver::every_n_step_begin(Step& step) {
  step.request_summaries();
  return absl::OkStatus();
}

absl::Status SummarySaver::every_n_step_end(Step& step) {
  step.write_summaries(writer_ ? &*writer_ : nullptr);
  return absl::OkStatus();
}

absl::Status SummarySaver::end(RunContext& run) {
  TFCKPT_RETURN_IF_ERROR(EveryN::end(run));
  return internal::end_summaries(run, writer_);
}

CaptureVariable::CaptureVariable(std::string name, int64_t every_n, int64_t first_n)
    : EveryN(every_n, first_n), name_(std::move(name)) {}

absl::Status CaptureVariable::every_n_step_begin(Step& step) {
  step.request(name_);
  return absl::OkStatus();
}

absl::Status CaptureVariable::every_n_step_end(Step& step) {
  TFCKPT_ASSIGN_OR_RETURN(Tensor value, step.value(name_));
  values_[step.number()] = std::move(value);
  return absl::OkStatus();
}

Hooks get_default_monitors(const std::string& loss, int64_t save_summary_steps,
                           std::optional<SummaryWriter> writer) {
  Hooks monitors;
  if (!loss.empty()) monitors.push_back(std::make_shared<PrintTensor>(std::vector{loss}));
  if (save_summary_steps != 0) {
    monitors.push_back(std::make_shared<SummarySaver>(save_summary_steps, std::move(writer)));
  }
  return monitors;
}

}  // namespace tfckpt
