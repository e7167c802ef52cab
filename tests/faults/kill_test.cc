// A real trainer is killed again and again while a real evaluator keeps reading.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/testing.h"
#include "tfckpt/history.h"
#include "tfckpt/restorer.h"
#include "tfckpt/watcher.h"

namespace tfckpt::test {
namespace {

constexpr size_t kKilledWeightBytes = 300000;

// In memory that the processes share.
struct Scoreboard {
  std::atomic<int64_t> acknowledged{0};
  std::atomic<int64_t> reads{0};
  std::atomic<bool> finished{false};
};

// A forked process, which is killed if it is still there at the end.
class Child {
 public:
  explicit Child(const std::function<absl::Status()>& body) : pid_(fork()) {
    if (pid_ != 0) return;
    const absl::Status status = body();
    if (!status.ok()) std::cerr << status << '\n';
    _exit(status.ok() ? 0 : 1);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(SIGKILL); }

  // Sends `signal`, unless it is 0, and gives the wait status.
  int end(int signal) {
    if (pid_ > 0) {
      kill(pid_, signal);
      waitpid(std::exchange(pid_, -1), &status_, 0);
    }
    return status_;
  }

  void send(int signal) const {
    if (pid_ > 0) kill(pid_, signal);
  }

  bool running() {
    if (pid_ > 0 && waitpid(pid_, &status_, WNOHANG) != 0) pid_ = -1;
    return pid_ > 0;
  }

 private:
  pid_t pid_;
  int status_ = -1;
};

absl::Status train_until_killed(Trainer& trainer, Scoreboard& board) {
  TFCKPT_ASSIGN_OR_RETURN(const RestoreReport report, trainer.start());
  for (int64_t step = report.step + 1;; ++step) {
    TFCKPT_RETURN_IF_ERROR(trainer.save(step));
    board.acknowledged = step;
    if (step % 3 == 0) TFCKPT_RETURN_IF_ERROR(trainer.save(step, 1));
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

uintmax_t bytes_in(const std::string& directory) {
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    bytes += entry.file_size();
  }
  return bytes;
}

class KillTest : public ::testing::TestWithParam<SavePath> {};

TEST_P(KillTest, NoAcknowledgedStepIsLostAndNoReadIsAMixture) {
  void* const page =
      mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);  // NOLINT(performance-no-int-to-ptr)
  Scoreboard& board = *new (page) Scoreboard;
  const LogCapture log;
  const TempDir folder;
  Trainer trainer(nullptr, folder / "m", GetParam(), kKilledWeightBytes);
  trainer.options.max_to_keep = 1;
  ASSERT_OK(trainer.start());
  const auto began = std::chrono::steady_clock::now();
  ASSERT_OK(trainer.save(1));
  const auto one_save = std::chrono::steady_clock::now() - began;
  trainer.stop();

  Child evaluator([&] { return evaluate_until_finished(folder.path(), board); });
  std::mt19937 random(static_cast<unsigned>(GetParam()));
  for (int round = 0; round < (exhaustive() ? 400 : 15); ++round) {
    const int64_t before = board.acknowledged;
    Child victim([&] { return train_until_killed(trainer, board); });
    // Every third one is left to finish a save, so the run advances on any machine.
    while (round % 3 == 0 && board.acknowledged == before && victim.running()) usleep(200);
    std::this_thread::sleep_for(one_save * (random() % 300) / 100);
    const int status = victim.end(SIGKILL);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "it failed by itself";

    ASSERT_OK(trainer.start());
    ASSERT_OK(check_read(trainer.model().version(), board.acknowledged));
    trainer.stop();
    // The newest, the one being written, and no more, however many saves were cut short.
    ASSERT_LT(bytes_in(folder.path()), 2.5 * kKilledWeightBytes);
  }
  board.finished = true;
  EXPECT_EQ(evaluator.end(0), 0);
  EXPECT_GT(board.reads, 0);

  ASSERT_OK_AND_ASSIGN(const RestoreReport report, trainer.start());
  ASSERT_OK(trainer.save(report.step + 1));
  EXPECT_EQ(survey(nullptr, folder.path()).value_or(""), absl::StrCat(report.step + 1, "*"));
  EXPECT_THAT(stray_files(*posix_file_system()->list(folder.path())), ::testing::IsEmpty());
  std::cout << "steps: " << report.step << ", reads: " << board.reads << '\n';
  munmap(page, sizeof(Scoreboard));
}

// Pins each checkpoint that it sees, and leaves a file in `receipts` for each pin that holds.
absl::Status pin_until_killed(const std::string& run, const TempDir& receipts,
                              const std::string& metric) {
  for (;;) {
    TFCKPT_ASSIGN_OR_RETURN(const CheckpointState state, get_checkpoint_state(run));
    // The oldest that is listed is the next to go.
    const std::string& prefix = state.all_model_checkpoint_paths.front();
    const std::string name = prefix.substr(prefix.rfind('/') + 1);
    const absl::Status status = annotate_checkpoint(prefix, {{{metric, 1}}, true});
    if (absl::IsNotFound(status)) continue;
    TFCKPT_RETURN_IF_ERROR(status);
    set_file_contents(receipts / absl::StrCat(name, " ", metric), "");
  }
}

TEST(RealEvaluatorTest, PinsHoldAndTrainingGoesOnWhileProcessesAreStoppedAndKilled) {
  void* const page =
      mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);  // NOLINT(performance-no-int-to-ptr)
  Scoreboard& board = *new (page) Scoreboard;
  const LogCapture log;
  const TempDir folder;
  const TempDir receipts;
  Trainer trainer(nullptr, folder / "m");
  trainer.options.max_to_keep = 2;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  trainer.stop();

  Child first([&] { return pin_until_killed(folder.path(), receipts, "first"); });
  Child second([&] { return pin_until_killed(folder.path(), receipts, "second"); });
  std::mt19937 random(1);
  for (int round = 0; round < (exhaustive() ? 300 : 12); ++round) {
    // It stays stopped while a trainer starts and saves twice.
    const Child& stopped = round % 2 == 0 ? first : second;
    stopped.send(SIGSTOP);
    const int64_t before = board.acknowledged;
    Child victim([&]() -> absl::Status {
      TFCKPT_ASSIGN_OR_RETURN(const RestoreReport report, trainer.start());
      for (int64_t step = report.step + 1;; board.acknowledged = step++)
        TFCKPT_RETURN_IF_ERROR(trainer.save(step));
    });
    while (board.acknowledged < before + 2 && victim.running()) usleep(200);
    stopped.send(SIGCONT);
    usleep(static_cast<useconds_t>(random() % 20000));
    const int status = victim.end(SIGKILL);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "it failed by itself";
  }
  while (visible_files(receipts.path()).empty() && first.running()) usleep(200);
  EXPECT_TRUE(WIFSIGNALED(first.end(SIGKILL)));
  EXPECT_TRUE(WIFSIGNALED(second.end(SIGKILL)));

  ASSERT_OK_AND_ASSIGN(const RestoreReport report, trainer.start());
  ASSERT_OK(trainer.train(report.step + 1, report.step + 2));
  std::vector<std::string> pins;
  ASSERT_OK_AND_ASSIGN(const auto checkpoints, list_checkpoints(folder.path()));
  for (const CheckpointInfo& info : checkpoints) {
    EXPECT_OK(info.status);
    for (const auto& [metric, value] : info.metrics)
      pins.push_back(
          absl::StrCat(info.pinned ? "m-" : "unpinned ", info.step.value_or(0), " ", metric));
  }
  EXPECT_THAT(visible_files(receipts.path()), ::testing::IsSubsetOf(pins));
  EXPECT_THAT(stray_files(*posix_file_system()->list(folder.path())), ::testing::IsEmpty());
  std::cout << "steps: " << report.step << ", pins: " << pins.size() << '\n';
  munmap(page, sizeof(Scoreboard));
}

TEST(RealEvaluatorTest, ASaverOfTheFirstReleaseIsNotAnnotatedBeside) {
  const TempDir folder;
  Trainer trainer(nullptr, folder / "m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  trainer.stop();
  // That release locks the whole file.
  const int fd = open((folder / ".tfckpt-checkpoint.state-lock").c_str(), O_RDWR | O_CLOEXEC);
  struct flock whole {};
  whole.l_type = F_WRLCK;
  ASSERT_EQ(fcntl(fd, F_OFD_SETLK, &whole), 0);
  EXPECT_ERROR(pin_checkpoint(folder / "m-1"), kFailedPrecondition, "0.1");
  EXPECT_EQ(survey(nullptr, folder.path()).value_or(""), "1*");
  close(fd);
  EXPECT_OK(pin_checkpoint(folder / "m-1"));
}

INSTANTIATE_TEST_SUITE_P(, KillTest, ::testing::ValuesIn(kSavePaths),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace tfckpt::test
