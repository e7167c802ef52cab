// history, latest, pin, unpin and repair.

#include "tfckpt/history.h"
#include "cli/command_fixture.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::cli {
namespace {

TEST_F(CommandTest, HistoryShowsStepsMetricsPinsAndDamage) {
  train(3);
  EXPECT_TRUE(exits(0, {"pin", "run/m-2"}));
  std::filesystem::remove("run/m-1.data-00000-of-00001");
  EXPECT_TRUE(exits(0, {"history", "run"},
                    {"STEP", "loss", "run/m-2        2  ", "1.5  damaged: ", "0.25  pinned\n",
                     "1.5  latest\n", "run: 3 checkpoints"}));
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
  EXPECT_TRUE(exits(0, {"unpin", "run/m-1.index"}));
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

TEST_F(CommandTest, OnlyReadingWorksWhileASaverOwnsTheDirectory) {
  const Saver saver = train(1);
  EXPECT_TRUE(exits(0, {"history", "run"}));
  EXPECT_TRUE(exits(0, {"latest", "run"}));
  for (const char* command : {"pin", "unpin", "repair"}) {
    EXPECT_TRUE(exits(2, {command, "run"}, {"Saver"}));
  }
}

}  // namespace
}  // namespace tfckpt::cli
