// Which checkpoint is the latest when only the names can tell.

#include <algorithm>
#include <string>
#include <vector>

#include "find/run_folder.h"
#include "tfckpt/history.h"

namespace tfckpt::test {
namespace {

using NameOrderTest = RunFolder;
using Names = std::vector<std::string>;

TEST_F(NameOrderTest, NumbersAreReadAsUsersAndKerasWriteThem) {
  const Names oldest_first[] = {
      {"ckpt_2", "ckpt_9", "ckpt_12"},
      {"ckpt9", "ckpt12"},
      {"9", "12"},
      {"cp-0009.ckpt", "cp-0012.ckpt"},
      {"weights.02-0.95.ckpt", "weights.09-1.50.ckpt", "weights.11--0.28.ckpt"},
      {"loss0.9-9", "loss0.1-12"},
      {"acc85_epoch9", "acc80_epoch12"},
      {"epoch=1-step=900.ckpt", "epoch=2-step=100.ckpt"},
      {"step900_epoch1", "step100_epoch2"},
      {"acc85_ep9", "acc80_ep12"},
      {"w.01-0.002", "w.02-0.001", "w.03-5e-05", "w.04-2.5e-05"},
      {"epoch1_batch900", "epoch2_batch100"},
      {"m-2024-05-31", "m-2024-06-01"},
      {"resnet101-100", "resnet50-900"},
      {"best", "ckpt_1", "ckpt_2"},
      {"mobilenet_v1_1.0_224.ckpt", "model.ckpt-100"},
  };
  for (const Names& names : oldest_first) {
    SCOPED_TRACE(names.back());
    fs = std::make_shared<SimulatedFileSystem>();
    // The newest is written first, so the files' times say the opposite.
    std::for_each(names.rbegin(), names.rend(),
                  [&](auto& name) { put_checkpoint("/run/" + name); });
    const std::string newest = "/run/" + names.back();
    EXPECT_EQ(latest(), newest);
    EXPECT_EQ(opened("/run"), newest);

    ASSERT_OK_AND_ASSIGN(const auto history, list_checkpoints("/run", {"checkpoint", fs}));
    Names listed;
    for (const CheckpointInfo& info : history) listed.push_back(info.prefix.substr(5));
    EXPECT_EQ(listed, names);

    EXPECT_EQ(repair_checkpoint_state("/run", {"checkpoint", fs}).value_or(""), newest);
    EXPECT_EQ(get_checkpoint_state("/run", {"checkpoint", fs})->model_checkpoint_path, newest);
  }
}

TEST_F(NameOrderTest, ATrueTieIsRefusedByAll) {
  const Names ties[] = {{"generator", "critic"}, {"generator-5", "critic-5"},
                        {"m-7", "m-007"},        {"w-0.35", "w-0.28"},
                        {"vgg16", "resnet50"},   {"w.2.0.35", "w.3.0.28"},
                        {"m-acc85", "m-acc80"},  {"val_loss=12", "val_loss=9"}};
  for (const Names& names : ties) {
    SCOPED_TRACE(names[0]);
    fs = std::make_shared<SimulatedFileSystem>();
    for (const std::string& name : names) put_checkpoint("/run/" + name);
    EXPECT_ERROR(latest_status(), kFailedPrecondition, names[0], names[1]);
    EXPECT_ERROR(open("/run"), kFailedPrecondition, names[0], names[1]);
    EXPECT_ERROR(repair_checkpoint_state("/run", {"checkpoint", fs}), kFailedPrecondition,
                 names[0]);
    EXPECT_EQ(fs->get("/run/checkpoint"), std::nullopt);
  }
}

TEST_F(NameOrderTest, ADamagedEpochFallsBackToTheOneBefore) {
  for (const char* name : {"ckpt_9", "ckpt_11", "ckpt_12", "other-99"}) {
    put_checkpoint(std::string("/run/") + name);
  }
  put_state({"ckpt_12"});
  fs->put(std::string("/run/ckpt_12") + kData, "short");
  EXPECT_EQ(latest(), "/run/ckpt_11");
}

}  // namespace
}  // namespace tfckpt::test
