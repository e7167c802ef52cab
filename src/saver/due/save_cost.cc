#include "saver/due/save_cost.h"

#include <algorithm>
#include <cmath>

namespace tfckpt::internal {
namespace {

// A lap has a pause in it if it takes this many times the usual.
constexpr double kPauseFactor = 4;
// Fewer quiet laps than this say too little about the noise to be compared with.
constexpr double kFewestQuietLaps = 3;
// These two are in standard errors.
constexpr double kSlowdownMargin = 1.5;
constexpr double kPauseMargin = 3;

}  // namespace

SaveCost::Stretch SaveCost::Stretch::operator+(const Stretch& other) const {
  return {laps + other.laps, steps + other.steps, secs + other.secs,
          squared_secs_per_step + other.squared_secs_per_step, paused_secs + other.paused_secs};
}

void SaveCost::add_lap(const Lap& lap) {
  last().processor_secs += lap.processor_secs;
  if (lap.steps == 0) return;
  const auto steps = static_cast<double>(lap.steps);
  const double step_secs = lap.secs / steps;
  if (usual_step_secs_ == 0) usual_step_secs_ = step_secs;
  const double longest = kPauseFactor * usual_step_secs_;

  Stretch& stretch = lap.in_flight ? last().during : last().after;
  if (step_secs > longest) {
    stretch.paused_secs += lap.secs - steps * usual_step_secs_;
  } else {
    stretch = stretch + Stretch{1, steps, lap.secs, lap.secs * step_secs, 0};
  }
  if (!lap.in_flight) usual_step_secs_ += (std::min(step_secs, longest) - usual_step_secs_) / 4;
}

void SaveCost::begin_save() {
  const Stretch before = last().after;
  ++begun_;
  last() = Save();
  last().before = before;
}

void SaveCost::add_stall(double secs) { last().stall += secs; }

double SaveCost::secs() const {
  return begun_ == 0 ? 0 : mean_stall() + mean_slowdown() + mean_pause();
}

size_t SaveCost::known_saves() const { return std::min(begun_, saves_.size()); }

double SaveCost::mean_stall() const {
  double sum = 0;
  double longest = 0;
  double second = 0;
  for (size_t i = 0; i < known_saves(); ++i) {
    sum += saves_[i].stall;
    second = std::max(second, std::min(longest, saves_[i].stall));
    longest = std::max(longest, saves_[i].stall);
  }
  return begun_ == 1 ? sum : (sum - longest + second) / static_cast<double>(known_saves());
}

double SaveCost::mean_slowdown() const {
  double measured = 0;
  double variance = 0;
  double processor_secs = 0;
  for (size_t i = 0; i < known_saves(); ++i) {
    const Save& save = saves_[i];
    const Stretch quiet = save.before + save.after;
    processor_secs += save.processor_secs;
    if (quiet.laps < kFewestQuietLaps) {
      measured += save.processor_secs;
      continue;
    }
    const double step_secs = quiet.secs / quiet.steps;
    const double step_variance =
        std::max(0.0, quiet.squared_secs_per_step - quiet.secs * step_secs) / (quiet.laps - 1);
    measured += save.during.secs - save.during.steps * step_secs;
    variance += step_variance * save.during.steps * (1 + save.during.steps / quiet.steps);
  }
  const double margin = kSlowdownMargin * std::sqrt(variance);
  const double total = std::clamp(processor_secs, measured - margin, measured + margin);
  return std::max(0.0, total) / static_cast<double>(known_saves());
}

double SaveCost::mean_pause() const {
  if (begun_ < 2) return 0;
  double sum = 0;
  double squares = 0;
  for (size_t i = 0; i < known_saves(); ++i) {
    const Save& save = saves_[i];
    const Stretch quiet = save.before + save.after;
    const double expected = quiet.paused_secs * save.during.steps / std::max(quiet.steps, 1.0);
    const double surplus = save.during.paused_secs - expected;
    sum += surplus;
    squares += surplus * surplus;
  }
  const auto count = static_cast<double>(known_saves());
  const double mean = sum / count;
  const double error = std::sqrt(std::max(0.0, squares - sum * mean) / (count - 1) / count);
  return mean > kPauseMargin * error ? mean : 0;
}

}  // namespace tfckpt::internal
