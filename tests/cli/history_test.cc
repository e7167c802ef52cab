// history, latest, pin, unpin, annotate, prune, rewind and repair.

#include <cmath>

#include "cli/command_fixture.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"

namespace tfckpt::cli {
namespace {

TEST_F(CommandTest, HistoryShowsStepsMetricsPinsAndDamage) {
  train(3);
  EXPECT_TRUE(exits(0, {"pin", "run/m-2"}));
  std::filesystem::remove("run/m-1.data-00000-of-00001");
  EXPECT_TRUE(exits(0, {"history", "run"},
                    {"STEP", "loss", "run/m-2        2  ", "1.5  recent, damaged: ",
                     "0.25  recent, pinned\n", "1.5  latest\n", "run: 3 checkpoints"}));
  EXPECT_TRUE(exits(0, {"history", "run", "--json"},
                    {"\"step\": 3", "\"loss\": 0.25", "\"pinned\": true"}));
  EXPECT_TRUE(exits(0, {"history", fixture("saver_options/run"), "--latest-filename=latest"},
                    {"latest\n"}));
  EXPECT_TRUE(exits(2, {"history", "nowhere"}, {"nowhere"}));
}

TEST_F(CommandTest, LatestPrintsOnlyThePrefix) {
  train(3);
  EXPECT_EQ(call({"latest", "run"}), 0);
  EXPECT_EQ(out_, "run/m-3\n");
  EXPECT_TRUE(
      exits(0, {"latest", "run", "--lowest", "loss", "--json"}, {"\"prefix\": \"run/m-2\""}));
  EXPECT_TRUE(exits(0, {"latest", "run", "--highest", "loss"}, {"run/m-1"}));
  EXPECT_TRUE(exits(2, {"latest", "run", "--highest", "accuracy"}, {"\"accuracy\"", "\"loss\""}));
  EXPECT_TRUE(exits(2, {"latest", "."}));

  std::filesystem::remove("run/m-3.index");
  EXPECT_EQ(call({"latest", "run"}), 0);
  EXPECT_EQ(out_, "run/m-2\n");
  EXPECT_THAT(err_, ::testing::HasSubstr("m-3"));
}

TEST_F(CommandTest, PinsByPrefixStepOrDirectory) {
  train(3);
  const auto pins = [] {
    std::string marks;
    const auto checkpoints = list_checkpoints("run").value();
    for (const CheckpointInfo& info : checkpoints) marks += info.pinned ? 'P' : '-';
    return marks;
  };
  EXPECT_TRUE(exits(0, {"pin", "run", "1"}, {"Pinned run/m-1"}));
  EXPECT_TRUE(exits(0, {"pin", "run"}, {"Pinned run/m-3"}));
  EXPECT_EQ(pins(), "P-P");
  EXPECT_TRUE(exits(0, {"unpin", "run/m-1.index"}, {"still kept: recent"}));
  EXPECT_EQ(pins(), "--P");
  EXPECT_TRUE(exits(2, {"pin", "run", "7"}, {"step 7"}));
  EXPECT_TRUE(exits(2, {"pin", "run/m-7"}, {"m-7"}));
}

TEST_F(CommandTest, RepairRebuildsALostOrGarbledStateFile) {
  train(2);
  for (const bool lost : {true, false}) {
    test::set_file_contents("run/checkpoint", "model_checkpoint_path: \"m-");
    if (lost) std::filesystem::remove("run/checkpoint");
    EXPECT_TRUE(exits(0, {"history", "run"}, {"2 checkpoints"}));
    EXPECT_THAT(err_, ::testing::HasSubstr("tfckpt repair"));
    EXPECT_TRUE(exits(0, {"repair", "run"}, {"Rebuilt", "run/m-2"}));
    EXPECT_EQ(get_checkpoint_state("run").value().all_model_checkpoint_paths,
              (Words{"run/m-1", "run/m-2"}));
  }
  EXPECT_TRUE(exits(0, {"repair", "run"}, {"Nothing to repair", "run/m-2"}));
}

TEST_F(CommandTest, ReadingAndAnnotatingWorkWhileASaverOwnsTheDirectory) {
  const Saver saver = train(1);
  for (const char* command : {"history", "latest", "pin", "unpin"})
    EXPECT_TRUE(exits(0, {command, "run"}));
  EXPECT_TRUE(exits(0, {"annotate", "run", "1", "val/top=1=-0.5", "loss=nan", "--pin"},
                    {"Annotated run/m-1", "pinned"}));
  EXPECT_TRUE(exits(0, {"history", "run", "--json"}, {"\"val/top=1\": -0.5", "\"pinned\": true"}));
  EXPECT_TRUE(exits(0, {"prune", "run", "--keep", "1", "--dry-run"}));
  EXPECT_TRUE(exits(2, {"prune", "run", "--keep", "1"}, {"Saver"}));
  EXPECT_TRUE(exits(2, {"rewind", "run", "1"}, {"Saver"}));
  EXPECT_TRUE(exits(2, {"repair", "run"}, {"Saver"}));
}

TEST_F(CommandTest, AnnotateAndPruneKeepToOneRunWhereTwoShareAFolder) {
  train(2);
  float weight = 0;
  Variables variables;
  variables.add("w", weight);
  SaverOptions options;
  options.latest_filename = "second";
  ASSERT_OK(Saver::open(variables, "run/other", options).value().save(1));
  EXPECT_TRUE(exits(0, {"annotate", "run", "1", "a=1"}, {"run/m-1"}));
  EXPECT_TRUE(
      exits(0, {"annotate", "run", "1", "a=1", "--latest-filename", "second"}, {"run/other-1"}));

  ASSERT_OK(Saver::open(variables, "run/other", options).value().save(2));
  EXPECT_TRUE(exits(0, {"prune", "run", "--keep", "1", "--latest-filename", "second"},
                    {"deleted  run/other-1", "Deleted 1 checkpoint and"}));
  EXPECT_TRUE(exits(0, {"verify", "run/m-1"}));
}

TEST_F(CommandTest, AnnotateRefusesWhatIsNoMetric) {
  train(1);
  for (const char* word : {"accuracy", "=1", "accuracy=", "accuracy=0,9", "accuracy=93%"})
    EXPECT_TRUE(exits(2, {"annotate", "run", "1", word}, {word, "a name and a number"}));
  EXPECT_TRUE(exits(2, {"annotate", "run", "1", "a=1", "a=2"}, {"twice"}));
  EXPECT_TRUE(exits(2, {"annotate", "run", "1"}, {"--pin"}));
  EXPECT_TRUE(exits(2, {"annotate", "run", "7", "a=1"}, {"step 7"}));
}

TEST_F(CommandTest, PruneSaysWhatGoesWhatStaysAndWhatThatFrees) {
  train(3);
  EXPECT_TRUE(exits(2, {"prune", "run"}, {"--keep"}));
  EXPECT_TRUE(exits(2, {"prune", "run", "--keep", "0"}, {"--keep"}));
  EXPECT_TRUE(exits(2, {"prune", "run", "--keep", "1", "--keep-lowest", "loss=0"}, {"loss=0"}));
  EXPECT_TRUE(
      exits(0, {"prune", "run", "--keep", "1", "--dry-run"}, {"Would delete 2 checkpoints"}));
  EXPECT_TRUE(exits(0, {"prune", "run", "--keep", "1", "--keep-lowest", "loss"},
                    {"deleted  run/m-1", "lowest loss", "Deleted 1 checkpoint and freed"}));
  EXPECT_TRUE(exits(0, {"prune", "run", "--keep", "1", "--json"}, {"\"freed_bytes\": 0"}));
  EXPECT_EQ(list_checkpoints("run").value().size(), 2);
}

TEST_F(CommandTest, RewindsToAStepOrToTheLastFiniteOne) {
  float weight = 0;
  Variables variables;
  variables.add("w", weight);
  for (int step = 1; step <= 4; ++step) {
    weight = step < 3 ? 1.0F : NAN;
    ASSERT_OK(Saver::open(variables, "run/m").value().save(step));
  }
  EXPECT_TRUE(exits(2, {"rewind", "run"}, {"--last-finite"}));
  EXPECT_TRUE(exits(0, {"rewind", "run", "--last-finite"}, {"run/m-2"}));
  EXPECT_EQ(latest_checkpoint("run").value_or(""), "run/m-2");
  EXPECT_TRUE(exits(0, {"rewind", "run", "1", "--json"}, {"\"latest\": \"run/m-1\""}));
  EXPECT_TRUE(exits(0, {"history", "run"}, {"left behind", "4 checkpoints"}));
}

}  // namespace
}  // namespace tfckpt::cli
