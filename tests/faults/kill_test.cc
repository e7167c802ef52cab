// A real trainer is killed again and again while a real evaluator keeps reading.

#include <atomic>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/child_process.h"
#include "support/testing.h"
#include "tfckpt/history.h"
#include "tfckpt/restorer.h"
#include "tfckpt/watcher.h"

namespace tfckpt::test {
namespace {

constexpr size_t kKilledWeightBytes = 300000;

// In a file that all the processes map.
struct Scoreboard {
  std::atomic<int64_t> trainers_begun;
  std::atomic<int64_t> acknowledged;
  std::atomic<int64_t> reads;
  std::atomic<bool> finished;
};

std::shared_ptr<Scoreboard> open_scoreboard(const std::string& path) {
  return std::static_pointer_cast<Scoreboard>(map_shared(path, sizeof(Scoreboard)));
}

absl::Status train_until_killed(Trainer& trainer, bool repeats_steps, Scoreboard& board) {
  ++board.trainers_begun;
  TFCKPT_ASSIGN_OR_RETURN(const RestoreReport report, trainer.start());
  for (int64_t step = report.step + 1;; ++step) {
    TFCKPT_RETURN_IF_ERROR(trainer.save(step));
    board.acknowledged = step;
    if (repeats_steps && step % 3 == 0) TFCKPT_RETURN_IF_ERROR(trainer.save(step, 1));
  }
}

absl::Status check_read(const std::string& version, int64_t acknowledged) {
  if (version != "mixture" && std::stoll(version) >= acknowledged) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("read ", version, " after step ", acknowledged));
}

absl::Status evaluate_until_finished(const std::string& directory, Scoreboard& board) {
  WatchOptions options;
  options.timeout_secs = 0;
  CheckpointIterator checkpoints(directory, options);
  Model model(kKilledWeightBytes);
  for (; !board.finished; ++board.reads) {
    const int64_t acknowledged = board.acknowledged;
    const absl::StatusOr<std::string> version = stored_version(nullptr, directory);
    if (!absl::IsAborted(version.status())) {
      TFCKPT_RETURN_IF_ERROR(version.status());
      TFCKPT_RETURN_IF_ERROR(check_read(*version, acknowledged));
    }

    // The iterator retries by itself, and what it gives stays readable.
    const absl::StatusOr<CheckpointReader> reader = checkpoints.next();
    TFCKPT_RETURN_IF_ERROR(list_checkpoints(directory).status());
    if (absl::IsDeadlineExceeded(reader.status())) continue;
    TFCKPT_RETURN_IF_ERROR(reader.status());
    TFCKPT_RETURN_IF_ERROR(Restorer(model.variables()).restore(*reader).status());
    TFCKPT_RETURN_IF_ERROR(check_read(model.version(), acknowledged));
  }
  return absl::OkStatus();
}

// Pins each checkpoint that it sees, and leaves a file in `receipts` for each pin that holds.
absl::Status pin_until_killed(const std::string& run, const std::string& receipts,
                              const std::string& metric) {
  for (;;) {
    TFCKPT_ASSIGN_OR_RETURN(const CheckpointState state, get_checkpoint_state(run));
    // The oldest that is listed is the next to go.
    const std::string& prefix = state.all_model_checkpoint_paths.front();
    const std::string name = prefix.substr(prefix.rfind('/') + 1);
    const absl::Status status = annotate_checkpoint(prefix, {{{metric, 1}}, true});
    if (absl::IsNotFound(status)) continue;
    TFCKPT_RETURN_IF_ERROR(status);
    set_file_contents(absl::StrCat(receipts, "/", name, " ", metric), "");
  }
}

// The arguments are the role, the run, the scoreboard, and what the role takes.
absl::Status play_role(const ChildProcess::Arguments& arguments) {
  const LogCapture log;
  const std::string& role = arguments.at(0);
  const std::string& run = arguments.at(1);
  const std::shared_ptr<Scoreboard> board = open_scoreboard(arguments.at(2));
  if (role == "evaluate") return evaluate_until_finished(run, *board);
  if (role == "pin") return pin_until_killed(run, arguments.at(3), arguments.at(4));
  if (role == "train_two") {
    Trainer trainer(nullptr, run + "/m");
    trainer.options.max_to_keep = 2;
    return train_until_killed(trainer, /*repeats_steps=*/false, *board);
  }
  Trainer trainer(nullptr, run + "/m", SavePath{std::stoi(arguments.at(3))}, kKilledWeightBytes);
  trainer.options.max_to_keep = 1;
  return train_until_killed(trainer, /*repeats_steps=*/true, *board);
}

int child_main(const ChildProcess::Arguments& arguments) {
  const absl::Status status = play_role(arguments);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}

class WatchedRun {
 protected:
  WatchedRun() {
    set_file_contents(scratch_ / "board", std::string(sizeof(Scoreboard), '\0'));
    board_ = open_scoreboard(scratch_ / "board");
  }

  ChildProcess start(const std::string& role, ChildProcess::Arguments more = {}) {
    more.insert(more.begin(), {role, folder_.path(), scratch_ / "board"});
    return {child_main, more};
  }

  // Returns early if `child` ends.
  template <typename Condition>
  static void wait_until(ChildProcess& child, Condition condition) {
    while (!condition() && child.running())
      std::this_thread::sleep_for(std::chrono::microseconds(200));
  }

  const LogCapture log_;
  const TempDir folder_;
  const TempDir scratch_;
  std::shared_ptr<Scoreboard> board_;
};

uintmax_t bytes_in(const std::string& directory) {
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    bytes += entry.file_size();
  }
  return bytes;
}

class KillTest : public ::testing::TestWithParam<SavePath>, protected WatchedRun {};

TEST_P(KillTest, NoAcknowledgedStepIsLostAndNoReadIsAMixture) {
  Trainer trainer(nullptr, folder_ / "m", GetParam(), kKilledWeightBytes);
  trainer.options.max_to_keep = 1;
  ASSERT_OK(trainer.start());
  const auto began = std::chrono::steady_clock::now();
  ASSERT_OK(trainer.save(1));
  const auto one_save = std::chrono::steady_clock::now() - began;
  trainer.stop();

  ChildProcess evaluator = start("evaluate");
  std::mt19937 random(static_cast<unsigned>(GetParam()));
  for (int round = 0; round < (exhaustive() ? 400 : 15); ++round) {
    const int64_t before = board_->acknowledged;
    ChildProcess victim = start("train", {absl::StrCat(static_cast<int>(GetParam()))});
    wait_until(victim, [&] { return board_->trainers_begun > round; });
    // Every third one is left to finish a save, so the run advances on any machine.
    if (round % 3 == 0) wait_until(victim, [&] { return board_->acknowledged != before; });
    std::this_thread::sleep_for(one_save * (random() % 300) / 100);
    ASSERT_EQ(victim.kill(), ChildProcess::kKilled) << "it failed by itself";

    ASSERT_OK(trainer.start());
    ASSERT_OK(check_read(trainer.model().version(), board_->acknowledged));
    trainer.stop();
    // The newest, the one being written, and no more, however many saves were cut short.
    ASSERT_LT(bytes_in(folder_.path()), 2.5 * kKilledWeightBytes);
  }
  board_->finished = true;
  EXPECT_EQ(evaluator.wait(), "exit 0");
  EXPECT_GT(board_->reads, 0);

  ASSERT_OK_AND_ASSIGN(const RestoreReport report, trainer.start());
  ASSERT_OK(trainer.save(report.step + 1));
  EXPECT_EQ(survey(nullptr, folder_.path()).value_or(""), absl::StrCat(report.step + 1, "*"));
  EXPECT_THAT(stray_files(*posix_file_system()->list(folder_.path())), ::testing::IsEmpty());
  std::cout << "steps: " << report.step << ", reads: " << board_->reads << '\n';
}

class RealEvaluatorTest : public ::testing::Test, protected WatchedRun {};

TEST_F(RealEvaluatorTest, PinsHoldAndTrainingGoesOnWhileProcessesAreStoppedAndKilled) {
  const TempDir receipts;
  Trainer trainer(nullptr, folder_ / "m");
  trainer.options.max_to_keep = 2;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  trainer.stop();

  ChildProcess first = start("pin", {receipts.path(), "first"});
  ChildProcess second = start("pin", {receipts.path(), "second"});
  std::mt19937 random(1);
  for (int round = 0; round < (exhaustive() ? 300 : 12); ++round) {
    // It stays stopped while a trainer starts and saves twice. Not on Windows, where a process that
    // is stopped with the ledger or its replacement open can make a save fail.
    [[maybe_unused]] ChildProcess& stopped = round % 2 == 0 ? first : second;
    if constexpr (!kWindows) stopped.set_paused(true);
    const int64_t before = board_->acknowledged;
    ChildProcess victim = start("train_two");
    wait_until(victim, [&] { return board_->acknowledged >= before + 2; });
    if constexpr (!kWindows) stopped.set_paused(false);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20000));
    ASSERT_EQ(victim.kill(), ChildProcess::kKilled) << "it failed by itself";
  }
  wait_until(first, [&] { return !visible_files(receipts.path()).empty(); });
  EXPECT_EQ(first.kill(), ChildProcess::kKilled);
  EXPECT_EQ(second.kill(), ChildProcess::kKilled);

  ASSERT_OK_AND_ASSIGN(const RestoreReport report, trainer.start());
  ASSERT_OK(trainer.train(report.step + 1, report.step + 2));
  std::vector<std::string> pins;
  ASSERT_OK_AND_ASSIGN(const auto checkpoints, list_checkpoints(folder_.path()));
  for (const CheckpointInfo& info : checkpoints) {
    EXPECT_OK(info.status);
    for (const auto& [metric, value] : info.metrics)
      pins.push_back(
          absl::StrCat(info.pinned ? "m-" : "unpinned ", info.step.value_or(0), " ", metric));
  }
  EXPECT_THAT(visible_files(receipts.path()), ::testing::IsSubsetOf(pins));
  EXPECT_THAT(stray_files(*posix_file_system()->list(folder_.path())), ::testing::IsEmpty());
  std::cout << "steps: " << report.step << ", pins: " << pins.size() << '\n';
}

INSTANTIATE_TEST_SUITE_P(, KillTest, ::testing::ValuesIn(kSavePaths),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace tfckpt::test

// ChildProcess starts this program again on Windows, with a role where flags would be.
int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  return argc > 3 ? tfckpt::test::child_main({argv + 1, argv + argc}) : RUN_ALL_TESTS();
}
