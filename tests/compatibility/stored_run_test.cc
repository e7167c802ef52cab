// What release 0.1 stored still opens, whole. The run is never written again.

#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compatibility/stored_trainer.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class StoredRun01Test : public ::testing::Test {
 protected:
  StoredRun01Test() { std::filesystem::copy(data_path("runs/0.1"), run_); }

  // "10p=21 50l=21": each step, whether it is pinned or listed, and its validation loss.
  std::string history() const {
    std::string text;
    for (CheckpointInfo& info : list_checkpoints(run_).value_or(std::vector<CheckpointInfo>())) {
      EXPECT_OK(info.status);
      absl::StrAppend(&text, text.empty() ? "" : " ", info.step.value_or(-1),
                      info.pinned ? "p" : "", info.listed ? "l" : "", "=",
                      info.metrics["validation/loss"]);
    }
    return text;
  }

  std::vector<double> curve(const std::string& tag) const {
    RunHistory run = read_run(run_).value();
    EXPECT_THAT(run.problems, IsEmpty());
    EXPECT_TRUE(run.has_graph);
    std::vector<double> values;
    for (const Series::Point& point : run.tags[tag].points) values.push_back(point.value);
    return values;
  }

  LogCapture log_;
  TempDir temp_;
  const std::string run_ = temp_ / "run";
};

TEST_F(StoredRun01Test, ReadsAsItWasWritten) {
  EXPECT_EQ(history(), "10p=21 30=1 50l=21 60l=31");
  EXPECT_EQ(latest_checkpoint(run_).value(), run_ + "/model.ckpt-60");
  EXPECT_EQ(best_checkpoint(run_, "validation/loss", Best::kLowest).value(),
            run_ + "/model.ckpt-30");
  for (const int step : {10, 30, 50, 60}) {
    StoredTrainer reader("");
    ASSERT_OK(Restorer(reader.variables).restore(absl::StrCat(run_, "/model.ckpt-", step)));
    EXPECT_EQ(reader.head, std::vector<float>(4, static_cast<float>(step)));
    EXPECT_EQ(std::accumulate(reader.backbone.begin(), reader.backbone.end(), 0.0F), 32640);
    EXPECT_EQ(reader.note, "first pass");
    EXPECT_EQ(reader.draws.size(), step);
    EXPECT_EQ(reader.draws.at(0), 7 * 48271);
  }
  EXPECT_EQ(log_.text(), "");
}

TEST_F(StoredRun01Test, ResumesToWhatAnUnbrokenRunGives) {
  StoredTrainer trainer(run_);
  std::vector<SaveReport> saves;
  trainer.options.saver.on_commit = [&](const SaveReport& save) { saves.push_back(save); };
  ASSERT_OK(trainer.train_to(80));
  EXPECT_EQ(trainer.resumed.step, 60);
  EXPECT_THAT(trainer.resumed.missing, IsEmpty());
  EXPECT_EQ(trainer.validation->best_step(), 30);

  StoredTrainer unbroken(temp_ / "unbroken");
  ASSERT_OK(unbroken.train_to(80));
  EXPECT_EQ(trainer.backbone, unbroken.backbone);
  EXPECT_EQ(trainer.head, unbroken.head);
  EXPECT_EQ(trainer.draws, unbroken.draws);

  EXPECT_EQ(history(), "10p=21 30=1 70l=41 80l=51");
  ASSERT_EQ(saves.size(), 2U);
  EXPECT_EQ(saves[0].stats.bytes - saves[0].stats.bytes_written, 256 * sizeof(float));
  for (const auto& entry : std::filesystem::directory_iterator(run_)) {
    EXPECT_THAT(entry.path().filename().string(), Not(HasSubstr("tmp")));
  }
  EXPECT_THAT(curve("train/bias"), ElementsAre(1, 10, 20, 30, 40, 50, 60, 70, 80));
  EXPECT_THAT(curve("validation/loss"), ElementsAre(21, 11, 1, 11, 21, 31, 41, 51));
}

TEST_F(StoredRun01Test, GoesOnWithAMirrorMetadataAndAnEvaluator) {
  ASSERT_OK(annotate_checkpoint(run_ + "/model.ckpt-50", {{{"bleu", 31}}, /*pin=*/true}));
  StoredTrainer trainer(run_);
  trainer.options.saver.mirror = temp_ / "mirror";
  trainer.options.saver.metadata = {{"commit", "9f2c1ab"}};
  trainer.variables.mark_incremental("draws");
  ASSERT_OK(trainer.train_to(80));
  EXPECT_EQ(trainer.resumed.step, 60);
  EXPECT_EQ(history(), "10p=21 30=1 50p=21 70l=41 80l=51");

  std::filesystem::remove_all(run_);
  StoredTrainer moved(run_);
  moved.options.saver = trainer.options.saver;
  ASSERT_OK(moved.train_to(80));
  EXPECT_EQ(moved.resumed.step, 80);
  EXPECT_THAT(moved.resumed.metadata_changes, IsEmpty());
  EXPECT_EQ(moved.draws, trainer.draws);
  EXPECT_EQ(best_checkpoint(temp_ / "mirror", "bleu", Best::kHighest).value(),
            temp_ / "mirror/model.ckpt-50");
}

}  // namespace
}  // namespace tfckpt::test
