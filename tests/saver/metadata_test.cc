// Pairs that are stored with a checkpoint, and never restored.

#include <map>
#include <string>
#include <vector>

#include "saver/toy_run.h"
#include "support/simulated_bucket.h"
#include "support/thread_group.h"

namespace tfckpt::test {
namespace {

using Pairs = std::map<std::string, std::string>;

Pairs metadata_of(const std::string& path) {
  return CheckpointReader::open(path).value().metadata().value();
}

TEST(MetadataTest, AnyBytesAreStoredAndASavesOwnHoldForItAlone) {
  ToyRun run;
  const std::string odd("\xff\0\n", 3);
  run.options.metadata = {{"commit", "a1"}, {odd, odd}, {"", ""}};
  Saver saver = run.open();
  SaveOptions once;
  once.metadata = {{"commit", "b2"}, {"epoch", "1"}};
  ASSERT_OK(saver.save_async(1, once));
  ASSERT_OK(saver.save(2));
  EXPECT_EQ(metadata_of(run.prefix(1)),
            (Pairs{{"commit", "b2"}, {"epoch", "1"}, {odd, odd}, {"", ""}}));
  EXPECT_EQ(metadata_of(run.prefix(2)), run.options.metadata);
  EXPECT_EQ(list_checkpoints(run.dir.path()).value()[1].metadata, run.options.metadata);
  EXPECT_EQ(list_variables(run.prefix(2)).value().size(), 2U);
}

TEST(MetadataTest, AResumeReportsWhatDiffersAndSavesTheProgramsOwn) {
  const LogCapture log;
  ToyRun run;
  const std::string start(1000, 'x');
  run.options.metadata = {{"commit", "a1"}, {"config", start + "lr=1"}, {"same", "s"}, {"old", ""}};
  run.train_to(1);
  run.train_to(2);
  EXPECT_EQ(log.text(), "");

  run.options.metadata = {
      {"commit", "b\x1b"}, {"config", start + "lr=2"}, {"same", "s"}, {"new", "n"}};
  Saver saver = run.open();
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
  ASSERT_EQ(report.metadata_changes.size(), 4U);
  EXPECT_EQ(report.metadata_changes[0].before, "a1");
  EXPECT_EQ(report.metadata_changes[0].after, "b\x1b");
  for (const char* line : {R"("commit": "a1" -> "b\x1b")", R"(xlr=1" -> ..."x)",
                           R"("new": none -> "n")", R"("old": "" -> none)"}) {
    EXPECT_THAT(log.text(), ::testing::HasSubstr(line));
    EXPECT_THAT(report.to_string(), ::testing::HasSubstr(line));
  }
  ASSERT_OK(saver.save(3));
  EXPECT_EQ(metadata_of(run.prefix(3)), run.options.metadata);
}

TEST(MetadataTest, AValueThatNamesATensorFillsNoVariable) {
  ToyRun run;
  run.options.metadata = {{"monitored", "w"}};
  run.train_to(1);
  std::vector<float> monitored(run.weights.size());
  EXPECT_ERROR(Restorer(Variables().add("monitored", monitored)).restore(run.prefix(1)), kNotFound);
}

TEST(MetadataTest, TooMuchIsRefusedBeforeAnythingIsWritten) {
  ToyRun run;
  const Pairs most = {{"k", std::string((16 << 20) - 1, 'v')}};
  WriterOptions writing;
  writing.metadata = run.options.metadata = most;
  Saver saver = run.open();
  SaveOptions more;
  more.metadata["z"] = writing.metadata["z"] = run.options.metadata["z"] = "";
  EXPECT_ERROR(saver.save(1, more), kInvalidArgument, "m-1", "16 MiB", "\"z\"");
  EXPECT_ERROR(Saver::open(run.variables, run.dir / "n", run.options), kInvalidArgument, "16 MiB");
  EXPECT_ERROR(CheckpointWriter::open(run.dir / "n", writing), kInvalidArgument, "16 MiB");
  EXPECT_EQ(run.steps_on_disk(), "");
  ASSERT_OK(saver.save(1));
  EXPECT_TRUE(metadata_of(run.prefix(1)) == most);
}

TEST(MetadataTest, TheChiefsReachesAMirrorAlsoWhenNothingElseHasChanged) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  const std::string mirror = bucket->connect("metadata") + "/run";
  const TempDir dir;
  run_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    SaverOptions options;
    options.group = group;
    options.mirror = mirror;
    options.metadata["rank"] = std::to_string(group->rank());
    float weight = 1;
    Saver saver = Saver::open(Variables().add("w", weight), dir / "m", options).value();
    for (const char* attempt : {"first", "second"}) {
      SaveOptions save;
      save.metadata["attempt"] = attempt;
      EXPECT_OK(saver.save(1, save));
      EXPECT_OK(saver.wait());
    }
  });
  EXPECT_EQ(metadata_of(mirror), (Pairs{{"attempt", "second"}, {"rank", "0"}}));
}

}  // namespace
}  // namespace tfckpt::test
