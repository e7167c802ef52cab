// The rule of save_if_due, against a simulated loop whose true losses are known.

#include "saver/due/save_rule.h"

#include <algorithm>
#include <limits>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "support/testing.h"

namespace tfckpt::internal {
namespace {

constexpr double kForever = std::numeric_limits<double>::infinity();

struct SimulatedLoop {
  std::string name;
  double step_secs = 0.02;
  // The spread of the steps' times, as a share of them.
  double noise = 0.05;
  double stall = 0.06;
  double write_secs = 0.4;
  double upload_secs = 0;
  // For each second in flight: what the loop loses, and what the background threads use.
  double loss_rate = 0.4;
  double processor_rate = 0.8;
  // A pause that comes by the clock, and one that comes with each save.
  double pause_every_secs = kForever;
  double pause_secs = 0;
  double hiccup_secs = 0;
  // By what factor the steps have slowed down by the end.
  double growth = 1;
  SaveSchedule schedule;

  struct Outcome {
    double overhead = 0;
    std::vector<double> save_times;
  };

  Outcome run(double secs, unsigned seed) const {
    std::mt19937 rng(seed);
    SaveRule rule(schedule);
    Outcome outcome;
    double now = 0, lost = 0, written_at = 0, uploaded_at = 0, hiccup = 0;
    double next_pause = pause_every_secs;
    while (now < secs) {
      Lap lap;
      lap.in_flight = now < uploaded_at;
      for (; lap.secs < 0.1; ++lap.steps) {
        const double draw = static_cast<double>(rng()) / std::mt19937::max() - 0.5;
        const double work = step_secs * (1 + (growth - 1) * now / secs) * (1 + 3.5 * noise * draw);
        const double shared = std::clamp(uploaded_at - now, 0.0, work / (1 - loss_rate));
        const double loss = shared * loss_rate + std::exchange(hiccup, 0);
        double took = work + loss;
        if (now >= next_pause) {
          took += pause_secs;
          next_pause = now + took + pause_every_secs;
        }
        lost += loss;
        now += took;
        lap.secs += took;
        lap.processor_secs += shared * processor_rate;
      }
      rule.add_lap(lap);
      const InFlight in_flight = now < written_at    ? InFlight::kSave
                                 : now < uploaded_at ? InFlight::kUpload
                                                     : InFlight::kNothing;
      if (rule.secs_until_due(false, in_flight) > 0) continue;
      const double held = outcome.save_times.empty() ? 4 * stall : stall;
      outcome.save_times.push_back(now);
      rule.begin_save();
      rule.add_stall(held);
      now += held;
      lost += held;
      written_at = now + write_secs;
      uploaded_at = written_at + upload_secs;
      hiccup = hiccup_secs;
    }
    outcome.overhead = lost / now;
    return outcome;
  }
};

std::vector<SimulatedLoop> simulated_loops() {
  std::vector<SimulatedLoop> loops;
  const auto add = [&](const char* name, const auto& change) {
    loops.emplace_back().name = name;
    change(loops.back());
  };
  using L = SimulatedLoop;
  add("a fast disk", [](L&) {});
  add("idle cores", [](L& l) { l.loss_rate = 0; });
  add("noisy steps", [](L& l) { l.noise = 0.4; });
  add("steps longer than a save", [](L& l) { l.step_secs = 3, l.noise = 0.01; });
  add("long and noisy steps", [](L& l) { l.step_secs = 3, l.noise = 0.3, l.loss_rate = 0.7; });
  add("steps that grow", [](L& l) { l.growth = 30; });
  add("a slow disk", [](L& l) { l.write_secs = 10, l.loss_rate = 0.02, l.processor_rate = 0.04; });
  add("a disk that the input shares",
      [](L& l) { l.write_secs = 5, l.loss_rate = 0.3, l.processor_rate = 0.02; });
  add("a mirror", [](L& l) { l.upload_secs = 8, l.loss_rate = 0.1, l.processor_rate = 0.2; });
  add("rare evaluations", [](L& l) { l.pause_every_secs = 200, l.pause_secs = 30; });
  add("frequent evaluations", [](L& l) {
    l.pause_every_secs = 7, l.pause_secs = 2;
    l.write_secs = 5, l.loss_rate = 0.1, l.processor_rate = 0.2;
  });
  add("input that stalls at each save", [](L& l) { l.hiccup_secs = 1; });
  add("another budget", [](L& l) { l.schedule.max_overhead = 0.05; });
  return loops;
}

TEST(SaveRuleTest, TheTrueOverheadLandsNearTheBudget) {
  for (const SimulatedLoop& loop : simulated_loops()) {
    const double budget = loop.schedule.empty() ? 0.02 : loop.schedule.max_overhead;
    for (const unsigned seed : {1U, 2U, 3U}) {
      const double overhead = loop.run(2000, seed).overhead;
      EXPECT_NEAR(overhead, budget, budget / 4) << loop.name << ", seed " << seed;
    }
  }
}

TEST(SaveRuleTest, KeepsWithinItsBounds) {
  SimulatedLoop loop;
  loop.schedule.min_secs = 100;
  EXPECT_EQ(loop.run(550, 1).save_times.size(), 5U);
  loop.schedule.max_secs = 2;
  EXPECT_NEAR(static_cast<double>(loop.run(100, 1).save_times.size()), 49, 1);
}

TEST(SaveRuleTest, AMirrorThatHangsDoesNotStopLocalSaves) {
  SimulatedLoop loop;
  loop.upload_secs = kForever;
  loop.loss_rate = loop.processor_rate = 0;
  EXPECT_GT(loop.run(300, 1).save_times.size(), 15U);
}

TEST(SaveRuleTest, ASuspensionIsNoCostAndEarnsNoBurstOfSaves) {
  for (const bool in_stall : {false, true}) {
    SaveRule rule({});
    for (int save = 0; save < 3; ++save) {
      rule.begin_save();
      rule.add_stall(in_stall && save == 1 ? 3600 : 0.1);
      rule.add_lap({!in_stall && save == 1 ? 3600 : 0.1, 10, true, 0});
      for (int lap = 0; lap < 8; ++lap) rule.add_lap({0.1, 10, false, 0});
    }
    EXPECT_NEAR(rule.secs_until_due(false, InFlight::kNothing), 0.1 / 0.02 - 1, 1e-6);
  }
}

TEST(SaveRuleTest, ABudgetThinsOutStepsAndSeconds) {
  SaveRule by_steps({/*every_steps=*/10, 0, /*max_overhead=*/0.1});
  SaveRule by_secs({0, /*every_secs=*/4, /*max_overhead=*/0.1});
  for (SaveRule* rule : {&by_steps, &by_secs}) {
    rule->begin_save();
    rule->add_stall(1);
    rule->add_lap({6, 6, false, 0});
  }
  EXPECT_DOUBLE_EQ(by_steps.secs_until_due(true, InFlight::kNothing), 3);
  EXPECT_DOUBLE_EQ(by_secs.secs_until_due(false, InFlight::kNothing), 3);
  by_steps.add_lap({4, 4, false, 0});
  EXPECT_LE(by_steps.secs_until_due(true, InFlight::kNothing), 0);
  EXPECT_EQ(by_steps.secs_until_due(false, InFlight::kNothing), kForever);
}

}  // namespace
}  // namespace tfckpt::internal
