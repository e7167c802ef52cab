// A run in a bucket, as its user meets it.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/simulated_bucket.h"
#include "support/testing.h"
#include "support/thread_group.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

class BucketRunTest : public ::testing::Test {
 protected:
  std::string held() const { return survey(nullptr, run_).value_or("no survey"); }

  LogCapture log_;
  std::shared_ptr<SimulatedBucket> bucket_ = std::make_shared<SimulatedBucket>();
  std::string run_ = bucket_->connect("sim", nullptr, {}) + "/a/run";
};

TEST_F(BucketRunTest, EveryKindOfSaveLeavesTensorFlowsFilesUnderTheirUsualNames) {
  int step = 0;
  for (const SavePath path : {SavePath::kFrozen, SavePath::kAsync, SavePath::kSmallBudget,
                              SavePath::kOverlapped, SavePath::kSync}) {
    Trainer trainer(nullptr, run_ + "/m", path, 66000);
    trainer.options.max_to_keep = 1;
    trainer.options.write_meta_graph = true;
    ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, trainer.start());
    EXPECT_EQ(resumed.step, step);
    ASSERT_OK(trainer.train(step + 1, step + 2));
    step += 2;
  }
  EXPECT_THAT(bucket_->names("a/run/"),
              ::testing::ElementsAre(".tfckpt-checkpoint.ledger", "checkpoint",
                                     "m-10.data-00000-of-00001", "m-10.index", "m-10.meta"));
  EXPECT_EQ(log_.text(), "");
}

TEST_F(BucketRunTest, RetentionPinsMetricsRewindsAndRepairsWork) {
  Trainer trainer(nullptr, run_ + "/m");
  trainer.options.max_to_keep = 2;
  trainer.options.keep_best = {{"loss", 1, Best::kLowest}};
  ASSERT_OK(trainer.start());
  for (int step = 1; step <= 6; ++step) {
    ASSERT_OK(trainer.save(step, 0, {{{"loss", step == 3 ? 0 : 1}}, step == 1}));
  }
  ASSERT_OK(trainer.saver().wait());
  EXPECT_EQ(held(), "[1p=1] [3=0] 5=1 6=1*");
  EXPECT_EQ(best_checkpoint(run_, "loss", Best::kLowest).value_or(""), run_ + "/m-3");
  ASSERT_OK(trainer.saver().unpin("m-1"));
  ASSERT_OK(trainer.saver().rewind_to(run_ + "/m-5"));
  ASSERT_OK(trainer.save(6, 1));
  ASSERT_OK(trainer.save(6, 2));
  trainer.stop();
  EXPECT_EQ(held(), "[3=0] 5=1 6''*");
  EXPECT_THAT(stray_files(bucket_->names("a/run/")), ::testing::IsEmpty());

  bucket_->erase("a/run/checkpoint");
  EXPECT_EQ(repair_checkpoint_state(run_).value_or(""), run_ + "/m-6");
  bucket_->put("a/run/checkpoint", "model_checkpoint_path: \"m-5\"\n");
  ASSERT_OK(trainer.start());
  EXPECT_EQ(trainer.model().version(), "5");
}

// Some stores ignore the condition on a removal, which could then hit a new save of that step.
TEST_F(BucketRunTest, WhatWasLeftBehindIsPrunedOnlyOnceTheRunHasPassedIt) {
  Trainer trainer(nullptr, run_ + "/m");
  ASSERT_OK(trainer.start());
  for (const int step : {1, 2, 5}) ASSERT_OK(trainer.save(step, 0));
  ASSERT_OK(trainer.saver().rewind_to(trainer.prefix(1)));
  ASSERT_OK(trainer.save(3, 0));
  PruneOptions options;
  options.left_behind = true;
  ASSERT_OK_AND_ASSIGN(const PruneReport report, prune_checkpoints(run_, options));
  ASSERT_EQ(report.deleted.size(), 1u);
  EXPECT_EQ(report.deleted[0].step, 2);
  trainer.stop();
  EXPECT_EQ(held(), "1 3* [5]");
}

TEST_F(BucketRunTest, APruneThatLosesARaceDownloadsTheLatestOnlyOnce) {
  // Large enough that opening a checkpoint does not fetch it whole.
  std::vector<float> weights(1 << 20);
  Variables variables;
  variables.add("weights", weights);
  for (const int step : {1, 2, 3})
    ASSERT_OK(Saver::open(variables, run_ + "/m").value().save(step));
  std::atomic<bool> raced{false};
  const std::string visitor = bucket_->connect("visitor", [&](const BucketRequest& request) {
    if (request.kind == "read" && !raced.exchange(true)) {
      EXPECT_OK(pin_checkpoint(run_ + "/m-1"));
    }
    return Delivery::kAnswered;
  });
  PruneOptions options;
  options.max_to_keep = 1;
  const uint64_t before = bucket_->bytes_downloaded();
  ASSERT_OK_AND_ASSIGN(const PruneReport report, prune_checkpoints(visitor + "/a/run", options));
  EXPECT_LT(bucket_->bytes_downloaded() - before, 2 * weights.size() * sizeof(float));
  ASSERT_EQ(report.deleted.size(), 1u);
  EXPECT_EQ(report.deleted[0].step, 2);
}

TEST_F(BucketRunTest, OneStepMayBeSavedOverWithoutEnd) {
  Trainer trainer(nullptr, run_ + "/m");
  ASSERT_OK(trainer.start());
  for (int attempt = 0; attempt < 40; ++attempt) {
    ASSERT_OK(trainer.save(1, attempt));
    ASSERT_OK(trainer.saver().wait());
    ASSERT_LT(bucket_->names("a/run/").size(), 24);
    ASSERT_EQ(stored_version(nullptr, run_).value_or(""), version_name(1, attempt));
  }
}

TEST_F(BucketRunTest, TheOlderJobIsToldWhyItMustStop) {
  Trainer older(nullptr, run_ + "/m");
  Trainer newer(nullptr, run_ + "/m");
  ASSERT_OK(older.start());
  ASSERT_OK(older.save(1));
  ASSERT_OK(newer.start());
  EXPECT_ERROR(older.save(2), kAborted, "another Saver has opened", run_);
  EXPECT_ERROR(older.saver().pin("m-1"), kAborted, "another Saver");
  ASSERT_OK(newer.save(2, 1));
  EXPECT_EQ(held(), "1 2'*");
}

TEST_F(BucketRunTest, AStoreThatIgnoresConditionsNeedsASingleWriter) {
  BucketRules rules;
  rules.heeds_write_conditions = false;
  const auto lax = std::make_shared<SimulatedBucket>(rules);
  EXPECT_ERROR(Trainer(nullptr, lax->connect("lax") + "/m").open(), kFailedPrecondition,
               "conditional writes", "single_writer");
  EXPECT_THAT(lax->names(""), ::testing::IsEmpty());

  internal::ObjectStoreSettings settings;
  settings.single_writer = true;
  Trainer trainer(nullptr, lax->connect("lax", nullptr, settings) + "/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.train(1, 2));
  ASSERT_OK(trainer.start());
  EXPECT_EQ(trainer.model().version(), "2");
}

TEST_F(BucketRunTest, ARunThatIsDownloadedAfterAKillGoesOnLocally) {
  for (const char* last_write : {"a/run/m-3.index", "a/run/checkpoint"}) {
    bucket_ = std::make_shared<SimulatedBucket>();
    std::atomic<int> doom{-1};
    Trainer trainer(nullptr, bucket_->connect("sim", [&](const BucketRequest& request) {
      if (doom == 1) return Delivery::kLost;
      if (doom == 0 && request.kind == "put" && request.key == last_write) doom = 1;
      return Delivery::kAnswered;
    }) + "/a/run/m");
    ASSERT_OK(trainer.start());
    ASSERT_OK(trainer.save(1, 0, {{}, /*pin=*/true}));
    ASSERT_OK(trainer.save(2));
    doom = 0;
    const bool committed = trainer.save(3).ok();
    trainer.stop();

    const TempDir local;
    for (const std::string& name : bucket_->names("a/run/"))
      set_file_contents(local / name, *bucket_->get("a/run/" + name));
    Trainer resumed(nullptr, local / "m");
    resumed.options.max_to_keep = 1;
    ASSERT_OK(resumed.start());
    EXPECT_EQ(resumed.model().version(), committed ? "3" : "2");
    ASSERT_OK(resumed.save(4));
    EXPECT_EQ(survey(nullptr, local.path()).value_or(""), "[1p] 4*");
  }
}

TEST_F(BucketRunTest, PruningHoldsNoSaveUpAndASaveTakesSixRoundTrips) {
  std::mutex mutex;
  std::condition_variable changed;
  bool removals_stall = false;
  std::vector<std::string> requests;
  Trainer trainer(nullptr, bucket_->connect("sim",
                                            [&](const BucketRequest& request) {
                                              std::unique_lock lock(mutex);
                                              if (request.kind == "remove")
                                                changed.wait(lock, [&] { return !removals_stall; });
                                              requests.push_back(request.kind);
                                              return Delivery::kAnswered;
                                            },
                                            {}) +
                               "/a/run/m");
  trainer.options.max_to_keep = 2;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.train(1, 3));
  ASSERT_OK(trainer.saver().wait());
  const auto stall_removals = [&](bool stall) {
    const std::lock_guard lock(mutex);
    removals_stall = stall;
    changed.notify_all();
    return std::exchange(requests, {});
  };
  stall_removals(true);
  // Step 6 gives up step 4, whose own tidying up is still waiting.
  EXPECT_OK(trainer.train(4, 6));
  // Each time a listing and two reads at once, and then five writes.
  const std::vector<std::string> made = stall_removals(false);
  EXPECT_EQ(made.size(), 24);
  EXPECT_EQ(std::count(made.begin(), made.end(), "put"), 15);
  ASSERT_OK(trainer.saver().wait());
  EXPECT_EQ(held(), "5 6*");
  EXPECT_EQ(bucket_->get("a/run/m-4.index"), std::nullopt);
}

// 12 MiB in parts of 5.
class LargeBucketRunTest : public BucketRunTest {
 protected:
  LargeBucketRunTest() {
    std::iota(large_.begin(), large_.end(), 0);
    variables_.add("large", large_).add("small", small_);
  }

  std::string connect(SimulatedBucket::Hook hook = nullptr) {
    return bucket_->connect("sim", std::move(hook), {2, 15 << 20}) + "/a/run";
  }

  std::vector<int32_t> large_ = std::vector<int32_t>(3 << 20);
  std::vector<float> small_ = std::vector<float>(1000, 7);
  Variables variables_;
};

TEST_F(LargeBucketRunTest, OneTensorCostsOneTensor) {
  ASSERT_OK(Saver::open(variables_, connect() + "/m")->save(1));
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run_));
  EXPECT_EQ(reader.get_tensor("small")->values<float>()->back(), 7);
  EXPECT_LT(bucket_->bytes_downloaded(), 100000);

  const std::vector<int32_t> saved = std::exchange(large_, std::vector<int32_t>(large_.size()));
  ASSERT_OK(Restorer(Variables().add("large", large_)).restore(reader));
  EXPECT_TRUE(large_ == saved);
  EXPECT_LT(bucket_->bytes_downloaded(), 13 << 20);

  bucket_->erase("a/run/m-1.data-00000-of-00001");
  EXPECT_ERROR(reader.verify("large"), kAborted, "deleted or replaced");
}

TEST_F(LargeBucketRunTest, AnUploadSurvivesLostRepliesAndIsAbortedIfAbandoned) {
  for (const std::string kind : {"begin", "part", "complete"}) {
    SCOPED_TRACE(kind);
    bucket_ = std::make_shared<SimulatedBucket>();
    std::atomic<bool> dead{false};
    const std::string dying = connect([&](const BucketRequest& request) {
      if (dead) return Delivery::kLost;
      dead = request.kind == kind;
      return dead && kind == "complete" ? Delivery::kLate : Delivery::kAnswered;
    });
    EXPECT_ERROR(Saver::open(variables_, dying + "/m")->save(1), kUnavailable);
    EXPECT_EQ(bucket_->unfinished_uploads(), 1);

    ++large_[0];
    const std::string repeating = connect([](const BucketRequest& request) {
      return request.kind == "begin" ? Delivery::kAnswered : Delivery::kRepeated;
    });
    ASSERT_OK(Saver::open(variables_, repeating + "/m")->save(1));
    bucket_->deliver_late_requests();
    EXPECT_EQ(bucket_->unfinished_uploads(), 0);
    EXPECT_EQ(load_variable(connect(), "large")->values<int32_t>()->front(), large_[0]);
  }
}

TEST_F(BucketRunTest, RanksSaveTheirSlicesSideBySide) {
  for (const int ranks : {3, 2}) {
    run_ranks(ranks, [&](const std::shared_ptr<ProcessGroup>& group) {
      const Box box = Box::part({6}, 0, group->rank(), ranks);
      std::vector<int32_t> mine(static_cast<size_t>(box.shape[0]));
      Variables variables;
      variables.add_slice("w", mine, {6}, box);
      SaverOptions options;
      options.group = group;
      ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, run_ + "/m", options));
      ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, saver.restore_latest());
      EXPECT_EQ(mine[0], resumed.step == 0 ? 0 : box.start[0]);
      std::iota(mine.begin(), mine.end(), static_cast<int32_t>(box.start[0]));
      EXPECT_OK(saver.save_async(1));
      EXPECT_OK(saver.wait());
    });
    EXPECT_THAT(*load_variable(run_, "w")->values<int32_t>(),
                ::testing::ElementsAre(0, 1, 2, 3, 4, 5));
  }
}

}  // namespace
}  // namespace tfckpt::test
