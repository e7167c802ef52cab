// What release 0.2 stored still opens, whole. write_stored_run.cc tells the run's story. The run is
// never written again.

#include <cmath>
#include <filesystem>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compatibility/stored_trainer_0_2.h"
#include "support/simulated_bucket.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;

class StoredRun02Test : public ::testing::Test {
 protected:
  StoredRun02Test() {
    std::filesystem::copy(data_path("runs/0.2/run"), run_);
    for (const auto& entry : std::filesystem::directory_iterator(data_path("runs/0.2/bucket")))
      bucket_->put("run/" + entry.path().filename().string(), file_contents(entry.path().string()));
  }

  // Git keeps no hard links. In the run as it was written, the large files that are equal were one.
  void link_shared_files() const {
    std::map<std::string, std::string> first_with;
    for (const std::string& name : visible_files(run_)) {
      const std::string path = run_ + "/" + name;
      if (std::filesystem::file_size(path) < 1024 || !absl::StrContains(name, ".data-")) continue;
      const auto [first, is_new] = first_with.emplace(file_contents(path), path);
      if (is_new) continue;
      std::filesystem::remove(path);
      std::filesystem::create_hard_link(first->second, path);
    }
  }

  // "1: pinned; 7: latest".
  static std::string reasons_in(const std::string& directory) {
    std::vector<std::string> lines;
    for (const CheckpointInfo& info :
         list_checkpoints(directory).value_or(std::vector<CheckpointInfo>())) {
      EXPECT_OK(info.status);
      lines.push_back(
          absl::StrCat(info.step.value_or(-1), ": ", absl::StrJoin(info.kept_because, ", ")));
    }
    return absl::StrJoin(lines, "; ");
  }

  static void expect_model_at(const StoredTrainer02& trainer, int step) {
    std::vector<float> counting(1024);
    std::iota(counting.begin(), counting.end(), 0.0F);
    EXPECT_EQ(trainer.backbone, std::vector<float>(counting.begin(), counting.begin() + 256));
    for (size_t i = 0; i < 256; ++i) counting[i] += static_cast<float>(step);
    EXPECT_EQ(trainer.table, counting);
    EXPECT_EQ(trainer.head[0], step);
  }

  // Resumes at the step that has NaN, goes back to the one before, and trains on to step 10.
  static void recover(StoredTrainer02& trainer, const std::string& finite) {
    ASSERT_OK(trainer.start());
    EXPECT_EQ(trainer.resumed.step, 7);
    EXPECT_THAT(trainer.resumed.nan, ElementsAre("model/head", "model/tied_head", "loss"));
    ASSERT_OK_AND_ASSIGN(trainer.resumed, trainer.saver->rewind_to(finite));
    trainer.step = trainer.resumed.step;
    ASSERT_OK(trainer.train_to(7));
    // Only the table's first row is written again, and nothing of the backbone.
    const TransferStats stats = trainer.saver->last_save()->stats;
    EXPECT_EQ(stats.bytes - stats.bytes_written, 4 * 256 * sizeof(float));
    ASSERT_OK(trainer.train_to(10));
    expect_model_at(trainer, 10);
    EXPECT_EQ(trainer.head, std::vector<float>(4, 10));
  }

  LogCapture log_;
  TempDir temp_;
  const std::string run_ = temp_ / "run";
  const std::shared_ptr<SimulatedBucket> bucket_ = std::make_shared<SimulatedBucket>();
  const std::string mirror_ = bucket_->connect("stored") + "/run";
};

TEST_F(StoredRun02Test, KeepsItsPinsMetricsAndVerdicts) {
  EXPECT_EQ(reasons_in(run_),
            "1: pinned; 2: highest accuracy; 5: every 5 steps; 8: left behind; 9: left behind; 6: "
            "last finite; 7: latest, awaiting accuracy");
  EXPECT_EQ(
      reasons_in(mirror_),
      "1: pinned; 2: highest accuracy; 6: last finite; 8: left behind; 9: left behind; 7: latest");
  link_shared_files();
  for (const std::string& copy : {run_, mirror_}) {
    SCOPED_TRACE(copy);
    EXPECT_EQ(latest_checkpoint(copy).value(), copy + "/model.ckpt-7");
    EXPECT_EQ(last_finite_checkpoint(copy).value(), copy + "/model.ckpt-6");
    EXPECT_EQ(best_checkpoint(copy, "accuracy", Best::kHighest).value(), copy + "/model.ckpt-2");
    ASSERT_OK_AND_ASSIGN(const auto all, list_checkpoints(copy));
    EXPECT_THAT(all.at(1).metrics, ElementsAre(Pair("accuracy", 0.75), Pair("loss", 2)));
    EXPECT_EQ(all.at(1).bytes - all.at(1).added_bytes, copy == run_ ? 5120 : 0);
  }
  EXPECT_EQ(log_.text(), "");
}

TEST_F(StoredRun02Test, EachCheckpointReadsAsItWasWritten) {
  for (const std::string& copy : {run_, mirror_}) {
    for (const int step : {1, 2, 6, 7, 9}) {
      const std::string prefix = absl::StrCat(copy, "/model.ckpt-", step);
      SCOPED_TRACE(prefix);
      StoredTrainer02 read("", "");
      ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(prefix));
      ASSERT_OK(Restorer(read.variables).restore(reader));
      expect_model_at(read, step);
      EXPECT_EQ(std::isnan(read.head[1]), step == 7);
      EXPECT_EQ(std::isnan(read.class_means[1]), step > 1);
      EXPECT_EQ(read.narrow, (decltype(read.narrow){{{1, 0}, {3, 2}, {5, 7}, {127, 128}}}));
      EXPECT_EQ(reader.describe("model/table").value().slices.size(), step == 1 ? 0U : 2U);
      EXPECT_THAT(reader.metadata().value(),
                  ElementsAre(Pair("commit", "9f2c1ab"), Pair("epoch", absl::StrCat(step / 4))));
    }
  }
  EXPECT_EQ(log_.text(), "");
}

TEST_F(StoredRun02Test, TheExportGivesTheModelBack) {
  StoredTrainer02 read("", "");
  RestoreOptions options;
  options.mapping = read.mapping;
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(data_path("runs/0.2/export")));
  ASSERT_OK(Restorer(read.variables, options).restore(reader));
  expect_model_at(read, 6);
  EXPECT_EQ(reader.get_tensor("backbone").value().to_vector<float>().value().at(1), 16);
  EXPECT_THAT(reader.metadata().value(), Contains(Pair("commit", "9f2c1ab")));
}

TEST_F(StoredRun02Test, ResumesAndClearsUpAfterTheKill) {
  link_shared_files();
  StoredTrainer02 trainer(run_, mirror_);
  recover(trainer, run_ + "/model.ckpt-6");
  EXPECT_EQ(reasons_in(run_),
            "1: pinned; 2: highest accuracy; 5: every 5 steps; 9: ; 10: latest, awaiting accuracy, "
            "every 5 steps");
  EXPECT_EQ(latest_checkpoint(mirror_).value(), mirror_ + "/model.ckpt-10");
  EXPECT_FALSE(checkpoint_exists(mirror_ + "/model.ckpt-5")) << "it was pruned from the mirror";
  for (const auto& entry : std::filesystem::directory_iterator(run_))
    EXPECT_THAT(entry.path().filename().string(), Not(HasSubstr("tmp")));

  ASSERT_OK_AND_ASSIGN(RunHistory curves, read_run(run_));
  EXPECT_THAT(curves.problems, IsEmpty());
  std::vector<double> values;
  for (const Series::Point& point : curves.tags["head"].points) values.push_back(point.value);
  EXPECT_THAT(values, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

TEST_F(StoredRun02Test, ResumesFromACopyThatHasNoHardLinks) {
  StoredTrainer02 trainer(run_, "");
  recover(trainer, run_ + "/model.ckpt-6");
}

TEST_F(StoredRun02Test, ResumesFromTheBucketAfterTheDiskIsLost) {
  StoredTrainer02 trainer(temp_ / "other", mirror_);
  recover(trainer, mirror_ + "/model.ckpt-6");
  EXPECT_EQ(latest_checkpoint(mirror_).value(), mirror_ + "/model.ckpt-10");
  EXPECT_THAT(reasons_in(mirror_), StartsWith("1: pinned; 2: highest accuracy; "));
}

}  // namespace
}  // namespace tfckpt::test
