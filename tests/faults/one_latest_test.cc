// Every caller takes the same checkpoint as the latest, whatever was done to the directory.

#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/history.h"

namespace tfckpt::test {
namespace {

constexpr char kState[] = "/run/checkpoint";
constexpr char kLedger[] = "/run/.tfckpt-checkpoint.ledger";

class OneLatestTest : public ::testing::Test {
 protected:
  // A process that resumes, and for each number saves that step, or rewinds to minus it.
  void train(const std::vector<int>& moves, int max_to_keep = 5) {
    Trainer trainer(fs_, "/run/m");
    trainer.options.max_to_keep = max_to_keep;
    ASSERT_OK(trainer.start());
    for (const int move : moves) {
      ASSERT_OK(move > 0 ? trainer.save(move)
                         : trainer.saver().rewind_to(trainer.prefix(-move)).status());
    }
  }

  void erase_files(const std::string& start) {
    for (const std::string& name : fs_->names("/run")) {
      if (absl::StartsWith(name, start)) fs_->erase("/run/" + name);
    }
  }

  void cut_short(int step) {
    const std::string data = absl::StrCat("/run/m-", step, ".data-00000-of-00001");
    if (fs_->get(data)) fs_->put(data, "short");
  }

  void name_in_state_file(int step, bool keep_list) {
    const std::string text = fs_->get(kState).value_or("");
    const size_t rest = text.find('\n');
    fs_->put(kState,
             absl::StrCat("model_checkpoint_path: \"m-", step, "\"",
                          keep_list && rest != std::string::npos ? text.substr(rest) : "\n"));
  }

  // Checks that all callers agree, each on a copy of the disk. Gives their prefix, or "none".
  std::string agreed_latest() {
    const auto copy = [&] {
      return std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), fs_->disk());
    };
    std::string latest = latest_checkpoint("/run", {"checkpoint", fs_}).value_or("none");

    Trainer trainer(copy(), "/run/m");
    const absl::StatusOr<RestoreReport> resumed = trainer.start();
    EXPECT_EQ(resumed.ok() && !resumed->prefix.empty() ? resumed->prefix : "none", latest)
        << resumed.status();

    const DirectoryOptions repaired{"checkpoint", copy()};
    EXPECT_EQ(repair_checkpoint_state("/run", repaired).value_or("none"), latest);
    if (latest == "none") return latest;
    EXPECT_EQ(get_checkpoint_state("/run", repaired)->model_checkpoint_path, latest);

    // A reader stops at a later one that has an index, to report its damage.
    ReaderOptions options;
    options.file_system = fs_;
    const absl::StatusOr<CheckpointReader> reader = CheckpointReader::open("/run", options);
    if (!reader.ok() || reader->prefix() != latest) {
      EXPECT_TRUE(absl::IsDataLoss(stored_version(fs_, "/run").status()));
    }
    return latest;
  }

  std::shared_ptr<SimulatedFileSystem> fs_ = std::make_shared<SimulatedFileSystem>();
  LogCapture log_;
};

TEST_F(OneLatestTest, ALostStateFileDoesNotBringBackWhatARewindLeft) {
  train({300, 600, 900, -300, 400});
  fs_->erase(kState);
  EXPECT_EQ(agreed_latest(), "/run/m-400");
  train({500}, 1);
  EXPECT_EQ(survey(fs_, "/run").value_or(""), "500* [600] [900]");
}

TEST_F(OneLatestTest, NorWhatTheLedgerHadNeverHeardOf) {
  train({300, 600, 900});
  fs_->erase(kLedger);
  name_in_state_file(300, /*keep_list=*/false);
  train({400});
  fs_->erase(kState);
  EXPECT_EQ(agreed_latest(), "/run/m-400");
}

TEST_F(OneLatestTest, WithoutAStateFileWhatIsPassedOverIsNamed) {
  train({300, 600, -300});
  fs_->erase(kState);
  const auto warnings_of = [](const auto& call) {
    const LogCapture log;
    call();
    return log.text();
  };
  const auto read = [&] { EXPECT_OK(stored_version(fs_, "/run").status()); };
  EXPECT_TRUE(absl::StrContains(warnings_of(read), "m-600"));
  EXPECT_TRUE(absl::StrContains(warnings_of([&] { train({}); }), "m-600"));
  fs_->put(kLedger, "garbled");
  EXPECT_TRUE(absl::StrContains(warnings_of(read), kLedger));
}

TEST_F(OneLatestTest, RepairKeepsTheBranchThatAnUnrecordedStepContinues) {
  train({300, 600, 900, -300, 400});
  const std::string old_ledger = fs_->get(kLedger).value_or("");
  train({500});
  fs_->put(kLedger, old_ledger);
  fs_->erase(kState);
  EXPECT_EQ(repair_checkpoint_state("/run", {"checkpoint", fs_}).value_or(""), "/run/m-500");
  cut_short(500);
  EXPECT_EQ(agreed_latest(), "/run/m-400");
}

TEST_F(OneLatestTest, ALedgerThatIsOutOfDateYieldsToLaterSteps) {
  train({300});
  const std::string old_ledger = fs_->get(kLedger).value_or("");
  train({600, 900});
  fs_->put(kLedger, old_ledger);
  fs_->erase(kState);
  EXPECT_EQ(agreed_latest(), "/run/m-900");
}

TEST_F(OneLatestTest, SteppingBackToALostCheckpointFallsFurtherBack) {
  for (const bool keep_list : {true, false}) {
    fs_ = std::make_shared<SimulatedFileSystem>();
    train({300, 600, 900});
    name_in_state_file(600, keep_list);
    keep_list ? erase_files("m-600.") : cut_short(600);
    EXPECT_EQ(agreed_latest(), "/run/m-300");
  }
}

TEST_F(OneLatestTest, WhatWasLeftBehindIsOfferedButNotTaken) {
  train({300, 600});
  name_in_state_file(300, /*keep_list=*/true);
  cut_short(300);
  EXPECT_EQ(agreed_latest(), "none");
  EXPECT_ERROR(latest_checkpoint("/run", {"checkpoint", fs_}), kDataLoss, "m-600", "name it");
  EXPECT_ERROR(Trainer(fs_, "/run/m").start(), kDataLoss, "m-600", "rewind_to");
  name_in_state_file(600, /*keep_list=*/true);
  EXPECT_EQ(agreed_latest(), "/run/m-600");
}

TEST_F(OneLatestTest, ASaverRefusesATieToo) {
  train({7});
  fs_->put("/run/m-007.index", fs_->get("/run/m-7.index").value_or(""));
  fs_->put("/run/m-007.data-00000-of-00001", fs_->get("/run/m-7.data-00000-of-00001").value_or(""));
  fs_->erase(kState);
  fs_->erase(kLedger);
  EXPECT_ERROR(Trainer(fs_, "/run/m").start(), kFailedPrecondition, "m-007", "m-7");
}

TEST_F(OneLatestTest, AllAgreeAfterRandomEditsAndDamage) {
  constexpr int kSteps = 8;
  int found = 0;
  int refused = 0;
  for (unsigned seed = 0; seed < (exhaustive() ? 3000U : 60U) && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](int count) {
      return static_cast<int>(random() % static_cast<unsigned>(count));
    };
    fs_ = std::make_shared<SimulatedFileSystem>();
    train({1, 2, 3, 4, 5}, pick(2) * 4);
    const std::string old_ledger = fs_->get(kLedger).value_or("");
    const std::string old_state = fs_->get(kState).value_or("");
    train(pick(2) == 0 ? std::vector{6, 7} : std::vector{6, 7, -5 - pick(2), 6 + pick(3)},
          pick(2) * 4);

    for (int round = 0; round < 5; ++round) {
      const int step = 1 + pick(kSteps);
      const int harm = pick(11);
      SCOPED_TRACE(
          absl::StrCat("seed ", seed, ", round ", round, ": harm ", harm, " to step ", step));
      if (harm <= 1) name_in_state_file(step, /*keep_list=*/harm == 0);
      if (harm == 2) fs_->erase(kState);
      if (harm == 3) fs_->put(kState, pick(2) == 0 ? "<<<<<<<" : old_state);
      if (harm == 4) fs_->erase(kLedger);
      if (harm == 5) fs_->put(kLedger, pick(2) == 0 ? "garbled" : old_ledger);
      if (harm == 6) erase_files(absl::StrCat("m-", step, "."));
      if (harm == 7) erase_files(absl::StrCat("m-", step, ".index"));
      if (harm == 8) erase_files(absl::StrCat("m-", step, ".data"));
      if (harm == 9) cut_short(step);
      if (harm == 10) {
        for (int earlier = 1; earlier <= step; ++earlier) cut_short(earlier);
      }
      ++(agreed_latest() == "none" ? refused : found);
    }
  }
  EXPECT_GT(found, refused);
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace tfckpt::test
