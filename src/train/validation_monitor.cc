// In a group every rank runs this monitor, so that its saved state is the same on
// all of them. Only the clock and the evaluation are the chief's.

#include "tfckpt/validation_monitor.h"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/format_text.h"
#include "saver/ranks/outcome.h"
#include "tfckpt/log.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"
#include "train/exception_guard.h"
#include "train/log_format.h"

namespace tfckpt {
namespace {

// One line for each metric: its value, a space and its escaped name. Checkpoints store this text,
// so its form must not change.
std::string metrics_to_text(const Metrics& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics) {
    text += internal::format_text("%.17g %s\n", value, absl::CEscape(name));
  }
  return text;
}

absl::StatusOr<Metrics> metrics_from_text(const std::string& text) {
  Metrics metrics;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    double value = 0;
    std::string name;
    if (!absl::SimpleAtod(parts.first, &value) || !absl::CUnescape(parts.second, &name)) {
      return absl::DataLossError("the saved state of a ValidationMonitor makes no sense");
    }
    metrics[name] = value;
  }
  return metrics;
}

std::string metrics_for_log(const Metrics& metrics) {
  std::string line;
  for (const auto& [name, value] : metrics) {
    absl::StrAppend(&line, line.empty() ? "" : ", ", name, " = ", internal::float_for_log(value));
  }
  return line;
}

}  // namespace

ValidationMonitor::ValidationMonitor(Evaluate evaluate, ValidationOptions options)
    : evaluate_(std::move(evaluate)),
      options_(std::move(options)),
      timer_(every_steps(options_.every_n_steps)) {}

std::optional<int64_t> ValidationMonitor::best_step() const {
  return best_step_ < 0 ? std::nullopt : std::optional(best_step_);
}

std::optional<double> ValidationMonitor::best_value() const {
  const auto found = best_metrics_.find(options_.early_stopping_metric);
  return found == best_metrics_.end() ? std::nullopt : std::optional(found->second);
}

absl::Status ValidationMonitor::begin(RunContext& run) {
  TFCKPT_RETURN_IF_ERROR(timer_.status());
  if (!evaluate_ || options_.name.empty() || options_.keep_best < 0 ||
      options_.early_stopping_rounds.value_or(0) < 0) {
    return absl::InvalidArgumentError(
        "a ValidationMonitor needs a function and a name, and neither keep_best nor "
        "early_stopping_rounds may be negative");
  }
  best_step_ = evaluated_step_ = -1;
  best_metrics_text_.clear();
  const std::string scope = internal::format_text("%s/%s", kBookkeepingScope, options_.name);
  run.variables()
      .add(scope + "/best_step", best_step_)
      .add(scope + "/best_metrics", best_metrics_text_)
      .add(scope + "/evaluated_step", evaluated_step_)
      .mark_optional(scope);

  retention_arranged_ = options_.keep_best == 0 || run.saver_options() != nullptr;
  if (options_.keep_best > 0 && run.saver_options()) {
    run.saver_options()->keep_best.push_back(
        {options_.name + "/" + options_.early_stopping_metric, options_.keep_best,
         options_.early_stopping_metric_minimize ? Best::kLowest : Best::kHighest});
  }
  return absl::OkStatus();
}

absl::Status ValidationMonitor::after_restore(RunContext& run) {
  if (run.saver() && !retention_arranged_) {
    return absl::FailedPreconditionError(
        "a ValidationMonitor cannot keep its best checkpoint: pass the SaverOptions to "
        "HookList::begin before you open the Saver with them, or set keep_best to 0");
  }
  TFCKPT_ASSIGN_OR_RETURN(best_metrics_, metrics_from_text(best_metrics_text_));
  // Forget the restored state if a warm start took it from another run, or if it lacks the metric.
  if (!run.resumed() || !best_value()) {
    best_step_ = evaluated_step_ = -1;
    best_metrics_.clear();
    best_metrics_text_.clear();
  }
  timer_.update_last_triggered_step(run, run.relative_schedules() ? 0 : run.global_step());
  last_check_.reset();
  early_stopped_ = false;
  stop_if_stale(run);
  return absl::OkStatus();
}

absl::Status ValidationMonitor::post_step(Step& step) {
  RunContext& run = step.run();
  const StopReason reason = run.stop_reason();
  if (!step.advanced() || reason >= StopReason::kRejected || !(run.is_chief() || run.group())) {
    return absl::OkStatus();
  }
  if (reason != StopReason::kLastStep && !timer_.should_trigger_for_step(run, step.number())) {
    return absl::OkStatus();
  }
  timer_.update_last_triggered_step(run, step.number());
  TFCKPT_ASSIGN_OR_RETURN(const bool skip, too_soon(run));
  if (skip) return absl::OkStatus();
  last_check_ = run.now();
  TFCKPT_ASSIGN_OR_RETURN(const Metrics metrics, evaluate(run));
  publish(run, metrics);
  return judge(run, metrics);
}

absl::StatusOr<bool> ValidationMonitor::too_soon(RunContext& run) const {
  if (options_.check_interval_secs <= 0 || !last_check_) return false;
  int64_t soon = run.is_chief() && run.now() - *last_check_ <= options_.check_interval_secs;
  if (run.group()) TFCKPT_RETURN_IF_ERROR(run.group()->all_max({&soon, 1}));
  return soon != 0;
}

absl::StatusOr<Metrics> ValidationMonitor::evaluate(RunContext& run) const {
  if (!run.group()) return evaluate_();
  internal::ExceptionGuard guard;
  std::string text;
  const absl::Status status = guard.call([&] {
    if (!run.is_chief() && !options_.evaluate_on_all_ranks) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(const Metrics metrics, evaluate_());
    text = metrics_to_text(metrics);
    return absl::OkStatus();
  });
  const absl::StatusOr<std::string> shared = run.group()->broadcast(
      internal::pack_outcome(status.ok() ? internal::Outcome(text) : status));
  TFCKPT_RETURN_IF_ERROR(guard.release(status));
  TFCKPT_RETURN_IF_ERROR(shared.status());
  TFCKPT_ASSIGN_OR_RETURN(text, internal::unpack_outcome(*shared));
  return metrics_from_text(text);
}

void ValidationMonitor::publish(RunContext& run, const Metrics& metrics) const {
  Summary summary;
  for (const auto& [name, value] : metrics) {
    const std::string tag = absl::StrCat(options_.name, "/", name);
    run.record_metric(tag, value);
    summary.scalar(tag, value);
  }
  if (!run.is_chief()) return;
  log_message(LogLevel::kInfo, internal::format_text("%s at step %d: %s", options_.name,
                                                     run.global_step(), metrics_for_log(metrics)));
  if (SummaryWriter* writer = run.summary_writer()) {
    run.note_summary_status(writer->write(summary, run.global_step()));
  }
}

absl::Status ValidationMonitor::judge(RunContext& run, const Metrics& metrics) {
  const auto found = metrics.find(options_.early_stopping_metric);
  if (found == metrics.end()) {
    if (!options_.early_stopping_rounds && options_.keep_best == 0) return absl::OkStatus();
    return absl::InvalidArgumentError(internal::format_text(
        "Metric %s missing from outputs {%s}. Set ValidationOptions::early_stopping_metric",
        options_.early_stopping_metric, metrics_for_log(metrics)));
  }
  const double value = found->second;
  const std::optional<double> best = best_value();
  evaluated_step_ = run.global_step();
  if (!best ? !std::isnan(value)
            : (options_.early_stopping_metric_minimize ? value < *best : value > *best)) {
    best_step_ = evaluated_step_;
    best_metrics_ = metrics;
    best_metrics_text_ = metrics_to_text(metrics);
    if (options_.keep_best > 0) run.request_save();
  }
  stop_if_stale(run);
  return absl::OkStatus();
}

void ValidationMonitor::stop_if_stale(RunContext& run) {
  if (!options_.early_stopping_rounds || best_step_ < 0 || evaluated_step_ < best_step_ ||
      evaluated_step_ - best_step_ < *options_.early_stopping_rounds) {
    return;
  }
  early_stopped_ = true;
  run.request_stop(internal::format_text("early stopping; the best %s %s was %s, at step %d",
                                         options_.name, options_.early_stopping_metric,
                                         internal::float_for_log(*best_value()), best_step_));
}

}  // namespace tfckpt
