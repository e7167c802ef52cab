#include "tfckpt/event_reader.h"

#include <cerrno>
#include <cmath>
#include <filesystem>

#include "format/events/event_encoder.h"
#include "summary/event_testing.h"

namespace tfckpt::test {
namespace {

using EventReaderTest = SimulatedRun;

// A short length-delimited field.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
}

std::string tensor_event(const std::string& plugin, const std::string& tensor) {
  return framed(field(
      5, field(1, field(1, plugin) + field(8, tensor) + field(9, field(1, field(1, plugin))))));
}

std::string point_record(int64_t step) {
  return internal::summary_record({1, step}, "", {{"loss", 1.0}}).value();
}

TEST_F(EventReaderTest, ReadsTheSameCurvesFromBothTensorFlows) {
  for (const std::string& path : {tf1_events_path(), tf2_events_path()}) {
    ASSERT_OK_AND_ASSIGN(RunHistory run, read_run(path));
    const std::vector<Series::Point>& loss = run.tags["loss"].points;
    ASSERT_EQ(loss.size(), 4U) << path;
    EXPECT_EQ(loss[1].value, double{0.1F});
    EXPECT_TRUE(std::isnan(loss[2].value));
    EXPECT_EQ(loss[3].value, -HUGE_VAL);
    EXPECT_EQ(loss[3].step, int64_t{1} << 33);
    EXPECT_EQ(run.tags["weights"].kind, Series::Kind::kHistogram);
    EXPECT_EQ(run.tags["table"].kind, Series::Kind::kText);
    EXPECT_TRUE(run.problems.empty());
  }
}

TEST_F(EventReaderTest, ReadsEveryKindOfTensorFlow1) {
  fs->put("/run/tfevents", file_contents(tf1_events_path()));
  const std::vector<Event> all = events();
  ASSERT_EQ(all.size(), 24U);
  EXPECT_EQ(all[0].text, "brain.Event:2");
  EXPECT_EQ(all[1].graph.nodes().at(1).inputs.at(0), "x");
  EXPECT_EQ(all[1].graph.nodes().at(1).shape, (Shape{2, 3}));
  EXPECT_EQ(all[2].kind, Event::Kind::kStart);
  EXPECT_EQ(std::get<Histogram>(all[10].values.at(0).data).counts, (std::vector<double>{0, 2, 0}));
  EXPECT_EQ(std::get<Image>(all[13].values.at(0).data).channels, 3);
  // This one has no metadata of its own.
  EXPECT_EQ(std::get<Text>(all[22].values.at(0).data).cells.at(0), "second");
  EXPECT_EQ(all[23].kind, Event::Kind::kCheckpoint);
  EXPECT_EQ(all[23].text, "run/model.ckpt");
}

TEST_F(EventReaderTest, ReadsEveryKindOfTensorFlow2) {
  fs->put("/run/tfevents", file_contents(tf2_events_path()));
  const std::vector<Event> all = events();
  ASSERT_EQ(all.size(), 14U);
  const auto& weights = std::get<Histogram>(all[7].values.at(0).data);
  EXPECT_EQ(weights.min, -1.5);
  EXPECT_EQ(weights.max, 250);
  EXPECT_EQ(weights.count, 8);
  EXPECT_EQ(weights.limits.size(), 30U);
  EXPECT_EQ(all[10].values.size(), 2U);
  const auto& rgb = std::get<Image>(all[11].values.at(0).data);
  EXPECT_EQ((Shape{rgb.height, rgb.width, rgb.channels}), (Shape{1, 2, 3}));
  EXPECT_EQ(std::get<Text>(all[13].values.at(0).data).shape, (Shape{2, 2}));
}

TEST_F(EventReaderTest, TakesTypedListsButNoSizeOnTrust) {
  const auto dim = [](const std::string& varint) { return field(2, "\x08" + varint); };
  const std::string huge = field(2, dim("\xFF\xFF\xFF\xFF\xFF\x0F") + dim("\x03"));
  fs->put("/run/tfevents",
          tensor_event("scalars", "\x08\x09\x50\x07") +
              tensor_event("histograms",
                           "\x08\x03" + field(2, dim("\x02") + dim("\x03")) + "\x38\x01\x38\x04") +
              tensor_event("histograms", "\x08\x03" + huge + "\x38\x01") +
              tensor_event("histograms", "\x08\x02" + huge + field(4, "12345678")) +
              tensor_event("text", "\x08\x07" + huge) + tensor_event("images", field(8, "1")) +
              tensor_event("scalars", "\x08\x07" + field(4, "1234")) + tensor_event("mesh", ""));
  const std::vector<Event> all = events();
  ASSERT_EQ(all.size(), 8U);
  EXPECT_EQ(std::get<double>(all[0].values.at(0).data), 7);
  EXPECT_EQ(std::get<Histogram>(all[1].values.at(0).data).counts, (std::vector<double>{4, 4}));
  for (size_t i = 2; i < all.size(); ++i) {
    EXPECT_EQ(std::get<OtherValue>(all[i].values.at(0).data).plugin, all[i].values[0].tag);
  }
}

TEST_F(EventReaderTest, ATornTailKeepsWhatPrecedesItAndCanBeCompleted) {
  const std::string first = point_record(1);
  const std::string both = first + point_record(2);
  for (size_t size = first.size() + 1; size < both.size(); ++size) {
    fs->put("/run/tfevents", both.substr(0, size));
    EventReader follower = reader();
    EXPECT_EQ(drain(follower).size(), 1U);
    EXPECT_TRUE(drain(follower).empty());
    ASSERT_EQ(follower.problems().size(), 1U);
    EXPECT_EQ(follower.problems()[0].kind, EventProblem::Kind::kTruncated);
    EXPECT_EQ(follower.problems()[0].offset, first.size());

    fs->put("/run/tfevents", both);
    EXPECT_EQ(drain(follower).at(0).step, 2);
    EXPECT_TRUE(follower.problems().empty());
  }
}

TEST_F(EventReaderTest, AnyDamagedByteEndsThatFileOnly) {
  fs->put("/run/tfevents.2", point_record(4));
  for (size_t i = 0; i < point_record(2).size(); ++i) {
    std::string damaged = point_record(2);
    damaged[i] ^= 0x40;
    fs->put("/run/tfevents.1", point_record(1) + damaged + point_record(3));
    EXPECT_EQ(steps("loss"), (Steps{1, 4}));
    const std::vector<EventProblem> problems = history().problems;
    ASSERT_EQ(problems.size(), 1U);
    EXPECT_EQ(problems[0].kind, EventProblem::Kind::kCorrupt);
    EXPECT_THAT(problems[0].message, ::testing::HasSubstr("byte 42 of /run/tfevents.1"));
  }
}

TEST_F(EventReaderTest, ARecordThatIsNoEventIsPassedOver) {
  fs->put("/run/tfevents", framed("\xFF") + point_record(1));
  EXPECT_EQ(steps("loss"), Steps{1});
  EXPECT_EQ(history().problems.at(0).kind, EventProblem::Kind::kMalformed);
}

TEST_F(EventReaderTest, ALengthBeyondTheFileIsNotAllocated) {
  // The length 2^64 - 1 and its checksum.
  fs->put("/run/tfevents", std::string(8, '\xFF') + "\xA6\x7B\x11\x3A" + std::string(40, 0));
  EXPECT_EQ(history().problems.at(0).kind, EventProblem::Kind::kTruncated);
}

TEST_F(EventReaderTest, ReadsRecordsLargerThanItsBuffer) {
  const std::string large(700000, 'x');
  SummaryWriter writer = open();
  ASSERT_OK(writer.text("t", large, 1));
  for (int step = 1; step <= 8000; ++step) ASSERT_OK(writer.scalar("loss", 0, step));
  ASSERT_OK(writer.close());
  const std::vector<Event> all = events();
  ASSERT_EQ(all.size(), 8002U);
  EXPECT_TRUE(std::get<Text>(all[1].values.at(0).data).cells.at(0) == large);
}

TEST_F(EventReaderTest, FollowsARunIntoItsNextFile) {
  fs->put("/run/tfevents.1", point_record(1));
  EventReader follower = reader();
  EXPECT_EQ(drain(follower).size(), 1U);
  fs->put("/run/tfevents.1", point_record(1) + point_record(2));
  fs->put("/run/tfevents.2/not a file", "");
  fs->put("/run/tfevents.3", point_record(3));
  const std::vector<Event> more = drain(follower);
  ASSERT_EQ(more.size(), 2U);
  EXPECT_EQ(more[1].step, 3);
}

TEST_F(EventReaderTest, ReportsWhatItCannotOpenOrRead) {
  EXPECT_ERROR(EventReader::open("/run", {fs}), kNotFound, "/run");
  fs->put("/run/checkpoint", "");
  EXPECT_ERROR(EventReader::open("/run", {fs}), kNotFound, "no event files in /run");
  fs->put("/run/tfevents", point_record(1));
  EventReader failing = reader();
  fs->fail_if([](const FileOperation& op) { return op.kind == FileOperation::kRead; }, EIO);
  EXPECT_FALSE(failing.next().ok());
  fs->clear_faults();
  EXPECT_EQ(drain(failing).size(), 1U);
}

TEST_F(EventReaderTest, FindsEachRunOnceDespiteALoopOfLinks) {
  SKIP_ON_WINDOWS("symbolic links");
  const TempDir dir;
  for (const char* run : {"", "b/eval", "a"}) ASSERT_OK(SummaryWriter::open(dir / run));
  std::filesystem::create_symlink("..", dir / "a/up");
  std::filesystem::create_symlink("nowhere", dir / "b/tfevents");
  EXPECT_THAT(find_runs(dir.path()).value(), ::testing::ElementsAre(".", "a", "b/eval"));
  EXPECT_ERROR(find_runs(dir / "c"), kNotFound, "/c");
}

TEST_F(EventReaderTest, ALinkToARunIsARunTooUpToALimit) {
  SKIP_ON_WINDOWS("symbolic links");
  const TempDir dir;
  const LogCapture log;
  ASSERT_OK(SummaryWriter::open(dir / "run3/train"));
  std::filesystem::create_symlink("run3", dir / "latest");
  std::filesystem::create_symlink("gone", dir / "tfevents");
  EXPECT_THAT(find_runs(dir.path()).value(), ::testing::ElementsAre("latest/train", "run3/train"));
  EXPECT_THAT(log.text(), ::testing::HasSubstr(dir / "tfevents"));
  for (int i = 0; i < 40; ++i) std::filesystem::create_symlink("run3", dir / std::to_string(i));
  EXPECT_EQ(find_runs(dir.path())->size(), 32U);
  EXPECT_THAT(log.text(), ::testing::HasSubstr("further links"));
}

TEST_F(EventReaderTest, TheTwinsThatMacOsLeavesAreNotDamagedEventFiles) {
  fs->put("/run/tfevents.1", point_record(1));
  for (const char* path : {"/run/._tfevents.1", "/run/emptied/._tfevents.1"}) {
    fs->put(path, std::string("\0\5\26\7\0\2\0\0Mac OS X        ", 24));
  }
  ASSERT_OK_AND_ASSIGN(const RunHistory run, read_run("/run", {fs}));
  EXPECT_EQ(run.tags.count("loss"), 1U);
  EXPECT_TRUE(run.problems.empty());
  EXPECT_THAT(find_runs("/run", {fs}).value(), ::testing::ElementsAre("."));
}

TEST_F(EventReaderTest, SaysWhatItMayNotRead) {
  for (const char* path : {"/run/tfevents.1", "/run/tfevents.2", "/run/theirs/tfevents"}) {
    fs->put(path, point_record(1));
  }
  fs->fail_if(
      [](const FileOperation& op) {
        return op.kind == FileOperation::kOpen ? op.path == "/run/tfevents.1"
                                               : op.path == "/run/theirs";
      },
      EACCES);
  ASSERT_OK_AND_ASSIGN(const RunHistory run, read_run("/run", {fs, /*skip_forbidden_files=*/true}));
  EXPECT_EQ(run.tags.count("loss"), 1U);
  EXPECT_EQ(run.problems.at(0).kind, EventProblem::Kind::kForbidden);
  const LogCapture log;
  EXPECT_THAT(find_runs("/run", {fs}).value(), ::testing::ElementsAre("."));
  EXPECT_THAT(log.text(), ::testing::HasSubstr("/run/theirs"));
}

TEST_F(EventReaderTest, AResumeSparesWhatASecondWriterLoggedAfterIt) {
  const auto began = [](double time) { return internal::file_version_record(time).value(); };
  const auto point = [](const char* tag, int64_t step, double time) {
    return internal::summary_record({time, step}, "", {{tag, 1.0}}).value();
  };
  fs->put("/run/tfevents.1",
          began(10) + point("stale", 5, 11) + point("val", 5, 21) + point("val", 8, 22));
  fs->put("/run/tfevents.2", began(500) + point("clock_ahead", 5, 501));
  fs->put("/run/tfevents.3", began(20) + internal::restart_records({20, 3}, {}).value());
  EXPECT_EQ(steps("val"), (Steps{5, 8}));
  EXPECT_EQ(history().tags.size(), 1U);
  EXPECT_EQ(history().left_out.at("stale").resumed, 1U);
  fs->put("/run/tfevents.4", began(30) + internal::restart_records({30, 6}, {}).value());
  EXPECT_EQ(steps("val"), Steps{5});
  // A writer whose clock was set back still names the tags that it found stale.
  fs->put("/run/tfevents.5",
          began(15) + internal::restart_records({15, 4}, {{"val", Series::Kind::kScalar}}).value());
  EXPECT_EQ(steps("val"), Steps{});
}

}  // namespace
}  // namespace tfckpt::test
