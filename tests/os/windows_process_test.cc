// Console events, the environment and child processes on Windows.

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "os/command.h"
#include "os/environment.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/windows/win32.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::os {
namespace {

// Does to this process alone what a console does: it runs the handlers on a new thread.
Handle send_console_event(DWORD event) {
  auto* const run_handlers = loaded_function<DWORD(void*)>(L"kernelbase", "CtrlRoutine");
  return Handle(CreateThread(nullptr, 0, run_handlers, reinterpret_cast<void*>(uintptr_t{event}), 0,
                             nullptr));
}

bool has_ended(const Handle& thread, DWORD wait_ms) {
  return WaitForSingleObject(thread.get(), wait_ms) == WAIT_OBJECT_0;
}

int signal_from(DWORD event, const std::vector<int>& watched) {
  SignalWatch watch;
  EXPECT_OK(watch.start(watched));
  EXPECT_TRUE(has_ended(send_console_event(event), 60'000));
  return watch.stop();
}

TEST(WindowsSignalTest, KeysBecomeSignals) {
  SetConsoleCtrlHandler(nullptr, FALSE);  // Whoever started the test may have turned Ctrl-C off.
  EXPECT_EQ(signal_from(CTRL_C_EVENT, {SIGTERM, SIGINT}), SIGINT);
  EXPECT_EQ(signal_from(CTRL_BREAK_EVENT, {SIGTERM, SIGINT}), SIGTERM);
  EXPECT_EQ(signal_from(CTRL_BREAK_EVENT, {SIGTERM, SIGBREAK}), SIGBREAK);
  EXPECT_ERROR(SignalWatch().start({SIGSEGV}), kInvalidArgument, "no signal that can be caught");
}

TEST(WindowsSignalTest, ALateSecondCtrlCEndsTheProcess) {
  const auto press_twice = [] {
    SetConsoleCtrlHandler(nullptr, FALSE);
    SignalWatch watch;
    watch.start({SIGINT}).IgnoreError();
    has_ended(send_console_event(CTRL_C_EVENT), 60'000);
    watch.wait_out_repeats();
    Sleep(50);
    std::fprintf(stderr, "alive after signal %d\n", watch.received());
    std::fflush(stderr);
    has_ended(send_console_event(CTRL_C_EVENT), 60'000);
    std::exit(0);
  };
  EXPECT_EXIT(
      press_twice(), [](int status) { return status != 0; }, "alive after signal 2");
}

// Exits with 0 only if the handler is still holding the process after the save.
void train_until_the_console_closes() {
  bool is_saved = false;
  Handle handler;
  {
    const test::TempDir dir;
    std::vector<float> weights(3);
    Variables variables;
    variables.add("w", weights);
    Saver saver = Saver::open(variables, dir / "m").value();
    saver.stop_on_signals().IgnoreError();
    handler = send_console_event(CTRL_CLOSE_EVENT);
    absl::Status status;
    for (int64_t step = 1; status.ok(); ++step) status = saver.save_if_due(step).status();
    std::fprintf(stderr, "%s\n", status.ToString().c_str());
    is_saved = latest_checkpoint(dir.path()).ok();
  }
  std::exit(is_saved && !has_ended(handler, 100) ? 0 : 1);
}

TEST(WindowsSignalTest, ClosingTheConsoleWaitsForTheSave) {
  EXPECT_EXIT(train_until_the_console_closes(), ::testing::ExitedWithCode(0),
              "received SIGTERM and stopped at step .*, which is saved");
}

TEST(WindowsProcessTest, TheEnvironmentIsInUtf8) {
  ASSERT_TRUE(
      SetEnvironmentVariableW(L"TFCKPT_TEST", (L"\u6a21" + std::wstring(300, L'a')).c_str()));
  EXPECT_EQ(environment_variable("TFCKPT_TEST"), "模" + std::string(300, 'a'));
  ASSERT_TRUE(SetEnvironmentVariableW(L"TFCKPT_TEST", nullptr));
  EXPECT_EQ(environment_variable("TFCKPT_TEST"), "");
}

TEST(WindowsProcessTest, KnowsItsMachine) {
  EXPECT_GE(usable_cores(), 1);
  EXPECT_NE(find_loaded_function("kernel32.dll", "Sleep"), nullptr);
  EXPECT_EQ(find_loaded_function("absent.dll", "Sleep"), nullptr);
  EXPECT_EQ(local_time(1'000'000'000).tm_year, 101);
  EXPECT_LE(local_time(-1).tm_year, 70);
}

TEST(WindowsProcessTest, RunsACommandWithinItsLimits) {
  constexpr std::chrono::minutes kLong(1);
  constexpr char kForever[] = "for /l %i in (1,1,100000000) do @";
  EXPECT_EQ(run_command(R"(echo {"a b": 1}& echo hidden 1>&2)", kLong, 100).value(),
            "{\"a b\": 1}\r\n");
  EXPECT_ERROR(run_command("exit 7", kLong, 100), kFailedPrecondition, "status 7");
  EXPECT_ERROR(run_command(kForever + std::string("echo words"), kLong, 100), kResourceExhausted,
               "100 bytes");
  EXPECT_ERROR(run_command(kForever + std::string("cd ."), std::chrono::milliseconds(200), 100),
               kDeadlineExceeded, "200 ms");
}

}  // namespace
}  // namespace tfckpt::os
