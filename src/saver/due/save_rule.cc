#include "saver/due/save_rule.h"

#include <algorithm>
#include <limits>

namespace tfckpt::internal {
namespace {

// The `max_overhead` of an empty schedule.
constexpr double kDefaultOverhead = 0.02;

constexpr double kNotYet = std::numeric_limits<double>::infinity();
// A save waits for the upload of the one before, so that its cost is known. But a slow mirror must
// not stop local saves, so they go on at a pace that is this many times slower.
constexpr double kSlowerBesideUpload = 4;
// The quiet time after a save is at least this share of its time in flight. Without any there
// would be nothing to compare with.
constexpr double kQuietShare = 0.25;

}  // namespace

std::string schedule_fault(const SaveSchedule& schedule) {
  if (schedule.every_steps < 0) return "schedule.every_steps is negative";
  if (!(schedule.every_secs >= 0)) return "schedule.every_secs must be 0 or more";
  if (!(schedule.max_overhead >= 0 && schedule.max_overhead < 1)) {
    return "schedule.max_overhead must be a share of the time below 1, such as 0.02 for 2%";
  }
  if (!(schedule.min_secs >= 0)) return "schedule.min_secs must be 0 or more";
  if (!(schedule.max_secs > 0)) return "schedule.max_secs must be above 0; infinity is no bound";
  return "";
}

SaveRule::SaveRule(const SaveSchedule& schedule) : schedule_(schedule) {
  if (schedule_.empty()) schedule_.max_overhead = kDefaultOverhead;
}

void SaveRule::add_lap(const Lap& lap) {
  cost_.add_lap(lap);
  since_save_.secs += lap.secs;
  if (!lap.in_flight) return;
  since_save_.secs_in_flight += lap.secs;
  since_save_.steps_in_flight += lap.steps;
}

void SaveRule::begin_save() {
  cost_.begin_save();
  since_save_ = {};
}

void SaveRule::add_stall(double secs) {
  cost_.add_stall(secs);
  since_save_.secs += secs;
}

bool SaveRule::reaches_multiple(int64_t from, int64_t to) const {
  const int64_t n = schedule_.every_steps;
  return n > 0 && to != from && (to % n == 0 || to / n > from / n);
}

double SaveRule::secs_until_due(bool at_multiple, InFlight in_flight) const {
  const bool has_budget = schedule_.max_overhead > 0;
  if (at_multiple && !has_budget) return 0;
  if (in_flight == InFlight::kSave) return kNotYet;

  double wanted_in = 0;
  if (!at_multiple && (schedule_.every_secs > 0 || schedule_.every_steps > 0)) {
    double period = kNotYet;
    if (schedule_.every_secs > 0) period = schedule_.every_secs;
    if (has_budget && since_save_.has_multiple) period = std::min(period, schedule_.max_secs);
    wanted_in = period - since_save_.secs;
  }
  return has_budget ? std::max(wanted_in, secs_until_paid_for(in_flight)) : wanted_in;
}

double SaveRule::secs_until_paid_for(InFlight in_flight) const {
  double period = std::max(cost_.secs() / schedule_.max_overhead, schedule_.min_secs);
  if (in_flight == InFlight::kUpload) {
    period *= kSlowerBesideUpload;
  } else if (since_save_.steps_in_flight > 1) {
    period = std::max(period, (1 + kQuietShare) * since_save_.secs_in_flight);
  }
  return std::min(period, schedule_.max_secs) - since_save_.secs;
}

}  // namespace tfckpt::internal
