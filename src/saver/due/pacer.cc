#include "saver/due/pacer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr double kLapSecs = 0.1;
// Bounds how late a group notices a signal if its steps suddenly become slow.
constexpr int64_t kMostCallsInLap = 256;
// A few quick steps say little about the next ones.
constexpr int64_t kFastestLapGrowth = 4;

// What the ranks exchange at a look. Each comes out as the largest over the ranks.
enum LookField : size_t {
  kLookNanosUntilDue,
  kLookNanosPerCall,
  kLookWriting,
  kLookFailed,
  kLookSignal,
  // With its complement, a number tells its smallest too.
  kLookStep,
  kLookStepComplement,
  kLookEverySteps,
  kLookEveryStepsComplement,
  kLookFieldCount,
};

int64_t nanos_within_lap(double secs) {
  return static_cast<int64_t>(std::ceil(1e9 * std::clamp(secs, 0.0, kLapSecs)));
}

// 0 if a user's clock has gone back or gives nonsense.
double secs_between(double start, double end) {
  return end > start && std::isfinite(end - start) ? end - start : 0;
}

}  // namespace

Pacer::Stall::Stall(Pacer& pacer) : pacer_(pacer) {
  if (pacer_.lap_start_) start_ = pacer_.now();
}

// The steps since the last look join the save's first lap, and so does what a hook did for it.
Pacer::Stall::Stall(Pacer& pacer, int64_t step) : Stall(pacer) {
  pacer_.went_on_from(step);
  if (!pacer_.lap_start_) return;
  pacer_.rule_.begin_save();
  pacer_.lap_in_flight_ = true;
}

Pacer::Stall::~Stall() {
  if (!pacer_.lap_start_) return;
  const double secs = secs_between(start_, pacer_.now());
  pacer_.rule_.add_stall(secs);
  *pacer_.lap_start_ += secs;
  pacer_.processor_secs_at_lap_start_ = counted_processor_secs();
}

Pacer::Pacer(const SaveSchedule& schedule, std::function<double()> clock)
    : rule_(schedule), clock_(std::move(clock)) {}

double Pacer::now() const { return steady_secs(clock_); }

bool Pacer::is_time_to_look(bool alone) const {
  if (!lap_start_) return true;
  if (!alone) return lap_calls_ >= planned_calls_;
  const double secs = now() - *lap_start_;
  return !(secs >= 0 && secs < planned_secs_) || signals_.received() != 0;
}

Lap Pacer::end_lap() {
  const double end = now();
  const double processor_secs = counted_processor_secs();
  Lap lap;
  if (lap_start_) {
    lap = {secs_between(*lap_start_, end), lap_calls_, lap_in_flight_,
           processor_secs - processor_secs_at_lap_start_};
  }
  lap_start_ = end;
  lap_calls_ = 0;
  processor_secs_at_lap_start_ = processor_secs;
  return lap;
}

absl::StatusOr<Pacer::Verdict> Pacer::after_step(int64_t step, Ranks& ranks,
                                                 absl::FunctionRef<Activity()> activity) {
  const int64_t previous = last_step_.value_or(std::max<int64_t>(step, 0) - 1);
  const bool at_multiple = rule_.reaches_multiple(previous, step);
  last_step_ = step;
  ++lap_calls_;
  if (!at_multiple && !is_time_to_look(ranks.alone())) return Verdict();

  const Activity mine = activity();
  const Lap lap = end_lap();
  rule_.add_lap(lap);
  if (at_multiple) rule_.note_multiple();
  lap_in_flight_ = mine.in_flight != InFlight::kNothing;

  std::array<int64_t, kLookFieldCount> all{};
  all[kLookNanosUntilDue] = nanos_within_lap(rule_.secs_until_due(at_multiple, mine.in_flight));
  all[kLookNanosPerCall] =
      nanos_within_lap(lap.steps > 0 ? lap.secs / static_cast<double>(lap.steps) : kLapSecs);
  all[kLookWriting] = mine.in_flight == InFlight::kSave;
  all[kLookFailed] = mine.failed;
  all[kLookSignal] = signals_.received();
  all[kLookStep] = step;
  all[kLookStepComplement] = ~step;
  all[kLookEverySteps] = rule_.schedule().every_steps;
  all[kLookEveryStepsComplement] = ~rule_.schedule().every_steps;
  TFCKPT_RETURN_IF_ERROR(ranks.all_max(absl::MakeSpan(all)));
  // Ranks that differ in these would reach multiples at different calls, and wait for ever.
  for (const auto& [field, name] :
       {std::pair(kLookEverySteps, "SaverOptions::schedule.every_steps"),
        std::pair(kLookStep, "the step that they pass to save_if_due")}) {
    if (all[field] == ~all[field + 1]) continue;
    lap_start_.reset();  // So that every call is a look, and no rank makes one alone.
    return absl::InvalidArgumentError(cat("the ranks must agree on ", name, ", but it ranges from ",
                                          ~all[field + 1], " to ", all[field]));
  }

  planned_secs_ = 1e-9 * static_cast<double>(all[kLookNanosUntilDue]);
  planned_calls_ =
      std::clamp<int64_t>(all[kLookNanosUntilDue] / std::max<int64_t>(all[kLookNanosPerCall], 1), 1,
                          std::min(kMostCallsInLap, 1 + kFastestLapGrowth * lap.steps));
  const bool idle = all[kLookWriting] == 0;
  const bool scheduled = all[kLookNanosUntilDue] == 0;
  // Only once, or a full disk would cost a stall at every look.
  const bool retry = idle && all[kLookFailed] != 0 && !retried_;
  const bool due = (scheduled || retry) && step != previous;
  if (due) retried_ = !scheduled;
  return Verdict{due, idle, static_cast<int>(all[kLookSignal])};
}

}  // namespace tfckpt::internal
