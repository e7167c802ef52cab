// Which of the two runs a job resumes from.

#include <string>
#include <vector>

#include "mirror/mirrored_run.h"
#include "support/thread_group.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;

TEST_P(MirrorTest, ANewMachineResumesAndGoesOnWithTheMirrorsRetention) {
  a->options.keep_best = b->options.keep_best = {{"loss", 1, Best::kLowest}};
  ASSERT_OK(a->start());
  for (int step = 1; step <= 5; ++step)
    ASSERT_OK(a->save(step, 0, {{{"loss", step == 2 ? 9 : step}}, step == 2}));
  a->stop();
  b->options.init_from = "/nothing";
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, b->start());
  EXPECT_EQ(report.step, 5);
  EXPECT_EQ(b->model().version(), "5");
  EXPECT_EQ(b->saver().mirror_status().mirrored_step, 5);
  ASSERT_OK(b->save(6, 0, {{{"loss", 3}}}));
  ASSERT_OK(b->saver().wait());
  EXPECT_EQ(in_mirror(), "[1=1] [2p=9] 5=5 6=3*");

  ASSERT_OK(b->saver().unpin("m-2"));
  ASSERT_OK(train_and_wait(*b, 7, 7));
  EXPECT_EQ(in_mirror(), "[1=1] 6=3 7*");
  ASSERT_OK(b->saver().rewind_to(mirror + "/m-1"));
  EXPECT_EQ(b->model().version(), "1");
  ASSERT_OK(b->saver().wait());
  EXPECT_EQ(in_mirror(), "1=1* [6=3] [7]");
  EXPECT_ERROR(b->saver().pin("m-99"), kNotFound, "m-99");
}

TEST_P(MirrorTest, TheLocalCopyIsPreferredAndARestartUploadsWhatIsMissing) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  a->stop();
  ASSERT_OK(a->start());
  ASSERT_OK(a->saver().wait());
  link->cut();
  ASSERT_OK(a->train(3, 4));
  stop_unheard(*a);
  EXPECT_EQ(resumed_on("a"), "4");
  EXPECT_EQ(in_mirror(), "3 4*");
  EXPECT_THAT(log.text(), ::testing::Not(HasSubstr("copying")));
}

TEST_P(MirrorTest, ARewindThatTheMirrorHasNotHeardOfWins) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 4));
  link->cut();
  ASSERT_OK(a->saver().rewind_to("m-3"));
  stop_unheard(*a);
  EXPECT_EQ(resumed_on("a"), "3");
  EXPECT_EQ(in_mirror(), "3* [4]");
}

TEST_P(MirrorTest, AnotherMachinesWorkWinsOverAnOlderBranchWhateverItsStep) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  link->cut();
  ASSERT_OK(a->train(3, 6));
  stop_unheard(*a);
  ASSERT_OK(b->start());
  ASSERT_OK(b->save(3, 1));
  b->stop();
  EXPECT_EQ(resumed_on("a"), "3'");
  EXPECT_EQ(on_disk("a"), "3'* [5] [6]");

  ASSERT_OK(b->start());
  ASSERT_OK(b->save(3, 2));
  b->stop();
  EXPECT_EQ(resumed_on("a"), "3''");
  ASSERT_OK(b->start());
  ASSERT_OK(b->saver().rewind_to("m-2"));
  b->stop();
  EXPECT_EQ(resumed_on("a"), "2");
  EXPECT_EQ(in_mirror(), "2* [3'']");
}

TEST_P(MirrorTest, DamageFallsBackToTheOtherSideAndIsMended) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  a->stop();
  damage("a", 2);
  EXPECT_EQ(resumed_on("a"), "2");
  EXPECT_EQ(on_disk("a"), "1 2*");

  ASSERT_OK(b->start());
  ASSERT_OK(b->save(3));
  b->stop();
  damage("mirror", 3);
  EXPECT_EQ(resumed_on("a"), "2");
  EXPECT_EQ(in_mirror(), "1 2* [3!]");
  damage("mirror", 2);
  EXPECT_EQ(resumed_on("c"), "1");
}

TEST_P(MirrorTest, AnUnreachableMirrorIsNeverTakenForAnEmptyOne) {
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(1));
  a->stop();
  ASSERT_OK(b->start());
  ASSERT_OK(b->save(2, 1));
  b->stop();
  link->first_failure = link->failure = Delivery::kRefused;
  link->cut();
  EXPECT_THAT(resumed_on("a"), HasSubstr("resume_without_mirror"));
  const auto empty = machine("c");
  empty->options.resume_without_mirror = true;
  EXPECT_THAT(std::string(empty->start().status().message()), HasSubstr("cannot tell whether"));

  a->options.resume_without_mirror = a->options.allow_earlier_step = true;
  ASSERT_OK(a->start());
  ASSERT_OK(a->train(2, 3));
  link->mend();
  EXPECT_ERROR(a->saver().wait(), kFailedPrecondition, "m-2", "not gone on from");
  a->stop();
  EXPECT_EQ(in_mirror(), "1 2'*");
  EXPECT_THAT(resumed_on("a"), HasSubstr("trained apart"));
}

TEST_P(MirrorTest, AJobThatResumedWithoutTheMirrorCatchesItUp) {
  a->options.resume_without_mirror = true;
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(1));
  a->stop();
  link->cut();
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(2));
  link->mend();
  a->stop();
  EXPECT_EQ(in_mirror(), "1 2*");
}

TEST_P(MirrorTest, ARunGetsAMirrorLaterAndMayLoseItsLedger) {
  a->options.mirror.clear();
  ASSERT_OK(a->start());
  ASSERT_OK(a->train(1, 2));
  a->stop();
  EXPECT_EQ(resumed_on("a"), "2");
  EXPECT_EQ(in_mirror(), "1 2*");
  ASSERT_OK(b->start());
  ASSERT_OK(b->save(3));
  b->stop();
  ASSERT_TRUE(fs->erase("/b/.tfckpt-checkpoint.ledger"));
  EXPECT_EQ(resumed_on("b"), "3");
  EXPECT_EQ(resumed_on("a"), "3");
}

TEST_P(MirrorTest, ALostLocalLedgerDoesNotCostTheMirrorItsBest) {
  a->options.keep_best = {{"loss", 1, Best::kLowest}};
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(1, 0, {{{"loss", 0}}}));
  a->stop();
  ASSERT_TRUE(fs->erase("/a/.tfckpt-checkpoint.ledger"));
  ASSERT_OK(a->start());
  ASSERT_OK(a->saver().wait());
  ASSERT_OK(train_and_wait(*a, 2, 3));
  EXPECT_EQ(in_mirror(), "[1=0] 2 3*");
}

TEST_P(MirrorTest, ARunFromBeforeItsMirrorKeepsARewindThatWasNotSent) {
  a->options.mirror.clear();
  ASSERT_OK(a->start());
  ASSERT_OK(a->train(1, 2));
  a->stop();
  a->options.mirror = mirror;
  ASSERT_OK(a->start());
  ASSERT_OK(a->saver().wait());
  link->cut();
  ASSERT_OK(a->saver().rewind_to("m-1"));
  ASSERT_OK(a->save(2, 1));
  stop_unheard(*a);
  EXPECT_EQ(resumed_on("a"), "2'");
  EXPECT_EQ(in_mirror(), "1 2'*");
}

TEST_P(MirrorTest, ARepairedMirrorStillWinsOverAnOlderBranch) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 1));
  link->cut();
  ASSERT_OK(a->train(2, 4));
  stop_unheard(*a);
  ASSERT_OK(b->start());
  ASSERT_OK(b->save(2, 1));
  b->stop();
  erase_in_mirror("checkpoint");
  ASSERT_OK(repair_checkpoint_state(direct, {"checkpoint", direct_fs}));
  EXPECT_EQ(resumed_on("a"), "2'");
}

TEST_P(MirrorTest, ARepairIsNoRewindButAnEditIs) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  a->stop();
  erase_in_mirror("m-2.index");
  ASSERT_OK(repair_checkpoint_state(direct, {"checkpoint", direct_fs}));
  EXPECT_EQ(resumed_on("a"), "2");
  EXPECT_EQ(resumed_on("b"), "2");

  CheckpointState edited;
  edited.model_checkpoint_path = "/a/m-1";
  ASSERT_OK(update_checkpoint_state("/a", edited, {"checkpoint", fs}));
  EXPECT_EQ(resumed_on("a"), "1");
  EXPECT_EQ(resumed_on("b"), "1");
}

TEST_P(MirrorTest, AnEditOutlastsARepair) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 2));
  a->stop();
  CheckpointState edited;
  edited.model_checkpoint_path = "/a/m-1";
  edited.all_model_checkpoint_paths = {"/a/m-0"};
  ASSERT_OK(update_checkpoint_state("/a", edited, {"checkpoint", fs}));
  ASSERT_OK(repair_checkpoint_state("/a", {"checkpoint", fs}));
  EXPECT_EQ(resumed_on("a"), "1");
}

TEST_P(MirrorTest, NamingTheMirrorsCopyNeverMixesItUpWithTheLocalOne) {
  ASSERT_OK(a->start());
  ASSERT_OK(train_and_wait(*a, 1, 1));
  ASSERT_OK(b->open());
  ASSERT_OK(b->save(1, 1));
  EXPECT_ERROR(b->saver().rewind_to(mirror + "/m-1"), kFailedPrecondition, "restore_latest()");

  // The damage keeps the new values from reaching the mirror.
  link->cut();
  ASSERT_OK(a->save(1, 2));
  damage("a", 1);
  link->mend();
  EXPECT_ERROR(a->saver().pin(mirror + "/m-1"), kFailedPrecondition, "/a/m-1", "other values");
}

TEST_P(MirrorTest, InitFromAppliesIfBothAreEmpty) {
  a->options.mirror.clear();
  ASSERT_OK(a->start());
  ASSERT_OK(a->save(7));
  b->options.init_from = "/a";
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, b->start());
  EXPECT_EQ(report.init_prefix, "/a/m-7");
}

TEST_P(MirrorTest, RanksSaveAndResumeOnANewDisk) {
  for (const std::string disk : {"/a", "/b"}) {
    run_ranks(3, [&](const std::shared_ptr<ProcessGroup>& group) {
      const std::vector<float> mine(100, static_cast<float>(group->rank() + 1));
      std::vector<float> values = disk == "/a" ? mine : std::vector<float>(100);
      Variables variables;
      variables.add("w" + std::to_string(group->rank()), values);
      SaverOptions options;
      options.file_system = fs;
      options.mirror = mirror;
      options.group = group;
      ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, disk + "/m", options));
      ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
      EXPECT_EQ(report.step, disk == "/a" ? 0 : 1);
      EXPECT_EQ(values, mine);
      ASSERT_OK(saver.save_async(report.step + 1));
      ASSERT_OK(saver.wait());
    });
  }
}

TEST_P(MirrorTest, OnlyRankZeroNeedsTheOption) {
  for (const int told : {0, 1}) {
    run_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
      std::vector<float> values(1);
      Variables variables;
      variables.add("w" + std::to_string(group->rank()), values);
      SaverOptions options;
      options.file_system = fs;
      options.group = group;
      if (group->rank() == told) options.mirror = mirror;
      absl::StatusOr<Saver> saver = Saver::open(variables, "/a/m", options);
      if (told != 0) {
        EXPECT_ERROR(saver, kInvalidArgument, "mirror", "rank 0");
        return;
      }
      ASSERT_OK(saver);
      ASSERT_OK(saver->save(1));
      ASSERT_OK(saver->wait());
      ASSERT_OK(saver->restore_latest());
      ASSERT_OK(saver->save(2));
    });
  }
}

}  // namespace
}  // namespace tfckpt::test
