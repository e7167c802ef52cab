// What reaches the mirror, and what its trouble does to training.

#include <chrono>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "mirror/mirrored_run.h"

namespace tfckpt::test {

INSTANTIATE_TEST_SUITE_P(Both, MirrorTest,
                         ::testing::Values(MirrorKind::kBucket, MirrorKind::kPath),
                         [](const auto& kind) {
                           return kind.param == MirrorKind::kBucket ? "Bucket" : "Path";
                         });

namespace {

using ::testing::HasSubstr;

size_t mentions(const std::string& text, const std::string& part) {
  return std::vector<std::string>(absl::StrSplit(text, part)).size() - 1;
}

TEST_P(MirrorTest, RetentionPinsMetricsTimesRewindsAndResavesCarryOver) {
  a->options.keep_best = {{"loss", 1, Best::kLowest}};
  a->options.write_meta_graph = true;
  ASSERT_OK(a->start());
  for (int step = 1; step <= 6; ++step)
    ASSERT_OK(a->save(step, 0, {{{"loss", step == 3 ? 0 : 1}}, step == 1}));
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(in_mirror(), "[1p=1] [3=0] 5=1 6=1*");
  EXPECT_NEAR(list_checkpoints(direct, {"checkpoint", direct_fs})->back().timestamp,
              list_checkpoints("/a", {"checkpoint", fs})->back().timestamp, 1e-4);
  EXPECT_EQ(GetParam() == MirrorKind::kPath ? fs->get("/mirror/m-6.meta")
                                            : bucket->get("mirror/m-6.meta"),
            fs->get("/a/m-6.meta").value());

  ASSERT_OK(a->saver().unpin("m-1"));
  ASSERT_OK(a->saver().rewind_to("m-5"));
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(in_mirror(), "[1=1] [3=0] 5=1* [6=1]");
  for (const int attempt : {1, 2}) {
    ASSERT_OK(a->save(6, attempt));
    ASSERT_OK(a->saver().wait());
  }
  EXPECT_EQ(in_mirror(), "[3=0] 5=1 6''*");
  EXPECT_EQ(log.text(), "");
}

TEST_P(MirrorTest, ASlowMirrorHoldsNoSaveAndSkipsAllButWhatRetentionKeeps) {
  a->options.keep_checkpoint_every_n_steps = 4;
  ASSERT_OK(a->start());
  link->holds_data = true;
  ASSERT_OK(a->save(1));
  await([&] { return link->is_holding.load(); });
  for (int step = 2; step <= 11; ++step) ASSERT_OK(a->save(step, 0, {{}, step == 3}));
  ASSERT_OK(a->saver().wait_local());
  MirrorStatus status = a->saver().mirror_status();
  EXPECT_EQ(status.mirrored_step, std::nullopt);
  EXPECT_EQ(status.local_step, 11);
  EXPECT_FALSE(status.caught_up);

  link->holds_data = false;
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(in_mirror(), "[3p] [4] [8] 10 11*");
  status = a->saver().mirror_status();
  EXPECT_EQ(status.mirrored_step, 11);
  EXPECT_TRUE(status.caught_up);
  EXPECT_EQ(log.text(), "");
}

TEST_P(MirrorTest, WhatIsKeptByTheHourIsCopiedAfterAnOutage) {
  double now = 1e9;
  a->options.clock = [&] { return now; };
  a->options.keep_checkpoint_every_n_hours = 1;
  ASSERT_OK(a->start());
  link->cut();
  for (int step = 1; step <= 9; ++step) {
    now += 1300;
    ASSERT_OK(a->save(step));
  }
  link->mend();
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(in_mirror(), "[3] [6] 8 9*");
}

TEST_P(MirrorTest, AnOutageIsReportedOnceAndCaughtUpWithNoFurtherSave) {
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(1, 0, {{}, true}));
  ASSERT_OK(a->saver().wait());
  link->cut();
  ASSERT_OK(a->saver().unpin("m-1"));
  ASSERT_OK(a->train(2, 5));
  EXPECT_THAT(std::string(a->saver().wait().message()),
              HasSubstr("is known to have step 1, and the local run has step 5"));
  EXPECT_FALSE(a->saver().mirror_status().error.ok());

  link->mend();
  await([&] { return a->saver().mirror_status().caught_up; });
  EXPECT_OK(a->saver().mirror_status().error);
  a->stop();
  EXPECT_EQ(in_mirror(), "4 5*");
  EXPECT_EQ(mentions(log.text(), "falling behind"), 1) << log.text();
  EXPECT_EQ(mentions(log.text(), "works again"), 1) << log.text();
}

TEST_P(MirrorTest, WaitGivesUpOnAMirrorThatHangs) {
  a->options.mirror_timeout_secs = 0.01;
  ASSERT_OK(a->start());
  link->holds_data = true;
  ASSERT_OK(a->save(1));
  EXPECT_ERROR(a->saver().wait(), kDeadlineExceeded, mirror, "mirror_timeout_secs");
  link->holds_data = false;
}

TEST_P(MirrorTest, ClosingDoesNotWaitOutAStallThatWaitHasReported) {
  a->options.mirror_timeout_secs = 0.01;
  ASSERT_OK(a->start());
  link->holds_data = true;
  ASSERT_OK(a->save(1));
  await([&] { return link->is_holding.load(); });
  EXPECT_ERROR(a->saver().wait(), kDeadlineExceeded, "mirror_timeout_secs");
  // Closing waits for the request in flight. A second timeout would come first, and be logged.
  std::thread ends_request([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    link->holds_data = false;
  });
  a->stop();
  ends_request.join();
  EXPECT_EQ(mentions(log.text(), "mirror_timeout_secs"), 0) << log.text();
}

TEST_P(MirrorTest, OpeningSendsNoRequestToABucketAndSurvivesAnOutage) {
  link->cut();
  ASSERT_OK(a->open());
  if (GetParam() == MirrorKind::kBucket) {
    EXPECT_EQ(link->requests, 0);
  }
  ASSERT_OK(a->save(1));
  link->mend();
  a->stop();
  EXPECT_EQ(in_mirror(), "1*");
}

TEST_P(MirrorTest, ADamagedLocalFileNeverReachesTheMirror) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 1));
  link->cut();
  ASSERT_OK(a->save(2));
  damage("a", 2);
  link->mend();
  EXPECT_ERROR(a->saver().wait(), kDataLoss, "m-2", "damaged");
  EXPECT_EQ(in_mirror(), "1*");
  ASSERT_OK(train_and_wait(*a, 3, 3));
  EXPECT_EQ(in_mirror(), "1 3*");
}

TEST_P(MirrorTest, SeveralShardsOfSeveralBlocksAreCopied) {
  Trainer large(fs, "/a/m", SavePath::kFrozen, size_t{4} << 20);
  large.options.mirror = mirror;
  large.options.alignment = 64;
  ASSERT_OK(large.start());
  ASSERT_OK(train_and_wait(large, 1, 1));
  EXPECT_EQ(in_mirror(), "1*");
}

TEST_P(MirrorTest, DamageToAStringIsFoundToo) {
  std::string text = "a long enough text";
  Variables variables;
  variables.add("text", text);
  a->options.file_system = fs;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, "/a/m", a->options));
  link->cut();
  ASSERT_OK(saver.save(1));
  const std::string path = "/a/m-1.data-00000-of-00001";
  ASSERT_TRUE(fs->overwrite(path, fs->get(path)->find("enough"), "#"));
  link->mend();
  EXPECT_ERROR(saver.wait(), kDataLoss, "m-1", "text");
  EXPECT_EQ(in_mirror(), "");
}

TEST_P(MirrorTest, AJobThatForgotToRestoreLeavesTheMirrorAlone) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 4, 5));
  ASSERT_OK(b->open());
  for (int step = 1; step <= 7; ++step) ASSERT_OK(b->save(step, 1));
  EXPECT_ERROR(b->saver().wait(), kFailedPrecondition, "m-5", "restore_latest()");
  EXPECT_TRUE(b->saver().mirror_status().stopped);
  EXPECT_THAT(log.text(), HasSubstr("stopped writing to the mirror"));
  EXPECT_EQ(in_mirror(), "4 5*");
  // The job that has the mirror keeps it.
  ASSERT_OK(train_and_wait(*a, 6, 6));
  a->stop();
  b->stop();
  EXPECT_THAT(resumed_on("b"), HasSubstr("trained apart"));
  EXPECT_EQ(in_mirror(), "5 6*");
}

TEST_P(MirrorTest, AnotherRunThatMayReplaceTheMirrorsIsNotMixedWithIt) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  a->stop();
  b->options.allow_earlier_step = true;
  link->cut();
  ASSERT_OK(b->open());
  for (int step = 1; step <= 3; ++step) ASSERT_OK(b->save(step, 1, {{}, step == 1}));
  link->mend();
  ASSERT_OK(b->saver().wait());
  EXPECT_EQ(in_mirror(), "[1'p] 2' 3'*");
}

TEST_P(MirrorTest, AMirrorThatLosesItsLedgerInAnOutageIsCaughtUp) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 1));
  link->cut();
  ASSERT_OK(a->train(2, 4));
  erase_in_mirror(".tfckpt-checkpoint.ledger");
  link->mend();
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(in_mirror(), "[1] 3 4*");
}

TEST_P(MirrorTest, WaitingSendsWhatAnEvaluatorHasRecordedSinceTheLastSave) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  ASSERT_OK(annotate_checkpoint("/a/m-1", {{{"loss", 3}}, true}, {"checkpoint", fs}));
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(in_mirror(), "1p=3 2*");
  ASSERT_OK(annotate_checkpoint("/a/m-1", {{{"loss", 4}}}, {"checkpoint", fs}));
  a->stop();
  EXPECT_EQ(in_mirror(), "1p=4 2*");
}

TEST_P(MirrorTest, AnEvaluatorOfTheMirrorDecidesWhatBothSidesKeep) {
  a->options.max_to_keep = 1;
  a->options.keep_best = {{"loss", 1, Best::kLowest}};
  a->options.hold_until_metric = "loss";
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 3));
  for (const int step : {1, 2, 3}) {
    ASSERT_OK(annotate_checkpoint(absl::StrCat(direct, "/m-", step),
                                  {{{"loss", step == 2 ? 1 : 5}}}, {"checkpoint", direct_fs}));
  }
  ASSERT_OK(train_and_wait(*a, 4, 4));
  ASSERT_OK(train_and_wait(*a, 5, 5));
  EXPECT_EQ(on_disk("a"), "[2=1] [4] 5*");
  EXPECT_EQ(in_mirror(), "[2=1] [4] 5*");
}

TEST_P(MirrorTest, AnUnpinOrANewValueInTheMirrorIsNotUndone) {
  const DirectoryOptions there{"checkpoint", direct_fs};
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(1, 0, {{{"loss", 9}}, true}));
  ASSERT_OK(a->save(2, 0, {{}, true}));
  ASSERT_OK(a->saver().wait());
  ASSERT_OK(annotate_checkpoint(direct + "/m-1", {{{"loss", 3}}}, there));
  ASSERT_OK(unpin_checkpoint(direct + "/m-1", there));
  ASSERT_OK(unpin_checkpoint(direct + "/m-2", there));
  // This pin is the later word.
  ASSERT_OK(pin_checkpoint("/a/m-2", {"checkpoint", fs}));
  ASSERT_OK(a->saver().wait());
  EXPECT_EQ(on_disk("a"), "1=3 2p*");
  EXPECT_EQ(in_mirror(), "1=3 2p*");
}

TEST_P(MirrorTest, APruneOfEitherSideIsNotUndone) {
  a->options.max_to_keep = 9;
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 4));
  a->stop();
  PruneOptions options;
  options.max_to_keep = 1;
  options.file_system = direct_fs;
  ASSERT_OK(prune_checkpoints(direct, options));
  options.max_to_keep = 3;
  options.file_system = fs;
  ASSERT_OK(prune_checkpoints("/a", options));
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 5, 6));
  EXPECT_EQ(on_disk("a"), "2 3 4 5 6*");
  EXPECT_EQ(in_mirror(), "4 5 6*");
}

TEST_P(MirrorTest, ARewindOfEitherSideIsNotUndone) {
  a->options.max_to_keep = 9;
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 3));
  a->stop();
  ASSERT_OK(rewind_to_checkpoint("/a/m-2", {"checkpoint", fs}));
  EXPECT_EQ(resumed_on("a"), "2");
  EXPECT_EQ(in_mirror(), "1 2* [3]");
  ASSERT_OK(rewind_to_checkpoint(direct + "/m-1", {"checkpoint", direct_fs}));
  EXPECT_EQ(resumed_on("a"), "1");
  EXPECT_EQ(on_disk("a"), "1* [2] [3]");
}

TEST_P(MirrorTest, APinInTheMirrorIsNotSavedOver) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  a->stop();
  ASSERT_OK(pin_checkpoint(direct + "/m-2", {"checkpoint", direct_fs}));
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(2, 1));
  EXPECT_ERROR(a->saver().wait(), kFailedPrecondition, "m-2", "pinned");
  ASSERT_OK(train_and_wait(*a, 4, 5));
  EXPECT_THAT(in_mirror(), ::testing::EndsWith("[2p] 4 5*"));
}

TEST_P(MirrorTest, ASessionTrainsThroughAnOutageAndFlushesWhenItIsPreempted) {
  SessionOptions options;
  options.checkpoint_dir = "/a";
  options.checkpoint_basename = "m";
  options.save_checkpoint_steps = 2;
  options.saver.file_system = fs;
  options.saver.mirror = mirror;
  options.saver.max_to_keep = 1;
  options.stop_signals = {SIGTERM};
  ASSERT_OK_AND_ASSIGN(MonitoredSession session,
                       MonitoredSession::open(a->model().variables(), options));
  link->cut();
  for (int step = 1; !session.should_stop(); ++step) {
    ASSERT_OK(session.run([&](Step& /*step*/) {
      a->model().set(step, 0);
      if (step == 7) std::raise(SIGTERM);
      return absl::OkStatus();
    }));
  }
  link->mend();
  ASSERT_OK(session.close());
  EXPECT_EQ(in_mirror(), "7*");
}

TEST(MirrorInABucketTest, AJobThatWasTakenOverSaysSoAndNeverWritesAgain) {
  MirroredRun run(MirrorKind::kBucket);
  const auto older = run.machine("a");
  const auto newer = run.machine("b");
  ASSERT_OK(older->start());
  ASSERT_OK(train_and_wait(*older, 1, 1));
  ASSERT_OK(newer->start());
  ASSERT_OK(newer->saver().wait());
  ASSERT_OK(older->save(2));
  EXPECT_ERROR(older->saver().wait(), kAborted, "another Saver has opened");
  EXPECT_TRUE(older->saver().mirror_status().stopped);
  EXPECT_ERROR(older->saver().restore_latest(), kAborted, "another Saver has opened");

  const int64_t requests = run.link->requests;
  ASSERT_OK(older->save(3));
  older->stop();
  EXPECT_EQ(run.link->requests, requests);
  EXPECT_EQ(mentions(run.log.text(), "stopped writing to the mirror"), 1);
  ASSERT_OK(newer->save(2, 1));
  ASSERT_OK(newer->saver().wait());
  EXPECT_EQ(run.in_mirror(), "1 2'*");
}

TEST(MirrorInABucketTest, RetriesOfOneUploadDoNotPileUpReservationsOrShards) {
  MirroredRun run(MirrorKind::kBucket);
  const auto is_full = std::make_shared<std::atomic<bool>>(true);
  const auto job = run.machine("a");
  job->options.mirror = run.bucket->connect("full", [is_full](const BucketRequest& request) {
    return *is_full && absl::StrContains(request.key, ".data-") ? Delivery::kRefused
                                                                : Delivery::kAnswered;
  }) + "/mirror";
  ASSERT_OK(job->start());
  EXPECT_FALSE(train_and_wait(*job, 1, 1).ok());
  *is_full = false;
  ASSERT_OK(job->saver().wait());
  EXPECT_THAT(run.bucket->names("mirror/"),
              ::testing::UnorderedElementsAre(".tfckpt-checkpoint.ledger", "checkpoint",
                                              "m-1.index", "m-1.data-00000-of-00001"));
}

TEST(MirrorOptionTest, AMistakeThatWillNotPassFailsOpen) {
  const TempDir dir;
  const auto open = [&](const std::string& mirror) {
    Trainer trainer(nullptr, dir / "run/m");
    trainer.options.mirror = mirror;
    return trainer.open();
  };
  set_file_contents(dir / "file", "");
  EXPECT_ERROR(open("nowhere://bucket/run"), kFailedPrecondition, "mirror", "nowhere://");
  EXPECT_ERROR(open("~/run"), kInvalidArgument, "mirror", "shell");
  EXPECT_ERROR(open("s3:/bucket"), kInvalidArgument, "mirror", "lost a slash");
  EXPECT_ERROR(open(dir / "run/../run/"), kInvalidArgument, "own directory");
  EXPECT_ERROR(open(dir / "file"), kInvalidArgument, "not a directory");
}

}  // namespace
}  // namespace tfckpt::test
