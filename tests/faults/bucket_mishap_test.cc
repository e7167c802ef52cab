// Single sequences of mishaps in a bucket that the sweeps of bucket_commit_test.cc do not reach:
// people's edits, repeated kills, and visitors that stall.

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "io/files.h"
#include "io/url.h"
#include "support/simulated_bucket.h"
#include "support/testing.h"
#include "tfckpt/history.h"

namespace tfckpt::test {
namespace {

class BucketMishapTest : public ::testing::Test {
 protected:
  static constexpr char kState[] = "run/checkpoint";
  static constexpr char kLedger[] = "run/.tfckpt-checkpoint.ledger";

  BucketMishapTest() { job_.options.max_to_keep = 2; }

  // Has `mishap` decide the next such request, by the job or by a visitor.
  void at_next(std::string kind, std::string key, std::function<Delivery()> mishap) {
    awaited_ = {std::move(kind), std::move(key)};
    mishap_ = std::move(mishap);
  }

  std::string connect(const std::string& machine) {
    return bucket_->connect(machine, [this](const BucketRequest& request) {
      if (!mishap_ || request.kind != awaited_.kind || request.key != awaited_.key)
        return Delivery::kAnswered;
      return std::exchange(mishap_, nullptr)();
    }) + "/run";
  }

  // Leaves no request for the background.
  absl::Status save(int step, const SaveOptions& options = {}) {
    const absl::Status saved = job_.save(step, 0, options);
    return saved.ok() ? job_.saver().wait() : saved;
  }

  void start_with_steps(int last) {
    ASSERT_OK(job_.start());
    for (int step = 1; step <= last; ++step) ASSERT_OK(save(step));
  }

  std::string held() const { return survey(nullptr, run_).value_or("no survey"); }

  LogCapture log_;
  BucketRequest awaited_;
  std::function<Delivery()> mishap_;
  // The weakest rules that are safe: versions that repeat, and no conditions on removals.
  std::shared_ptr<SimulatedBucket> bucket_ =
      std::make_shared<SimulatedBucket>(BucketRules{true, true, false, false});
  std::string run_ = connect("visitor");
  Trainer job_{nullptr, connect("job") + "/m"};
};

TEST_F(BucketMishapTest, LateDataOfADeadJobDoesNotTakeTheNamesOfTheNext) {
  start_with_steps(1);
  at_next("put", "run/m-2.data-00000-of-00001", [] { return Delivery::kLate; });
  EXPECT_ERROR(save(2), kUnavailable);

  Trainer next(nullptr, bucket_->connect("next", [&](const BucketRequest& request) {
    if (absl::StartsWith(request.key, "run/m-2.data")) bucket_->deliver_late_requests();
    return Delivery::kAnswered;
  }) + "/run/m");
  ASSERT_OK(next.start());
  ASSERT_OK(next.save(2, 1));
  EXPECT_EQ(held(), "1 2'*");
}

TEST_F(BucketMishapTest, AFailedSaveOfAStepStillAheadIsNotDeletedByARequestThatMayBeLate) {
  start_with_steps(1);
  at_next("put", kState, [] { return Delivery::kLost; });
  EXPECT_ERROR(save(5), kUnavailable);
  at_next("remove", "run/m-5.index", [] { return Delivery::kLate; });
  ASSERT_OK(save(3));
  ASSERT_OK(save(5));
  bucket_->deliver_late_requests();
  EXPECT_EQ(held(), "3 5*");
}

TEST_F(BucketMishapTest, AVisitorThatReadsAcrossACommitDoesNotUndoItsPin) {
  start_with_steps(2);
  // The visitor has read the ledger, and is about to read the state file.
  at_next("get", kLedger, [&] {
    at_next("get", kState, [&] {
      EXPECT_OK(save(3, {{}, /*pin=*/true}));
      return Delivery::kAnswered;
    });
    return Delivery::kAnswered;
  });
  ASSERT_OK(pin_checkpoint(run_ + "/m-2"));
  EXPECT_EQ(held(), "2p 3p*");
}

TEST_F(BucketMishapTest, APinStopsACommitThatWouldReplaceAnEditedStateFile) {
  start_with_steps(2);
  ASSERT_OK(pin_checkpoint(run_ + "/m-2"));
  bucket_->put(kState,
               "model_checkpoint_path: 'm-2' all_model_checkpoint_paths: 'm-1' "
               "all_model_checkpoint_paths: 'm-2'");
  at_next("put", kState, [&] {
    EXPECT_OK(pin_checkpoint(run_ + "/m-1"));
    return Delivery::kAnswered;
  });
  ASSERT_OK(save(3));
  EXPECT_EQ(held(), "[1p] 2p 3*");
}

TEST_F(BucketMishapTest, AnUnpinThatArrivesLateDoesNotUndoALaterPin) {
  start_with_steps(1);
  ASSERT_OK(pin_checkpoint(run_ + "/m-1"));
  at_next("put", kLedger, [] { return Delivery::kLate; });
  EXPECT_ERROR(unpin_checkpoint(run_ + "/m-1"), kUnavailable);
  ASSERT_OK(pin_checkpoint(run_ + "/m-1"));
  bucket_->deliver_late_requests();
  EXPECT_EQ(held(), "1p*");
}

TEST_F(BucketMishapTest, PuttingAnEarlierStateFileBackIsARewindThatDeletesNothing) {
  start_with_steps(1);
  const std::string backup = *bucket_->get(kState);
  ASSERT_OK(save(2, {{}, /*pin=*/true}));
  bucket_->put(kState, backup);

  Trainer next(nullptr, run_ + "/m");
  ASSERT_OK(next.start());
  EXPECT_EQ(next.model().version(), "1");
  ASSERT_OK(next.save(3));
  next.stop();
  EXPECT_THAT(held(), ::testing::HasSubstr("[2p]"));
}

TEST_F(BucketMishapTest, FirstSavesThatKeepFailingDoNotPassForARunWithoutIndexes) {
  for (int step = 1; step <= 3; ++step) {
    ASSERT_OK(job_.start());
    at_next("put", kLedger, [] { return Delivery::kLost; });
    EXPECT_ERROR(save(step), kUnavailable);
  }
  ASSERT_OK(save(4));
  EXPECT_THAT(stray_files(bucket_->names("run/")), ::testing::IsEmpty());
}

TEST_F(BucketMishapTest, ASaveWhoseFolderIsDeletedUnderItFailsAndTheNextSucceeds) {
  start_with_steps(1);
  at_next("put", kLedger, [&] {
    for (const std::string& key : bucket_->names("")) bucket_->erase(key);
    return Delivery::kAnswered;
  });
  EXPECT_ERROR(save(2), kAborted, "m-2.data-00000-of-00001", "deleted");
  ASSERT_OK(save(3));
  EXPECT_EQ(held(), "3*");
}

TEST_F(BucketMishapTest, ALedgerThatAVisitorHasMadeAnewIsNoOtherSavers) {
  start_with_steps(1);
  bucket_->erase(kLedger);
  ASSERT_OK(pin_checkpoint(run_ + "/m-1"));
  ASSERT_OK(save(2));
  EXPECT_EQ(held(), "1p 2*");
}

TEST_F(BucketMishapTest, AJobThatHasLostTheRunDoesNotGetItBackWhenTheLedgerIsDeleted) {
  start_with_steps(1);
  Trainer newer(nullptr, run_ + "/m");
  ASSERT_OK(newer.start());
  ASSERT_OK(newer.save(9));
  ASSERT_OK(newer.saver().wait());
  EXPECT_ERROR(save(2), kAborted, "another Saver");
  bucket_->erase(kLedger);
  EXPECT_ERROR(save(3), kAborted, "another Saver");
  EXPECT_OK(newer.save(10));
}

TEST_F(BucketMishapTest, AnUploadThatCouldNotBeAbortedAtFirstGoesWithItsReservation) {
  start_with_steps(1);
  const std::string data = "run/m-2.data-00000-of-00001";
  at_next("put", data, [] { return Delivery::kLost; });
  EXPECT_ERROR(save(2), kUnavailable);
  ASSERT_OK((*internal::store_of(*internal::parse_url(run_)))->begin_upload(data));

  at_next("uploads", data, [] { return Delivery::kLost; });
  ASSERT_OK(save(3));
  bucket_->advance_clock(2 * 24 * 3600);
  for (int step = 4; step <= 5; ++step) ASSERT_OK(save(step));
  EXPECT_EQ(bucket_->unfinished_uploads(), 0);
}

TEST_F(BucketMishapTest, WhatAKilledLocalSaveLeftIsDeletedADayAfterItsUpload) {
  start_with_steps(1);
  bucket_->put(internal::temporary_path("run/m-2.data"), "half of the data");
  const std::string foreign = internal::temporary_path("run/other-2.index");
  bucket_->put(foreign, "another run's");
  bucket_->advance_clock(2 * 24 * 3600);
  for (int step = 2; step <= 3; ++step) ASSERT_OK(save(step));
  EXPECT_THAT(temporary_files(bucket_->names("run/")), ::testing::ElementsAre(foreign.substr(4)));
}

}  // namespace
}  // namespace tfckpt::test
