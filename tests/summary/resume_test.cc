// tests/conformance/test_events.py puts such runs before the real TensorBoard.

#include <cerrno>
#include <map>
#include <random>

#include "format/events/event_encoder.h"
#include "summary/event_testing.h"

namespace tfckpt::test {
namespace {

using SummaryResumeTest = SimulatedRun;

TEST_F(SummaryResumeTest, HidesEveryPointAfterTheRestoredStep) {
  {
    SummaryWriter first = open();
    for (int step = 1; step <= 6; ++step) ASSERT_OK(first.scalar("loss", 1, step));
    ASSERT_OK(first.histogram("late", {1}, 5));
  }
  SummaryWriter second = open();
  ASSERT_OK(second.resume_after(3));
  EXPECT_EQ(history().tags.count("late"), 0U);
  ASSERT_OK(second.scalar("loss", 2, 6));
  ASSERT_OK(second.flush());
  EXPECT_EQ(steps("loss"), (Steps{1, 2, 3, 6}));
}

TEST_F(SummaryResumeTest, DisplacesOnlyTheTagsWithStalePoints) {
  SummaryWriter writer = open();
  ASSERT_OK(writer.scalar("done", 1, 3));
  ASSERT_OK(writer.scalar("stale", 1, 4));
  ASSERT_OK(writer.scope("ignored").resume_after(3));
  EXPECT_THAT(
      *fs->get(writer.path()),
      ::testing::EndsWith(
          internal::restart_records({1700000000, 4}, {{"stale", Series::Kind::kScalar}}).value()));
}

TEST_F(SummaryResumeTest, AFreshStartHidesStepZeroTooButKeepsTheGraph) {
  SummaryWriter writer = open();
  ASSERT_OK(writer.graph(Graph().input("x", {})));
  ASSERT_OK(writer.scalar("loss", 1, 0));
  ASSERT_OK(writer.resume_after(0));
  EXPECT_TRUE(history().tags.empty());
  EXPECT_EQ(events().back().kind, Event::Kind::kGraph);
}

TEST_F(SummaryResumeTest, WritesItsMarksEvenIfOldFilesCannotBeRead) {
  ASSERT_OK(open().scalar("loss", 1, 9));
  SummaryWriter writer = open();
  fs->fail_if([](const FileOperation& op) { return op.kind == FileOperation::kOpen; }, EACCES);
  EXPECT_ERROR(writer.resume_after(5), kPermissionDenied, "tfevents");
  fs->clear_faults();
  EXPECT_TRUE(history().tags.empty());
}

TEST_F(SummaryResumeTest, RefusesAnImpossibleStep) {
  EXPECT_ERROR(open().resume_after(-1), kInvalidArgument, "step -1");
  EXPECT_ERROR(open().resume_after(INT64_MAX), kInvalidArgument, "step");
}

TEST_F(SummaryResumeTest, ANewFileSortsLastWhateverIsThere) {
  for (const char* existing :
       {"events.out.tfevents.1700000000.zzz", "events.out.tfevents.1900000000.a.9.v2",
        "events.out.tfevents.9999999999.a", "events.out.tfevents.9.a", "run.tfevents",
        "x.events.out.tfevents.1800000000.a"}) {
    options.file_system = fs = std::make_shared<SimulatedFileSystem>();
    fs->put(std::string("/run/") + existing, "");
    for (size_t restart = 0; restart < 12; ++restart) {
      const std::string path = open().path();
      ASSERT_EQ(path, "/run/" + fs->names("/run").at(restart + 1)) << existing;
      ASSERT_LT(path.size(), 150U) << path;
    }
  }
}

TEST_F(SummaryResumeTest, CurvesMatchAPlainModelOverRandomRollbacks) {
  std::mt19937 rng(1);  // NOLINT(cert-*): repeatable.
  std::map<std::string, Steps> model;
  const auto cut = [](Steps& curve, int64_t from) {
    while (!curve.empty() && curve.back() >= from) curve.pop_back();
  };
  std::string file;
  for (int round = 0; round < 200; ++round) {
    const auto step = static_cast<int64_t>(rng() % 30);
    if (rng() % 3 == 0) {
      file += internal::restart_records({1, step}, {}).value();
      for (auto& [tag, curve] : model) cut(curve, step);
    } else {
      const std::string tag = std::to_string(rng() % 4);
      file += internal::summary_record({1, step}, "", {{tag, 1.0}}).value();
      cut(model[tag], step);
      model[tag].push_back(step);
    }
    fs->put("/run/tfevents", file);
    std::map<std::string, Steps> read;
    for (const auto& [tag, curve] : model) read[tag];
    for (const auto& [tag, series] : history().tags) {
      for (const Series::Point& point : series.points) read[tag].push_back(point.step);
    }
    ASSERT_EQ(read, model) << "round " << round;
  }
}

}  // namespace
}  // namespace tfckpt::test
