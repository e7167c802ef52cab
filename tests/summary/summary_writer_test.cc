#include "tfckpt/summary_writer.h"

#include <chrono>
#include <cmath>
#include <thread>

#include "summary/event_testing.h"
#include "support/child_process.h"

namespace tfckpt::test {
namespace {

class SummaryWriterTest : public SimulatedRun {
 protected:
  bool eventually_has_a_point() const {
    for (int tries = 0; tries < 6000 && history().tags.empty(); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return !history().tags.empty();
  }
};

TEST_F(SummaryWriterTest, WritesTheBytesOfTensorFlow) {
  options.filename_suffix = ".eval";
  SummaryWriter writer = open();
  ASSERT_OK(writer.scalar("loss", 0.5, 1));
  ASSERT_OK(writer.flush());
  EXPECT_THAT(writer.path(), ::testing::StartsWith("/run/events.out.tfevents.1700000000."));
  EXPECT_THAT(writer.path(), ::testing::EndsWith(".eval"));
  constexpr char kExpected[] =
      "\x18\0\0\0\0\0\0\0\xa3\x7f\x4b\x22\x09\0\0\0\x40\xfc\x54\xd9\x41\x1a\x0d"
      "brain.Event:2\xec\xed\x8f\x9d"
      "\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d\x09\0\0\0\x40\xfc\x54\xd9\x41\x10\x01\x2a\x0d\x0a\x0b"
      "\x0a\x04loss\x15\0\0\0\x3f\x8d\xb0\x2e\x39";
  EXPECT_EQ(fs->get(writer.path()), std::string(kExpected, sizeof(kExpected) - 1));
}

TEST_F(SummaryWriterTest, ScopesNestAndShareTheFile) {
  {
    SummaryWriter inner = open().scope("train/").scope("").scope("dense");
    ASSERT_OK(inner.scalar("s", 1, 1));
    ASSERT_OK(inner.histogram("h", std::vector<double>{1}, 1));
    ASSERT_OK(inner.image("i", {0, 1}, {1, 2}, 1, {1}));
    ASSERT_OK(inner.text("t", "x", 1));
  }
  std::vector<std::string> tags;
  for (const auto& [tag, series] : history().tags) tags.push_back(tag);
  EXPECT_THAT(tags, ::testing::ElementsAre("train/dense/h", "train/dense/i/image", "train/dense/s",
                                           "train/dense/t"));
  EXPECT_EQ(fs->names("/run").size(), 1U);
  EXPECT_EQ(fs->open_handles(), 0);
}

TEST_F(SummaryWriterTest, ASummaryIsOneEventAndAMistakeCostsOnlyItsValue) {
  const Summary summary = Summary().scalar("a", 1).histogram("bad", {NAN}).text("b", "x");
  EXPECT_ERROR(open().write(summary, 7), kInvalidArgument, "\"bad\"");
  const Event event = events().back();
  EXPECT_EQ(event.step, 7);
  EXPECT_EQ(event.values.size(), 2U);
}

TEST_F(SummaryWriterTest, TheTimerWritesForAnIdleWriter) {
  options.flush_secs = 0.01;
  SummaryWriter writer = open();
  ASSERT_OK(writer.scalar("loss", 1, 1));
  EXPECT_TRUE(eventually_has_a_point());
}

TEST_F(SummaryWriterTest, ACheckpointMarkFlushes) {
  SummaryWriter writer = open();
  ASSERT_OK(writer.scalar("loss", 1, 1));
  ASSERT_OK(writer.mark_checkpoint("run/model.ckpt-1", 1));
  ASSERT_TRUE(eventually_has_a_point());
  EXPECT_EQ(events().back().text, "run/model.ckpt-1");
}

TEST_F(SummaryWriterTest, ThreadsShareAWriter) {
  options.max_pending_bytes = 500;
  options.wait_when_full = true;
  SummaryWriter writer = open();
  std::vector<std::thread> threads;
  for (const char* name : {"a", "b", "c"}) {
    threads.emplace_back([own = writer.scope(name)]() mutable {
      for (int step = 1; step <= 200; ++step) {
        EXPECT_OK(own.scalar("loss", step, step));
        if (step % 50 == 0) {
          EXPECT_OK(own.flush());
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const char* tag : {"a/loss", "b/loss", "c/loss"}) EXPECT_EQ(steps(tag).size(), 200U);
}

TEST_F(SummaryWriterTest, ClosingEndsEveryCopy) {
  SummaryWriter writer = open();
  SummaryWriter copy = writer;
  ASSERT_OK(writer.close());
  EXPECT_EQ(fs->open_handles(), 0);
  EXPECT_ERROR(copy.scalar("loss", 1, 1), kFailedPrecondition, "closed");
  EXPECT_ERROR(copy.flush(), kFailedPrecondition, "closed");
  EXPECT_OK(copy.close());
  const SummaryWriter taken = std::move(writer);
  EXPECT_ERROR(writer.flush(), kFailedPrecondition, "moved");  // NOLINT(*-use-after-move,*.Move)
}

TEST_F(SummaryWriterTest, AForkedChildIsRefusedAndDoesNotHang) {
  SKIP_ON_WINDOWS("fork");
  std::optional<SummaryWriter> writer = open();
  ASSERT_OK(writer->scalar("loss", 1, 1));
  const auto child = [&] {
    EXPECT_ERROR(writer->scalar("loss", 1, 2), kFailedPrecondition);
    EXPECT_ERROR(writer->close(), kFailedPrecondition);
    writer.reset();
  };
  EXPECT_EQ(test::ending_of(child), "exit 0");
  ASSERT_OK(writer->close());
  EXPECT_EQ(steps("loss"), Steps{1});
}

TEST_F(SummaryWriterTest, RefusesBadOptionsAndTags) {
  EXPECT_ERROR(open().scalar("", 1, 1), kInvalidArgument, "needs a tag");
  fs->put("/file", "");
  EXPECT_FALSE(SummaryWriter::open("/file", options).ok());
  options.clock = [] { return NAN; };
  EXPECT_ERROR(SummaryWriter::open("/run", options), kInvalidArgument, "clock");
  options.filename_suffix = "/x";
  EXPECT_ERROR(SummaryWriter::open("/run", options), kInvalidArgument, "filename_suffix");
  options.flush_secs = NAN;
  EXPECT_ERROR(SummaryWriter::open("/run", options), kInvalidArgument, "flush_secs");
}

}  // namespace
}  // namespace tfckpt::test
