// examples/pure_c.c, as a process that is killed.

#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

#include "support/child_process.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

ChildProcess start_example(const std::string& run, int64_t steps) {
  return {TFCKPT_EXAMPLE, {run, std::to_string(steps)}};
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
    ChildProcess child = start_example(killed, INT64_MAX);
    for (int looks = 0; looks < 12000 && latest_step(killed) <= reached; ++looks) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    ASSERT_EQ(child.kill(), ChildProcess::kKilled);
    ASSERT_GT(latest_step(killed), reached);
    reached = latest_step(killed);
  }
  const int64_t last = reached + 700;
  ASSERT_EQ(start_example(killed, last).wait(), "exit 0");
  ASSERT_EQ(start_example(whole, last).wait(), "exit 0");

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
