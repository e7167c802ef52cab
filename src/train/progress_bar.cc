#include <algorithm>
#include <cmath>
#include <cstddef>
#include <ostream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "tfckpt/log.h"
#include "tfckpt/logging_hooks.h"
#include "train/log_format.h"

namespace tfckpt {
namespace {

constexpr size_t kProgressCells = 20;
// How much of the rate that is shown comes from the latest interval.
constexpr double kProgressRateWeight = 0.3;

// "0:45", "2:03:10".
std::string progress_time(double secs) {
  const auto whole = static_cast<int64_t>(std::lround(std::clamp(secs, 0.0, 1e9)));
  if (whole < 3600) return internal::format_text("%d:%02d", whole / 60, whole % 60);
  return internal::format_text("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string progress_cells(int64_t step, int64_t last) {
  const double share = step >= last ? 1 : static_cast<double>(step) / static_cast<double>(last);
  std::string cells(static_cast<size_t>(std::max(share, 0.0) * kProgressCells), '=');
  cells += '>';
  cells.resize(kProgressCells, ' ');
  return cells;
}

}  // namespace

ProgressBarHook::ProgressBarHook(ProgressBarOptions options)
    : options_(std::move(options)), timer_(options_.interval) {}

absl::Status ProgressBarHook::after_restore(RunContext& run) {
  timer_.update_last_triggered_step(run, run.global_step());
  rate_.reset();
  saved_step_.reset();
  return timer_.status();
}

absl::Status ProgressBarHook::step_begin(Step& step) {
  due_ = timer_.should_trigger_for_step(step.run(), step.number());
  if (due_) {
    for (const std::string& name : options_.scalars) step.request(name);
  }
  return absl::OkStatus();
}

absl::Status ProgressBarHook::step_end(Step& step) {
  // end() draws the last line, which shows the last save.
  if (due_ && step.run().stop_reason() == StopReason::kNone) draw(step.run());
  return absl::OkStatus();
}

absl::Status ProgressBarHook::after_save(RunContext& run, const SaveReport& save) {
  saved_step_ = save.step;
  saved_time_ = run.now();
  return absl::OkStatus();
}

absl::Status ProgressBarHook::end(RunContext& run) {
  if (!timer_.last_triggered_step()) return absl::OkStatus();
  draw(run);
  timer_.reset();
  if (options_.terminal) *options_.terminal << '\n' << std::flush;
  return absl::OkStatus();
}

void ProgressBarHook::draw(RunContext& run) {
  const int64_t step = run.global_step();
  const auto elapsed = timer_.update_last_triggered_step(run, step);
  if (elapsed && elapsed->secs > 0 && elapsed->steps > 0) {
    const double latest = static_cast<double>(elapsed->steps) / elapsed->secs;
    rate_ = rate_ ? *rate_ + kProgressRateWeight * (latest - *rate_) : latest;
  }
  const std::optional<int64_t> last = run.last_step();
  std::string line =
      last ? internal::format_text("[%s] %d/%d", progress_cells(step, *last), step, *last)
           : absl::StrCat("step ", step);
  if (rate_) line += internal::format_text(", %.*f steps/s", *rate_ < 1 ? 3 : 1, *rate_);
  if (rate_ && last && step < *last) {
    absl::StrAppend(&line, ", ", progress_time(static_cast<double>(*last - step) / *rate_),
                    " left");
  }
  if (saved_step_) {
    line += internal::format_text(", saved %d (%s ago)", *saved_step_,
                                  progress_time(run.now() - saved_time_));
  }
  for (const std::string& name : options_.scalars) {
    if (const std::optional<double> value = run.step().find_scalar(name)) {
      absl::StrAppend(&line, ", ", name, " = ", internal::float_for_log(*value));
    }
  }
  if (options_.terminal) {
    *options_.terminal << '\r' << line << "\x1b[K" << std::flush;
  } else {
    log_message(LogLevel::kInfo, line);
  }
}

}  // namespace tfckpt
