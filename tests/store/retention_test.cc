#include "store/retention.h"

#include <cmath>
#include <set>

#include "support/testing.h"

namespace tfckpt::internal {
namespace {

// Feeds retain() one save after another.
struct RetentionRun {
  void save(int64_t step, std::map<std::string, double> metrics = {}) {
    CheckpointRecord record;
    record.name = "m-" + std::to_string(step);
    record.step = step;
    record.timestamp = 1500.0 * static_cast<double>(step);
    record.metrics = std::move(metrics);
    record.listed = true;
    state.records.push_back(record);
    state = retain(policy, "m", state.records, state.last_preserved);
  }

  std::string kept() const {
    std::string text;
    for (const CheckpointRecord& record : state.records) {
      text += record.listed ? record.name + " " : "(" + record.name + ") ";
    }
    return text;
  }

  RetentionPolicy policy;
  Retained state{{}, {}, -1};
};

TEST(RetentionTest, SparesByTheHourAsCheckpointManagerDoes) {
  RetentionRun run{{2, 1, 0, {}}};
  for (int step = 1; step <= 10; ++step) run.save(step);
  EXPECT_EQ(run.kept(), "(m-3) (m-6) m-9 m-10 ");
}

TEST(RetentionTest, AShorterListTakesEffectAtOnce) {
  RetentionRun run{{0, 0, 0, {}}};
  for (int step = 1; step <= 4; ++step) run.save(step);
  EXPECT_EQ(run.kept(), "m-1 m-2 m-3 m-4 ");
  run.policy.max_to_keep = 1;
  run.save(5);
  EXPECT_EQ(run.kept(), "m-5 ");
  EXPECT_EQ(run.state.to_delete.size(), 4U);
}

TEST(RetentionTest, NanIsNeverBestAndTheEarlierOfEqualsIs) {
  RetentionRun run{{1, 0, 0, {{"loss", 2, Best::kLowest}}}};
  int step = 0;
  for (const double loss : {std::nan(""), 3.0, 1.0, 3.0, std::nan(""), 9.0}) {
    run.save(++step, {{"loss", loss}});
  }
  EXPECT_EQ(run.kept(), "(m-2) (m-3) m-6 ");
}

TEST(RetentionTest, WhatARuleKeptOutlastsTheRule) {
  RetentionRun run{{2, 0, 3, {{"accuracy", 1, Best::kHighest}}}};
  run.save(1, {{"accuracy", 0.9}});
  run.save(2, {{"accuracy", 0.1}});
  run.save(3);
  run.policy = {1, 0, 0, {{"accuracy", 1, Best::kLowest}}};
  run.save(4, {{"accuracy", 0.0}});
  run.save(6);
  run.save(7);
  EXPECT_EQ(run.kept(), "(m-1) (m-3) (m-4) m-7 ");
}

TEST(RetentionTest, OtherPrefixesAndAbandonedCheckpointsTakeNoSlotAndStay) {
  RetentionRun run{{2, 0, 0, {}}};
  run.save(1);
  run.state.records.resize(3);
  run.state.records[1].name = "m-1-5";
  run.state.records[1].listed = true;
  run.state.records[2].name = "m-9";
  run.state.records[2].abandoned = true;
  run.save(2);
  EXPECT_EQ(run.kept(), "m-1 m-1-5 (m-9) m-2 ");
}

}  // namespace
}  // namespace tfckpt::internal
