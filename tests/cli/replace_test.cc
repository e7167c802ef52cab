// What --force does about all that was true of a destination, and which destinations are refused.

#include "cli/command_fixture.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"

namespace tfckpt::cli {
namespace {

using ::testing::HasSubstr;

class ReplaceTest : public CommandTest {
 protected:
  ReplaceTest() {
    write("a", {{"w", tensor<float>({1})}});
    write("b", {{"w", tensor<float>({2})}});
  }
};

TEST_F(ReplaceTest, AnotherProgramsExtensionIsNoPrefixUnlessAsked) {
  for (const char* path : {"m.gguf", "m.pt", "M.PTH", "m.npy", "pytorch_model.bin", "m.weights.h5",
                           "m.safetensors.index.json", "m.safetensor", "m.npz.gz", "m.npz\r"}) {
    EXPECT_TRUE(exits(2, {"convert", "a", path}, {".safetensors or .npz", "--as-prefix"}));
    EXPECT_TRUE(exits(2, {"average", path, "a", "b", "--dry-run"}, {"--as-prefix"}));
  }
  EXPECT_TRUE(exits(2, {"convert", "a", "m.safetensors/"}, {"directory"}));
  EXPECT_TRUE(exits(2, {"convert", "a", "~/out/m"}, {"only a shell expands"}));
  EXPECT_EQ(test::visible_files(".").size(), 4);
  for (const char* path : {"model.ckpt", "m.v2", "m.ckpt-5", "lr0.1", "x.pt/m", "pt"}) {
    EXPECT_TRUE(exits(0, {"convert", "a", path}, {"the checkpoint"}));
  }
  for (const char* path : {"m.pt", "m.npz"}) {
    EXPECT_TRUE(exits(0, {"convert", "a", path, "--as-prefix"}, {"the checkpoint"}));
    EXPECT_TRUE(exits(0, {"diff", "a", path}));
  }
  EXPECT_TRUE(exits(2, {"convert", "b", "m.npz", "--force"}, {"would hide", "m.npz.index"}));
}

TEST_F(ReplaceTest, DataWithoutAnIndexIsNotReplacedUnasked) {
  std::filesystem::remove("b.index");
  EXPECT_TRUE(exits(2, {"copy", "a", "b"}, {"b.data-00000-of-00001 exists", "--force"}));
  EXPECT_TRUE(exits(0, {"copy", "a", "b", "-f"}));
}

TEST_F(ReplaceTest, APinCountsUnderAnyStateFile) {
  {
    const float w = 1;
    SaverOptions options;
    options.latest_filename = "best";
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("w", w), "run/m", options));
    ASSERT_OK(saver.save(1));
  }
  ASSERT_TRUE(exits(0, {"pin", "run/m-1", "--latest-filename", "best"}));
  EXPECT_TRUE(exits(2, {"copy", "b", "run/m-1", "-f"}, {"pinned", "--latest-filename \"best\""}));
  ASSERT_TRUE(exits(0, {"unpin", "run/m-1", "--latest-filename", "best"}));
  EXPECT_TRUE(exits(0, {"copy", "b", "run/m-1", "-f"}));
}

TEST_F(ReplaceTest, ARunningSaverKeepsOnlyItsOwnPrefix) {
  {
    const Saver saver = train(2);
    EXPECT_TRUE(exits(2, {"copy", "a", "run/m-1", "-f"}, {"running Saver", "run/m-1"}));
    EXPECT_ERROR(remove_checkpoint("run/m-1"), kFailedPrecondition, "running Saver");
    EXPECT_TRUE(exits(0, {"verify", "run/m-1"}, {"2 tensors"}));
    EXPECT_TRUE(exits(0, {"copy", "a", "run/export-1"}));
    EXPECT_TRUE(exits(0, {"copy", "b", "run/export-1", "-f"}));
    EXPECT_OK(remove_checkpoint("run/export-1"));
  }
  EXPECT_TRUE(exits(0, {"copy", "a", "run/m-1", "-f"}));
  ASSERT_OK(pin_checkpoint("run/m-1"));
  const test::LogCapture log;
  EXPECT_OK(remove_checkpoint("run/m-1"));
  EXPECT_THAT(log.text(), HasSubstr("was pinned"));
}

TEST_F(ReplaceTest, NoLockFileIsLeftWhereNoSaverWas) {
  ASSERT_TRUE(exits(0, {"copy", "a", "out/m-1"}));
  ASSERT_TRUE(exits(0, {"copy", "b", "out/m-1", "-f"}));
  ASSERT_OK(remove_checkpoint("out/m-1"));
  EXPECT_TRUE(std::filesystem::is_empty("out"));
}

TEST_F(ReplaceTest, MetricsGoWithTheContentThatTheyDescribed) {
  train(3);
  EXPECT_TRUE(exits(0, {"copy", "run/m-2", "./run/m-2", "-f", "--alignment", "64"}));
  EXPECT_EQ(err_, "");
  EXPECT_TRUE(exits(0, {"latest", "run", "--lowest", "loss"}, {"run/m-2"}));
  EXPECT_TRUE(exits(0, {"copy", "run/m-2", "./run/m-2", "-f", "--cast", "float16"}));
  EXPECT_THAT(err_, HasSubstr("was also SRC"));
  EXPECT_THAT(err_, HasSubstr("\"loss\""));
  ASSERT_OK_AND_ASSIGN(const auto checkpoints, list_checkpoints("run"));
  ASSERT_EQ(checkpoints.size(), 3);
  EXPECT_EQ(checkpoints[0].metrics.size(), 1);
  EXPECT_EQ(checkpoints[1].metrics.size(), 0);
}

TEST_F(ReplaceTest, ACheckpointThatAMetricKeptIsNotPrunedOnceReplaced) {
  const float w = 1;
  SaverOptions options;
  options.max_to_keep = 1;
  options.keep_best = {{"loss", 1, Best::kLowest}};
  for (int step = 1; step <= 3; ++step) {
    if (step == 3) {
      ASSERT_TRUE(exits(0, {"copy", "b", "run/m-1", "-f"}));
    }
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("w", w), "run/m", options));
    SaveOptions save;
    save.metrics = {{"loss", step}};
    ASSERT_OK(saver.save(step, save));
  }
  EXPECT_TRUE(exits(0, {"diff", "b", "run/m-1"}));
}

}  // namespace
}  // namespace tfckpt::cli
