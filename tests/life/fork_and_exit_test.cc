// Every component survives a fork, exit() and being moved from.

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <optional>
#include <thread>
#include <vector>

#include "support/child_process.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

// Holds the first thread that comes to it until it is released.
class Turnstile {
 public:
  void hold_once() {
    if (used_.exchange(true)) return;
    arrived_.set_value();
    released_.get_future().wait();
  }
  void await_arrival() { arrived_.get_future().wait(); }
  void release() { released_.set_value(); }

 private:
  std::atomic<bool> used_{false};
  std::promise<void> arrived_;
  std::promise<void> released_;
};

class LifeTest : public ::testing::Test {
 protected:
  LifeTest() { variables_.add("w", w_); }

  std::vector<std::string> open_files() const {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      const std::string target = std::filesystem::read_symlink(entry);
      if (target.rfind(dir_.path(), 0) == 0) paths.push_back(target);
    }
    return paths;
  }

  // As exit(), except that the test program's own handlers, a leak check among them, do not run.
  static void end_exit_here() {
    std::atexit([] { _exit(HasFailure() ? 1 : 0); });
  }

  LogCapture log_;
  TempDir dir_;
  std::vector<float> w_ = std::vector<float>(1 << 20, 7);
  Variables variables_;
};

TEST_F(LifeTest, AChildForkedInMidSaveHoldsNoFileOfTheRun) {
  std::vector<float> frozen(1 << 20, 1);
  variables_.add("frozen", frozen).mark_frozen("frozen");
  Turnstile in_save;
  std::atomic<bool> second{false};
  SaverOptions options;
  options.transfer.progress = [&](uint64_t done, uint64_t /*total*/) {
    if (second && done > 0) in_save.hold_once();
  };
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, dir_ / "m", options));
  ASSERT_OK(saver.save(1));
  second = true;
  ASSERT_OK(saver.save_async(2));
  in_save.await_arrival();
  EXPECT_THAT(open_files(), ::testing::Contains(::testing::HasSubstr(".data-")));
  EXPECT_EQ(ending_of([&] { EXPECT_THAT(open_files(), ::testing::IsEmpty()); }), "exit 0");
  in_save.release();
  EXPECT_OK(saver.wait());
}

TEST_F(LifeTest, ExitFlushesAMirrorAndGivesUpOnOneThatFails) {
  set_file_contents(dir_ / "file", "");
  for (const std::string place : {"mirror", "file/mirror"}) {
    const auto child = [&] {
      end_exit_here();
      SaverOptions options;
      options.mirror = dir_ / place;
      ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, dir_ / "run/m", options));
      ASSERT_OK(saver.save_async(1));
      std::exit(0);
    };
    EXPECT_EQ(ending_of(child), "exit 0") << place;
  }
  EXPECT_OK(load_variable(dir_ / "mirror/m-1", "w"));
}

TEST_F(LifeTest, AChildKeepsReadersAndMayOpenItsOwnWriters) {
  std::optional<CheckpointReader> reader;
  SaverOptions options;
  options.on_commit = [&](const SaveReport& save) {
    reader = *CheckpointReader::open(save.prefix);
  };
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, dir_ / "m", options));
  ASSERT_OK(saver.save_async(1));
  ASSERT_OK(saver.wait());
  ASSERT_OK_AND_ASSIGN(const Tensor mapped, reader->map_tensor("w"));
  const auto child = [&] {
    EXPECT_OK(reader->verify("w"));
    EXPECT_EQ(mapped.values<float>()->back(), 7);
    EXPECT_OK(wait_for_new_checkpoint(dir_.path(), ""));
    SessionOptions own;
    own.checkpoint_dir = dir_ / "child";
    ASSERT_OK_AND_ASSIGN(auto session, MonitoredSession::open(variables_, own));
    EXPECT_OK(session.run([](Step&) {}));
    EXPECT_OK(session.close());
  };
  EXPECT_EQ(ending_of(child), "exit 0");
}

TEST_F(LifeTest, AChildIsRefusedAndItsDestructorsLeaveTheParentAlone) {
  SessionOptions options;
  options.checkpoint_dir = dir_ / "run";
  options.background_saves = false;
  ASSERT_OK_AND_ASSIGN(std::optional<MonitoredSession> session,
                       MonitoredSession::open(variables_, options));
  ASSERT_OK(session->run([](Step&) {}));
  ASSERT_OK_AND_ASSIGN(std::optional<CheckpointWriter> writer, CheckpointWriter::open(dir_ / "w"));
  ASSERT_OK(writer->add(variables_));
  HookList hooks(variables_, {});
  ASSERT_OK(hooks.begin());
  const auto before = visible_files(dir_ / "run");
  const auto child = [&] {
    end_exit_here();
    EXPECT_TRUE(session->should_stop());
    EXPECT_ERROR(session->run([](Step&) {}), kFailedPrecondition, "forked child");
    EXPECT_ERROR(session->close(), kFailedPrecondition, "forked child");
    EXPECT_ERROR(writer->finish(), kFailedPrecondition, "forked child");
    EXPECT_ERROR(hooks.end(), kFailedPrecondition, "forked child");
    session.reset();
    writer.reset();
    std::exit(2);
  };
  EXPECT_EQ(ending_of(child), "exit 0");
  EXPECT_EQ(visible_files(dir_ / "run"), before);
  EXPECT_OK(writer->finish());
  EXPECT_OK(session->close());
}

TEST_F(LifeTest, AChildCanLogThoughAThreadOfItsParentWasLogging) {
  Turnstile in_sink;
  std::string last;
  const LogSink previous = set_log_sink([&](LogLevel /*level*/, std::string_view message) {
    in_sink.hold_once();
    last = message;
  });
  std::thread logging([] { log_message(LogLevel::kInfo, "parent"); });
  in_sink.await_arrival();
  const auto child = [&] {
    log_message(LogLevel::kInfo, "child");
    EXPECT_EQ(last, "child");
  };
  EXPECT_EQ(ending_of(child), "exit 0");
  in_sink.release();
  logging.join();
  set_log_sink(previous);
}

TEST_F(LifeTest, ExitFinishesTheSaveAndTheSummariesBeforeStaticsAreDestroyed) {
  const auto child = [&] {
    end_exit_here();
    SummaryWriterOptions slow;
    slow.flush_secs = 1000;
    SummaryWriter writer = SummaryWriter::open(dir_ / "events", slow).value();
    SaverOptions options;
    options.snapshot_budget_bytes = 4096;
    options.transfer.progress = [](uint64_t done, uint64_t /*total*/) {
      if (done == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    };
    options.on_commit = [&](const SaveReport& save) {
      EXPECT_OK(writer.scalar("saved", 1, save.step));
    };
    Saver saver = Saver::open(variables_, dir_ / "m", options).value();
    EXPECT_OK(saver.save_async(1));
    static std::vector<float> newer_than_that_save(1 << 22, 3);
    EXPECT_OK(saver.wait());
    variables_.add("late", newer_than_that_save);
    const OverlappedSave copy = saver.save_overlapped(2).value();
    std::exit(2);
  };
  EXPECT_EQ(ending_of(child), "exit 0");
  ASSERT_OK_AND_ASSIGN(const Tensor late, load_variable(dir_ / "m-2", "late"));
  EXPECT_EQ(late.values<float>()->back(), 3);
  ASSERT_OK_AND_ASSIGN(auto events, EventReader::open(dir_ / "events"));
  int64_t last_step = 0;
  while (const auto event = events.next().value()) last_step = event->step;
  EXPECT_EQ(last_step, 2);
}

TEST_F(LifeTest, ACallbackOfABackgroundSaveMayCallExit) {
  const auto child = [&] {
    end_exit_here();
    SaverOptions options;
    options.on_commit = [](const SaveReport& /*save*/) { std::exit(2); };
    static Saver saver = Saver::open(variables_, dir_ / "m", options).value();
    EXPECT_OK(saver.save_async(1));
    pause();
  };
  EXPECT_EQ(ending_of(child), "exit 0");
  EXPECT_OK(load_variable(dir_.path(), "w"));
}

TEST_F(LifeTest, ASignalHandlerMayCallExitWhileTheSaverWaits) {
  const auto child = [&] {
    end_exit_here();
    std::signal(SIGUSR1, [](int) { std::exit(2); });  // NOLINT(bugprone-signal-handler)
    SaverOptions options;
    options.on_commit = [trainer = pthread_self()](const SaveReport& /*save*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      pthread_kill(trainer, SIGUSR1);
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    };
    Saver saver = Saver::open(variables_, dir_ / "m", options).value();
    EXPECT_OK(saver.save_async(1));
    EXPECT_OK(saver.wait());
  };
  EXPECT_EQ(ending_of(child), "exit 0");
}

// Gives the object after another has taken its place.
template <typename T>
T& emptied(T& object) {
  const T taker = std::move(object);
  return object;  // NOLINT(bugprone-use-after-move)
}

TEST_F(LifeTest, WhatWasMovedFromSaysSo) {
  ASSERT_OK_AND_ASSIGN(auto saver, Saver::open(variables_, dir_ / "m"));
  ASSERT_OK(saver.save(1));
  EXPECT_ERROR(emptied(saver).save(2), kFailedPrecondition, "moved from");
  ASSERT_OK_AND_ASSIGN(auto reader, CheckpointReader::open(dir_.path()));
  EXPECT_ERROR(emptied(reader).get_tensor("w"), kFailedPrecondition, "moved from");
  EXPECT_ERROR(Restorer(variables_).restore(reader), kFailedPrecondition, "moved from");
  EXPECT_THAT(reader.tensors(), ::testing::IsEmpty());
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(dir_ / "w"));
  EXPECT_ERROR(emptied(writer).finish(), kFailedPrecondition, "moved from");
  ASSERT_OK_AND_ASSIGN(auto summaries, SummaryWriter::open(dir_ / "events"));
  EXPECT_ERROR(emptied(summaries).flush(), kFailedPrecondition, "moved from");
  ASSERT_OK_AND_ASSIGN(auto session, MonitoredSession::open(variables_));
  EXPECT_ERROR(emptied(session).run([](Step&) {}), kFailedPrecondition, "moved from");
  EXPECT_TRUE(session.should_stop());
  EXPECT_EQ(session.global_step(), 0);
  HookList hooks(variables_, {});
  EXPECT_ERROR(emptied(hooks).begin(), kFailedPrecondition, "moved from");
}

}  // namespace
}  // namespace tfckpt::test
