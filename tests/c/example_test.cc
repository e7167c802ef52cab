// examples/pure_c.c, as a process that is killed.

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <string>
#include <thread>

#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

pid_t start_example(const std::string& run, int64_t steps) {
  const std::string last = std::to_string(steps);
  const pid_t child = fork();
  if (child == 0) {
    execl(TFCKPT_EXAMPLE, TFCKPT_EXAMPLE, run.c_str(), last.c_str(), nullptr);
    _exit(127);
  }
  return child;
}

int wait_status(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

int64_t latest_step(const std::string& run) {
  const absl::StatusOr<CheckpointReader> reader = CheckpointReader::open(run);
  return reader.ok() ? reader->step().value().value() : 0;
}

TEST(CExampleTest, ResumesBitForBitAfterEachKill) {
  const TempDir dir;
  const LogCapture quiet;
  const std::string killed = dir / "killed", whole = dir / "whole";
  int64_t reached = 0;
  for (int kills = 0; kills < 3; ++kills) {
    const pid_t child = start_example(killed, INT64_MAX);
    ASSERT_GT(child, 0);
    for (int looks = 0; looks < 12000 && latest_step(killed) <= reached; ++looks) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    kill(child, SIGKILL);
    ASSERT_EQ(WTERMSIG(wait_status(child)), SIGKILL);
    ASSERT_GT(latest_step(killed), reached);
    reached = latest_step(killed);
  }
  const int64_t last = reached + 700;
  ASSERT_EQ(wait_status(start_example(killed, last)), 0);
  ASSERT_EQ(wait_status(start_example(whole, last)), 0);

  for (const char* name : {"kernel", "kernel/momentum", "rng", "global_step"}) {
    ASSERT_OK_AND_ASSIGN(const Tensor resumed, load_variable(killed, name));
    ASSERT_OK_AND_ASSIGN(const Tensor straight, load_variable(whole, name));
    EXPECT_TRUE(resumed.bytes() == straight.bytes()) << name;
  }
  ASSERT_OK_AND_ASSIGN(const auto history, list_checkpoints(killed));
  EXPECT_EQ(history.back().step, last);
  EXPECT_LT(history.back().metrics.at("loss"), 0.1);
}

}  // namespace
}  // namespace tfckpt::test
