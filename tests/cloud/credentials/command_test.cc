#include "os/command.h"

#include <chrono>
#include <string>

#include "support/testing.h"

namespace tfckpt::os {
namespace {

constexpr std::chrono::seconds kAmpleTime(60);

TEST(RunCommandTest, GivesMoreOutputThanAPipeHolds) {
  ASSERT_OK_AND_ASSIGN(const std::string output,
                       run_command("cat; head -c 200000 /dev/zero", kAmpleTime, 200000));
  EXPECT_EQ(output, std::string(200000, '\0'));
}

TEST(RunCommandTest, DoesNotWaitForWhatTheCommandLeavesRunning) {
  // The background job ends when its pipe is closed.
  ASSERT_OK_AND_ASSIGN(
      const std::string output,
      run_command("echo a; while sleep 0.2 && echo; do :; done &", kAmpleTime, 99));
  EXPECT_EQ(output.substr(0, 2), "a\n");
}

TEST(RunCommandTest, EndsACommandThatPassesALimit) {
  EXPECT_ERROR(run_command("exec sleep 600", std::chrono::milliseconds(20), 9), kDeadlineExceeded,
               "20 ms");
  EXPECT_ERROR(run_command("exec yes", kAmpleTime, 9), kResourceExhausted, "9 bytes");
}

TEST(RunCommandTest, ReportsASignal) {
  EXPECT_ERROR(run_command("kill -9 $$", kAmpleTime, 9), kFailedPrecondition, "signal 9");
}

}  // namespace
}  // namespace tfckpt::os
