// The multi-rank save and restore, with threads for ranks. tests/mpi has the real thing.

#include <stdexcept>
#include <thread>

#include "saver/toy_run.h"
#include "support/thread_group.h"

namespace tfckpt::test {
namespace {

using Group = std::shared_ptr<ProcessGroup>;

// One rank's part of a table in which each element tells its position and the step.
struct ShardedModel {
  ShardedModel(const Group& group, size_t axis)
      : rank(group->rank()),
        box(Box::part(shape, axis, rank, group->size())),
        table(static_cast<size_t>(box.shape.num_elements())) {
    variables.add_slice("table", table, shape, box);
    options.group = group;
  }

  std::vector<float> at_step(int64_t step) const {
    std::vector<float> values;
    for (int64_t i = 0; i < box.shape[0]; ++i) {
      for (int64_t j = 0; j < box.shape[1]; ++j) {
        values.push_back(
            static_cast<float>(step * 100 + (box.start[0] + i) * 10 + box.start[1] + j));
      }
    }
    return values;
  }
  Saver open(const TempDir& dir) const {
    return Saver::open(variables, dir / "m", options).value();
  }

  const Shape shape = {7, 3};
  const int rank;
  const Box box;
  std::vector<float> table;
  Variables variables;
  SaverOptions options;
};

void save_steps(const TempDir& dir, int ranks, size_t axis, int64_t last) {
  run_ranks(ranks, [&](const Group& group) {
    ShardedModel model(group, axis);
    Saver saver = model.open(dir);
    for (int64_t step = 1; step <= last; ++step) {
      model.table = model.at_step(step);
      EXPECT_OK(saver.save(step));
    }
  });
}

void flip_first_byte(const std::string& path) {
  std::string bytes = file_contents(path);
  bytes.front() ^= 1;
  set_file_contents(path, bytes);
}

TEST(RanksTest, RestoresOnAnyNumberOfRanksAndAlongAnyAxis) {
  // Four ranks on three columns leave one with nothing.
  for (const auto& [savers, save_axis] : {std::pair(3, 0U), {4, 1U}, {1, 0U}}) {
    const TempDir dir;
    save_steps(dir, savers, save_axis, 1);
    for (const auto& cut : {std::pair(1, 0U), {2, 1U}, {5, 0U}, {4, 1U}}) {
      run_ranks(cut.first, [&](const Group& group) {
        ShardedModel model(group, cut.second);
        EXPECT_EQ(model.open(dir).restore_latest()->step, 1);
        EXPECT_EQ(model.table, model.at_step(1));
      });
    }
  }
}

TEST(RanksTest, ReplicasAreStoredOnceAndSpreadAndStagesNeedNotShareNames) {
  const TempDir dir;
  run_ranks(3, [&](const Group& group) {
    std::vector<std::vector<float>> layers(6, std::vector<float>(1000, 1));
    int stage = group->rank();
    Variables variables;
    for (size_t i = 0; i < layers.size(); ++i)
      variables.add("layer" + std::to_string(i), layers[i]);
    variables.add("stage" + std::to_string(stage), stage).mark_frozen("layer*");
    SaverOptions options;
    options.group = group;
    options.check_replicas = true;
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, dir / "m", options));
    ASSERT_OK(saver.save(1));
    EXPECT_EQ(saver.last_save()->stats.bytes, 6 * 4000 + 3 * 4 + 8U);
    ASSERT_OK(saver.save(2));
    EXPECT_EQ(saver.last_save()->stats.bytes_written, 3 * 4 + 8U);
    stage = -1;
    EXPECT_TRUE(saver.restore_latest()->unused.empty());
    EXPECT_EQ(stage, group->rank());
  });
  for (const char* shard : {"0", "2", "4"}) {
    EXPECT_EQ(file_contents(dir / "m-1.data-0000" + shard + "-of-00006").size(), 8000U);
  }
}

TEST(RanksTest, PerRankStateGoesToTheSameNumberAndNewRanksKeepTheirs) {
  const TempDir dir;
  for (const int ranks : {3, 2, 4}) {
    run_ranks(ranks, [&](const Group& group) {
      ShardedModel model(group, 0);
      int cursor = -1;
      std::vector<int> seen;
      model.variables.add_state("own/cursor", cursor).add_resizable("own/seen", seen);
      model.variables.mark_per_rank("own");
      Saver saver = model.open(dir);
      ASSERT_OK_AND_ASSIGN(RestoreReport report, saver.restore_latest());
      const bool had_value = ranks != 3 && model.rank < 2;
      EXPECT_EQ(cursor, had_value ? 10 * model.rank : -1);
      EXPECT_EQ(seen.size(), had_value ? static_cast<size_t>(model.rank) : 0);
      if (ranks == 4) {
        EXPECT_EQ(report.notes["own/cursor"], "saved by 2 ranks, restored on 4");
        EXPECT_EQ(report.missing.size(), had_value ? 0U : 2U);
      }
      cursor = 10 * model.rank;
      seen.resize(static_cast<size_t>(model.rank));
      EXPECT_OK(saver.save(report.step + 1));
    });
  }
}

TEST(RanksTest, DisagreementIsRefusedBeforeAnythingIsWritten) {
  struct Case {
    // Binds "x" on one of three ranks, and gives the step.
    std::function<int(Variables&, std::vector<float>&, int rank)> bind;
    std::vector<std::string> message;
  };
  static std::string words[] = {"a", "a", "b"};
  static double wide[2];
  const std::vector<Case> cases = {
      {[](auto&, auto&, int rank) { return 1 + rank / 2; }, {"step", "\"m-1\"", "rank 2"}},
      {[](auto& v, auto& x, int rank) { return v.add("x", x.data(), {rank == 1 ? 1 : 2}), 1; },
       {"\"x\"", "[2] on rank 0", "[1] on rank 1"}},
      {[](auto& v, auto& x, int rank) { return rank == 2 ? v.add("x", wide) : v.add("x", x), 1; },
       {"float64 [2] on rank 2"}},
      {[](auto& v, auto& x, int rank) {
         return v.add_slice("x", x, {5}, {{rank}, {2}}), 1;
       },
       {"\"x\"", "overlap", "rank 1 has [1:3]"}},
      {[](auto& v, auto& x, int rank) {
         return v.add_slice("x", x, {7}, {{2 * rank}, {2}}), 1;
       },
       {"\"x\"", "rank 2 has [4:6]"}},
      {[](auto& v, auto& x, int) {
         return v.add_slice("x", x, {2}, {{0}, {2}}), 1;
       },
       {"overlap", "check_replicas"}},
      {[](auto& v, auto&, int rank) { return v.add("x", words[rank]), 1; },
       {"ranks 0 and 2", "mark_per_rank"}},
  };
  for (const Case& each : cases) {
    const TempDir dir;
    run_ranks(3, [&](const Group& group) {
      std::vector<float> x(2);
      Variables variables;
      const int step = each.bind(variables, x, group->rank());
      SaverOptions options;
      options.group = group;
      EXPECT_TRUE(is_error(Saver::open(variables, dir / "m", options)->save(step).status(),
                           absl::StatusCode::kInvalidArgument, each.message));
    });
    EXPECT_TRUE(visible_files(dir.path()).empty());
  }
}

TEST(RanksTest, CheckedReplicasMayShareASliceButNotDiffer) {
  const TempDir dir;
  run_ranks(4, [&](const Group& group) {
    std::vector<int> half = {group->rank() % 2};
    SaverOptions options;
    options.group = group;
    options.check_replicas = true;
    ASSERT_OK_AND_ASSIGN(
        Saver saver,
        Saver::open(Variables().add_slice("x", half, {2}, {{half[0]}, {1}}), dir / "m", options));
    EXPECT_OK(saver.save(1));
    if (group->rank() == 3) half[0] = 9;
    EXPECT_ERROR(saver.save(2), kInvalidArgument, "\"x\" differs between ranks 1 and 3");
  });
  EXPECT_EQ(*load_variable(dir.path(), "x")->to_vector<int>(), (std::vector<int>{0, 1}));
}

TEST(RanksTest, AllFallBackWhenOneFindsDamage) {
  const TempDir dir;
  save_steps(dir, 3, 0, 2);
  flip_first_byte(dir / "m-2.data-00002-of-00003");
  const LogCapture log;
  run_ranks(3, [&](const Group& group) {
    ShardedModel model(group, 0);
    // Only the last rank touches the damaged slice.
    EXPECT_EQ(Restorer(model.variables).restore(dir / "m-2").ok(), model.rank != 2);
    Saver saver = model.open(dir);
    ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
    EXPECT_EQ(model.table, model.at_step(1));
    ASSERT_EQ(report.skipped.size(), 1U);
    EXPECT_ERROR(report.skipped[0].status, kDataLoss, "rank 2", "\"table\"");
    EXPECT_OK(saver.save(2));
    EXPECT_OK(saver.pin(dir / "m-1"));
    EXPECT_EQ(saver.rewind_to(dir / "m-1")->step, 1);
  });
}

TEST(RanksTest, ARankThatTheFallbackLacksKeepsNoBytesOfTheDamagedCheckpoint) {
  const TempDir dir;
  const LogCapture log;
  for (const int step : {1, 2, 3}) {
    if (step == 3) flip_first_byte(dir / "m-2.data-00001-of-00002");
    run_ranks(std::min(step, 2), [&](const Group& group) {
      int own = step;
      SaverOptions options;
      options.group = group;
      ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("a", own).mark_per_rank("a"),
                                                    dir / "m", options));
      if (step < 3) {
        EXPECT_OK(saver.save(step));
        return;
      }
      EXPECT_EQ(saver.restore_latest()->step, 1);
      EXPECT_EQ(own, group->rank() == 0 ? 1 : 3);
    });
  }
}

TEST(RanksTest, APartialRestoreReadsOnlyTheSlicesThatItsBoxTouches) {
  const TempDir dir;
  save_steps(dir, 3, 0, 2);
  flip_first_byte(dir / "m-2.data-00002-of-00003");
  ShardedModel model(make_thread_group(3)[0], 0);
  model.options.group = nullptr;
  RestoreOptions partial;
  partial.allow_missing = true;
  EXPECT_EQ(model.open(dir).restore_latest(partial)->step, 2);
  EXPECT_EQ(model.table, model.at_step(2));
}

TEST(RanksTest, ACheckpointThatOneRankCannotSeeIsNotDamaged) {
  const TempDir shared;
  const TempDir behind;
  save_steps(shared, 2, 0, 2);
  save_steps(behind, 2, 0, 1);
  const auto expect_no_fallback = [&](const Group& group) {
    ShardedModel model(group, 0);
    EXPECT_ERROR(model.open(model.rank == 0 ? shared : behind).restore_latest(),
                 kFailedPrecondition, "rank 1", "m-2", "as rank 0 does");
  };
  run_ranks(2, expect_no_fallback);
  // Now it sees the index, but not yet the data.
  set_file_contents(behind / "m-2.index", file_contents(shared / "m-2.index"));
  run_ranks(2, expect_no_fallback);
}

TEST(RanksTest, SaysSoWhenAnExceptionCostsTheSaveInFlight) {
  const TempDir dir;
  const LogCapture log;
  ThreadGroupOptions threads;
  threads.allows_background_calls = false;
  const auto train = [&](const Group& group) {
    const ShardedModel model(group, 0);
    Saver saver = model.open(dir);
    EXPECT_OK(saver.save_async(1));
    throw std::runtime_error("mine");
  };
  run_ranks(
      2, [&](const Group& group) { EXPECT_THROW(train(group), std::runtime_error); }, threads);
  EXPECT_THAT(log.text(), ::testing::HasSubstr("is lost"));
}

TEST(RanksTest, AnExceptionOnOneRankIsAnErrorOnTheOthers) {
  const TempDir dir;
  run_ranks(2, [&](const Group& group) {
    ShardedModel model(group, 0);
    if (model.rank == 1) {
      model.options.transfer.progress = [](uint64_t, uint64_t) {
        throw std::runtime_error("mine");
      };
    }
    Saver saver = model.open(dir);
    if (model.rank == 1) {
      EXPECT_THROW(saver.save(1).IgnoreError(), std::runtime_error);
    } else {
      EXPECT_ERROR(saver.save(1), kAborted, "rank 1", "exception");
    }
    EXPECT_OK(saver.save_async(1));
    EXPECT_ERROR(saver.wait(), kAborted, "rank 1", "exception");
  });
  EXPECT_TRUE(visible_files(dir.path()).empty());
}

TEST(RanksTest, ABackgroundSaveCommitsByItselfOnlyIfTheGroupAllows) {
  for (const bool allowed : {true, false}) {
    const TempDir dir;
    const LogCapture log;
    ThreadGroupOptions threads;
    threads.allows_background_calls = allowed;
    const auto rank_main = [&](const Group& group) {
      ShardedModel model(group, 0);
      // With no room for its small tensors, this rank cannot overlap.
      if (model.rank == 1) model.options.snapshot_budget_bytes = 0;
      Saver saver = model.open(dir);
      model.table = model.at_step(1);
      EXPECT_OK(saver.save_overlapped(1));
      model.table = model.at_step(2);
      while (saver.saving()) std::this_thread::yield();
      EXPECT_EQ(saver.last_save().has_value(), allowed);

      int64_t barrier = 0;
      EXPECT_OK(group->all_max({&barrier, 1}));
      EXPECT_TRUE(*saver.try_save_async(2));
      model.table = model.at_step(3);
    };
    run_ranks(3, rank_main, threads);
    for (const int step : {1, 2}) {
      ShardedModel whole(make_thread_group(1)[0], 0);
      ASSERT_OK(Restorer(whole.variables).restore(dir / ("m-" + std::to_string(step))));
      EXPECT_EQ(whole.table, whole.at_step(step));
    }
  }
}

TEST(RanksTest, WhatTheChiefRefusesToPrepareFailsOnAllRanksAndHoldsNone) {
  for (const bool allowed : {true, false}) {
    const TempDir dir;
    const LogCapture log;
    ThreadGroupOptions threads;
    threads.allows_background_calls = allowed;
    const auto rank_main = [&](const Group& group) {
      ShardedModel model(group, 0);
      model.options.allow_earlier_step = true;
      if (model.rank == 1) model.options.snapshot_budget_bytes = 0;
      Saver saver = model.open(dir);
      EXPECT_OK(saver.save(1));
      EXPECT_OK(saver.pin("m-1"));
      EXPECT_OK(saver.save(2));

      EXPECT_ERROR(saver.save(1), kFailedPrecondition, "pinned");
      EXPECT_OK(saver.save_async(1));
      EXPECT_ERROR(saver.wait(), kFailedPrecondition, "pinned");
      EXPECT_OK(saver.save_overlapped(1));
      EXPECT_ERROR(saver.wait(), kFailedPrecondition, "pinned");
      EXPECT_OK(saver.save(3));
    };
    run_ranks(3, rank_main, threads);
  }
}

TEST(RanksTest, WritesTheGraphsThatTensorFlowsLoadersWant) {
  const TempDir dir;
  run_ranks(2, [&](const Group& group) {
    ShardedModel model(group, 0);
    int own = model.rank;
    model.variables.add("own", own).mark_per_rank("own");
    model.options.write_object_graph = model.options.write_meta_graph = true;
    Saver saver = model.open(dir);
    model.table = model.at_step(1);
    ASSERT_OK(saver.save(1));
    model.table = model.at_step(own = 9);
    ASSERT_OK(saver.restore_latest());
    EXPECT_EQ(model.table, model.at_step(1));
    EXPECT_EQ(own, model.rank);
  });
  EXPECT_THAT(file_contents(dir / "m-1.meta"), ::testing::HasSubstr("table/.ATTRIBUTES"));
}

}  // namespace
}  // namespace tfckpt::test
