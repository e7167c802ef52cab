#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "os/signals.h"
#include "support/child_process.h"
#include "train/trainer.h"

namespace tfckpt::test {
namespace {

volatile std::sig_atomic_t earlier_handler_calls = 0;
void earlier_handler(int /*signal*/) { earlier_handler_calls = earlier_handler_calls + 1; }

#ifdef _WIN32
// The C library's default action is to exit with 3.
auto ended_by(int /*signal*/) { return ::testing::ExitedWithCode(3); }
#else
auto ended_by(int signal) { return ::testing::KilledBySignal(signal); }
#endif

class SignalTest : public ::testing::Test, protected Trainer {
 protected:
  LogCapture log;
};

TEST_F(SignalTest, TheStepIsFinishedAndSaved) {
  for (const int signal : {SIGTERM, SIGINT}) {
    ASSERT_OK_AND_ASSIGN(auto session, open());
    const int64_t last = session.global_step() + 3;
    while (!session.should_stop()) {
      ASSERT_OK(session.run([&](Step& step) {
        if (step.number() == last) std::raise(signal);
        ++w;
      }));
    }
    EXPECT_EQ(session.stop_reason(), StopReason::kSignal);
    EXPECT_EQ(session.context().stop_signal(), signal);
    EXPECT_EQ(listed().back(), last);
    EXPECT_EQ(stored_w(last), last);
  }
  EXPECT_EQ(lines_with(log, "stopped"),
            (Lines{"stopped at step 3: received SIGTERM", "stopped at step 6: received SIGINT"}));
}

TEST_F(SignalTest, OneBetweenStepsStopsBeforeTheNext) {
  ASSERT_OK_AND_ASSIGN(auto session, open());
  ASSERT_OK(step(session));
  std::raise(SIGTERM);
  EXPECT_TRUE(session.should_stop());
  ASSERT_OK(session.close());
  EXPECT_EQ(checkpoints(), (Steps{0, 1}));
}

TEST_F(SignalTest, OneThatFollowsShouldStopDoesNotFailTheStep) {
  ASSERT_OK_AND_ASSIGN(auto session, open());
  ASSERT_FALSE(session.should_stop());
  std::raise(SIGTERM);
  ASSERT_OK(step(session));
  EXPECT_TRUE(session.should_stop());
}

TEST_F(SignalTest, AJobPreemptedInItsLastStepHasFinished) {
  options.last_step = 1;
  ASSERT_OK(train([](Step&) { return std::raise(SIGTERM), absl::OkStatus(); }));
  EXPECT_EQ(reason, StopReason::kLastStep);
}

TEST_F(SignalTest, EarlierHandlersComeBackWhenTheLastSessionCloses) {
  const auto original = std::signal(kSpareSignal, earlier_handler);
  earlier_handler_calls = 0;
  options.checkpoint_dir.clear();
  options.stop_signals = {kSpareSignal};
  ASSERT_OK_AND_ASSIGN(auto first, open());
  ASSERT_OK_AND_ASSIGN(auto second, open());
  ASSERT_OK(first.close());
  std::raise(kSpareSignal);
  EXPECT_TRUE(second.should_stop());
  EXPECT_EQ(earlier_handler_calls, 0);
  ASSERT_OK(second.close());
  std::raise(kSpareSignal);
  EXPECT_EQ(earlier_handler_calls, 1);
  std::signal(kSpareSignal, original);
}

TEST_F(SignalTest, OnlyTheListedSignalsAreTouched) {
  const auto original = std::signal(SIGTERM, earlier_handler);
  options.stop_signals = {SIGTERM, kUncatchableSignal};
  EXPECT_ERROR(open(), kInvalidArgument, "stop_signals has 9");
  options.stop_signals = {};
  ASSERT_OK_AND_ASSIGN(const auto session, open());
  EXPECT_EQ(std::signal(SIGTERM, original), &earlier_handler);
}

TEST_F(SignalTest, AForkedChildStillDiesOfTheFirst) {
  SKIP_ON_WINDOWS("fork");
  ASSERT_OK_AND_ASSIGN(const auto session, MonitoredSession::open(variables));
  EXPECT_EQ(ending_of([] { std::raise(SIGTERM); }), "signal 15");
  EXPECT_FALSE(session.should_stop());
}

TEST_F(SignalTest, RepeatsWithinAMomentAreOneRequestEvenPastTheClose) {
  ASSERT_OK_AND_ASSIGN(auto session, open());
  ASSERT_OK(session.run([](Step&) {
    for (const int signal : {SIGTERM, SIGTERM, SIGINT}) std::raise(signal);
  }));
  std::thread late([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::raise(SIGTERM);
  });
  EXPECT_OK(session.close());
  late.join();
  EXPECT_EQ(session.context().stop_signal(), SIGTERM);
  EXPECT_EQ(checkpoints(), (Steps{0, 1}));
}

TEST(SignalDeathTest, ALaterSignalGetsItsDefaultAction) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const int second : {SIGTERM, SIGINT}) {
    const auto twice = [second] {
      std::signal(second, earlier_handler);
      const auto session = MonitoredSession::open(Variables());
      std::raise(SIGTERM);
      if (session.ok() && session->should_stop()) log_message(LogLevel::kInfo, "survived one");
      std::this_thread::sleep_for(os::SignalWatch::kRepeatWindow);
      std::raise(second);
    };
    EXPECT_EXIT(twice(), ended_by(second), "survived one");
  }
}

}  // namespace
}  // namespace tfckpt::test
