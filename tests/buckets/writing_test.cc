// Writing to a bucket by other means than a Saver.

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "buckets/bucket_fixture.h"
#include "io/files.h"
#include "train/export_files.h"

namespace tfckpt::test {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using BucketWritingTest = BucketTest;

size_t points_of(const std::string& run, const std::string& tag) {
  return read_run(run).value_or(RunHistory()).tags[tag].points.size();
}

TEST_F(BucketWritingTest, AWriterAndTheCallsOnARunWorkInANewFolder) {
  const std::string run = root_ + "/a/b";
  ASSERT_OK(write_value(run + "/m", 1));
  EXPECT_EQ(data_copies_, 0);
  ASSERT_OK(write_meta_graph(run + "/m"));
  EXPECT_THAT(bucket_->names("a/b/"), ElementsAre("m.data-00000-of-00001", "m.index", "m.meta"));
  for (const std::string& path : {run + "/m", std::string("m")}) {
    ASSERT_OK(update_checkpoint_state(run, {path, {}, {}, 0}));
    EXPECT_THAT(bucket_->get("a/b/checkpoint").value_or(""), ::testing::HasSubstr("path: \"m\""));
    EXPECT_EQ(value_at(run), 1);
  }
  ASSERT_OK(remove_checkpoint(run + "/m"));
  EXPECT_FALSE(checkpoint_exists(run + "/m"));
  EXPECT_ERROR(remove_checkpoint(root_ + "/none/m"), kNotFound, "no checkpoint");
}

TEST_F(BucketWritingTest, AnOverwrittenCheckpointIsOldOrNewWhateverFails) {
  ASSERT_OK(write_value(root_ + "/m", 1));
  for (const Delivery fate : {Delivery::kLost, Delivery::kReplyLost, Delivery::kLate}) {
    bool written = false;
    sweep(
        fate, false, [&](const std::string& url) { written = write_value(url + "/m", 2).ok(); },
        [&](const std::string& url, SimulatedBucket&) {
          EXPECT_THAT(value_at(url + "/m"), AnyOf(2, written ? 2 : 1));
        });
  }
}

TEST_F(BucketWritingTest, AnAnnouncedSizeMakesThePartsLarger) {
  const std::vector<uint8_t> bytes(9 << 20);
  for (const uint64_t expected : {uint64_t{0}, uint64_t{1} << 37}) {
    std::atomic<int> parts{0};
    const auto count = [&](const BucketRequest& request) {
      parts += request.kind == "part" ? 1 : 0;
      return Delivery::kAnswered;
    };
    WriterOptions options;
    options.expected_bytes = expected;
    const std::string prefix = bucket_->connect("far", count, {}) + "/" + std::to_string(expected);
    ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(prefix, options));
    ASSERT_OK(writer.add(Variables().add("w", bytes)));
    ASSERT_OK(writer.finish());
    EXPECT_EQ(parts, expected == 0 ? 2 : 0);
  }
}

TEST_F(BucketWritingTest, AKilledSavedModelIsWholeOrMakesWayForTheNext) {
  int64_t value = 7;
  const Variables variables = Variables().add("w", value);
  sweep(
      Delivery::kLost, true,
      [&](const std::string& url) { export_saved_model(variables, url + "/1").IgnoreError(); },
      [&](const std::string& url, SimulatedBucket& bucket) {
        if (bucket.get("1/saved_model.pb")) {
          EXPECT_ERROR(export_saved_model(variables, url + "/1"), kAlreadyExists, "exists");
        } else {
          EXPECT_OK(export_saved_model(variables, url + "/1"));
          EXPECT_THAT(bucket.names("1/"),
                      ElementsAre("saved_model.pb", "variables/variables.data-00000-of-00001",
                                  "variables/variables.index"));
        }
        EXPECT_EQ(value_at(url + "/1"), 7);
      });

  EXPECT_OK(export_saved_model(variables, root_));
  EXPECT_EQ(data_copies_, 0);
  bucket_->put("mine/variables/notes", "text");
  EXPECT_ERROR(export_saved_model(variables, root_ + "/mine"), kAlreadyExists, "exists");
}

TEST_F(BucketWritingTest, AKilledExportCountsOnlyIfItIsWholeAndIsClearedIfNot) {
  ASSERT_OK(write_value(local_ / "m", 3));
  for (const bool saved_model : {false, true}) {
    ExportOptions options;
    options.saved_model = saved_model;
    ASSERT_OK(internal::write_export(local_ / "m", root_ + "/00000001", options));
    sweep(
        Delivery::kLost, true,
        [&](const std::string& url) {
          internal::write_export(local_ / "m", url + "/00000001", options).IgnoreError();
        },
        [&](const std::string& url, SimulatedBucket& bucket) {
          ASSERT_OK(internal::prune_exports(*internal::file_system_for(url), url, 2, 5));
          if (!bucket.names("").empty()) {
            EXPECT_EQ(value_at(url + "/00000001"), 3);
          }
        });
  }
}

TEST_F(BucketWritingTest, ASessionWithItsHooksRunsAndResumes) {
  for (const int64_t last_step : {4, 8}) {
    int64_t value = 0;
    SessionOptions options;
    options.checkpoint_dir = root_;
    options.save_checkpoint_steps = 2;
    options.save_summaries_steps = 1;
    options.last_step = last_step;
    options.stop_on_summary_error = true;
    ValidationOptions validation;
    validation.every_n_steps = 2;
    const auto evaluate = [&] { return Metrics{{"loss", value == 2 ? 0 : 1}}; };
    options.hooks = {std::make_shared<ExportMonitor>(2, root_ + "/exports", 1),
                     std::make_shared<GraphDump>(GraphDumpOptions{{}, root_ + "/dump", nullptr}),
                     std::make_shared<ValidationMonitor>(evaluate, validation)};
    ASSERT_OK_AND_ASSIGN(auto session,
                         MonitoredSession::open(Variables().add("w", value), options));
    EXPECT_EQ(value, last_step - 4);
    while (!session.should_stop()) ASSERT_OK(session.run([&](Step&) { ++value; }));
    ASSERT_OK(session.close());
  }
  EXPECT_EQ(value_at(root_), 8);
  EXPECT_EQ(value_at(best_checkpoint(root_, "validation/loss", Best::kLowest).value_or("")), 2);
  EXPECT_EQ(value_at(root_ + "/exports/00000008"), 8);
  EXPECT_THAT(bucket_->names("exports/"), ::testing::Each(::testing::StartsWith("00000008/")));
  ASSERT_OK_AND_ASSIGN(const auto dump, GraphDump::open(root_ + "/dump"));
  EXPECT_EQ(dump->steps().size(), 8);
  EXPECT_OK(dump->values(8));
  EXPECT_THAT(find_runs(root_).value_or(std::vector<std::string>()), Contains("."));
  EXPECT_EQ(data_copies_, 0);
}

TEST_F(BucketWritingTest, EventsShowAtEachFlushAndALongRunIsNotSentAgainAndAgain) {
  ASSERT_OK_AND_ASSIGN(auto writer, SummaryWriter::open(root_ + "/log"));
  ASSERT_OK_AND_ASSIGN(auto reader, EventReader::open(root_ + "/log"));
  const std::string text(100'000, 'x');
  ASSERT_OK(reader.next());
  for (int step = 1; step <= 30; ++step) {
    ASSERT_OK(writer.text("note", text, step));
    ASSERT_OK(writer.flush());
    std::optional<Event> event;
    do {
      ASSERT_OK_AND_ASSIGN(event, reader.next());
      ASSERT_TRUE(event.has_value());
    } while (event->kind != Event::Kind::kSummary);
    EXPECT_EQ(event->step, step);
  }
  EXPECT_LT(bucket_->bytes_uploaded(), 3 * 30 * text.size());
  EXPECT_THAT(reader.problems(), IsEmpty());
  EXPECT_EQ(log_.text(), "");
}

TEST_F(BucketWritingTest, EventsShowWithNoCallToFlushAndTwoWritersKeepApart) {
  SummaryWriterOptions options;
  options.flush_secs = 0;
  options.clock = [] { return 1000.0; };
  ASSERT_OK_AND_ASSIGN(auto first, SummaryWriter::open(root_, options));
  ASSERT_OK_AND_ASSIGN(auto second, SummaryWriter::open(root_, options));
  ASSERT_OK(first.scalar("loss", 1, 1));
  ASSERT_OK(second.scalar("loss", 1, 2));
  for (int i = 0; i < 2000 && points_of(root_, "loss") < 2; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(points_of(root_, "loss"), 2);
}

TEST_F(BucketWritingTest, AFailedRequestNeitherLosesNorRepeatsAnEvent) {
  for (const Delivery fate : {Delivery::kLost, Delivery::kReplyLost}) {
    bool opened = false;
    const auto write = [&](const std::string& url) {
      absl::StatusOr<SummaryWriter> writer = SummaryWriter::open(url);
      opened = writer.ok();
      for (int step = 1; opened && step <= 4; ++step) {
        writer->text("note", std::string(100'000, 'x'), step).IgnoreError();
        writer->flush().IgnoreError();
      }
    };
    sweep(fate, false, write, [&](const std::string& url, SimulatedBucket&) {
      if (!opened) return;
      ASSERT_OK_AND_ASSIGN(RunHistory run, read_run(url));
      EXPECT_EQ(run.tags["note"].points.size(), 4);
      EXPECT_EQ(run.left_out["note"].repeated, 0);
    });
  }
}

}  // namespace
}  // namespace tfckpt::test
