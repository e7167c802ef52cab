// An export over an earlier one is whole or not at all, whatever stops it.

#include <cerrno>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "faults/crash_sweep.h"
#include "support/simulated_bucket.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/restorer.h"
#include "tfckpt/safetensors.h"

namespace tfckpt::test {
namespace {

// How many files the earlier export has, 0 for none, and how many the new one has.
using ShardCounts = std::pair<int, int>;

class ModelExportTest : public ::testing::TestWithParam<ShardCounts> {
 protected:
  using Disk = std::shared_ptr<SimulatedFileSystem>;

  static absl::Status export_value(const Disk& fs, int32_t value, int files,
                                   const std::string& folder = "/out") {
    if (files == 0) return absl::OkStatus();
    const std::vector<int32_t> w(3, value);
    SafetensorsOptions options;
    options.max_shard_bytes = static_cast<uint64_t>(16 - 4 * files);
    options.file_system = fs;
    return export_safetensors(Variables().add("a", w[0]).add("b", w[1]).add("c", w[2]), folder,
                              options);
  }

  // 0 if there is no model, and -1 if it is broken or mixed.
  static int32_t value_in(const Disk& fs, const std::string& folder = "/out") {
    std::vector<int32_t> w(3);
    RestoreOptions options;
    options.file_system = fs;
    const absl::Status status =
        Restorer(Variables().add("a", w[0]).add("b", w[1]).add("c", w[2]), options)
            .restore(folder)
            .status();
    if (!status.ok()) return absl::IsNotFound(status) ? 0 : -1;
    return w[0] == w[1] && w[1] == w[2] ? w[0] : -1;
  }

  Disk disk_with_earlier_export(FileSystemFeatures features = {}) const {
    auto fs = std::make_shared<SimulatedFileSystem>(features);
    for (const char* name : {"/out/config.json", "/out/model.fp16.safetensors.part"}) {
      fs->put(name, "theirs");
    }
    EXPECT_OK(export_value(fs, 1, before_));
    return fs;
  }

  // Those of a finished export.
  std::vector<std::string> expected_names() const {
    std::set<std::string> names = {"config.json", "model.fp16.safetensors.part"};
    names.insert(after_ == 1 ? "model.safetensors" : "model.safetensors.index.json");
    for (int i = 1; i <= after_ && after_ > 1; ++i) {
      names.insert(absl::StrCat("model-0000", i, "-of-0000", after_, ".safetensors"));
    }
    return {names.begin(), names.end()};
  }

  // Whether each crash, during an export of 2, leaves that or one of `earlier`.
  ::testing::AssertionResult survives(const Recording& recording, std::set<int32_t> earlier) const {
    earlier.insert(2);
    std::set<uint64_t> seen;
    for (const Moment& moment : recording.moments) {
      std::vector<SimulatedDisk> disks = moment.disk.power_cut_outcomes(64);
      disks.push_back(moment.disk);
      for (const SimulatedDisk& disk : disks) {
        if (!seen.insert(disk.fingerprint()).second && !moment.acknowledged) continue;
        const int32_t value =
            value_in(std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), disk));
        if (moment.acknowledged ? value == 2 : earlier.count(value) == 1) continue;
        return ::testing::AssertionFailure()
               << value << " after a crash " << moment.description << "\n"
               << disk.to_string();
      }
    }
    return ::testing::AssertionSuccess();
  }

  const LogCapture log_;
  const int before_ = GetParam().first;
  const int after_ = GetParam().second;
  const int32_t old_value_ = before_ == 0 ? 0 : 1;
};

TEST_P(ModelExportTest, ACrashLeavesTheOldModelOrTheNew) {
  for (const bool links : {true, false}) {
    FileSystemFeatures features;
    features.links = links;
    const Disk fs = disk_with_earlier_export(features);
    const Recording recording = record(*fs, [&] { return export_value(fs, 2, after_); });
    ASSERT_OK(recording.status);
    EXPECT_TRUE(survives(recording, {old_value_}));
    if (links) {
      EXPECT_EQ(fs->names("/out"), expected_names());
    }
  }
}

TEST_P(ModelExportTest, TheExportAfterAKillIsAsSafeAndTidiesUp) {
  const Disk first = disk_with_earlier_export();
  const Recording killed = record(*first, [&] { return export_value(first, 3, after_); });
  int restarts = 0;
  for (const Moment& moment : killed.moments) {
    // At these a step is there to see, but is not yet durable.
    const std::string& before = moment.description;
    if (before.find("sync dir") == std::string::npos || before.find("/out") == std::string::npos)
      continue;
    SCOPED_TRACE(before);
    const auto fs = std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), moment.disk);
    const Recording again = record(*fs, [&] { return export_value(fs, 2, after_); });
    ASSERT_OK(again.status);
    ASSERT_TRUE(survives(again, {old_value_, 3}));
    EXPECT_EQ(fs->names("/out"), expected_names());
    ++restarts;
  }
  EXPECT_GT(restarts, 0);
}

TEST_P(ModelExportTest, AnyOperationMayFail) {
  for (int64_t op = 0;; ++op) {
    SCOPED_TRACE(op);
    const Disk fs = disk_with_earlier_export();
    const int64_t start = fs->operations();
    fs->fail_after(op, EIO);
    const bool acknowledged = export_value(fs, 2, after_).ok();
    if (fs->operations() - start <= op) break;
    fs->clear_faults();
    EXPECT_THAT(value_in(fs), ::testing::AnyOf(2, acknowledged ? 2 : old_value_));
    EXPECT_EQ(fs->open_handles(), 0);
  }
}

TEST_P(ModelExportTest, ABucketMayStopAnsweringAtAnyRequest) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  ASSERT_OK(export_value(nullptr, 1, before_, bucket->connect("sound") + "/out"));
  for (int64_t last = 0;; ++last) {
    SCOPED_TRACE(last);
    const std::shared_ptr<SimulatedBucket> copy = bucket->clone();
    const std::string url = copy->connect("faulty", [last](const BucketRequest& request) {
      return request.number < last ? Delivery::kAnswered : Delivery::kLost;
    });
    const bool acknowledged = export_value(nullptr, 2, after_, url + "/out").ok();
    EXPECT_THAT(value_in(nullptr, copy->connect("sound") + "/out"),
                ::testing::AnyOf(2, acknowledged ? 2 : old_value_));
    if (!acknowledged) continue;
    EXPECT_EQ(copy->names("out/").size(), expected_names().size() - 2);
    break;
  }
}

TEST_P(ModelExportTest, AReaderThatIsOvertakenGetsOneModelOrAnError) {
  for (int64_t op = 0;; ++op) {
    SCOPED_TRACE(op);
    const Disk fs = disk_with_earlier_export();
    const int64_t start = fs->operations();
    fs->set_hook([&](const FileOperation& operation) {
      if (operation.number == start + op) {
        EXPECT_OK(export_value(fs, 2, after_));
      }
      return std::nullopt;
    });
    EXPECT_NE(value_in(fs), -1);
    if (fs->operations() - start <= op) break;
  }
}

TEST_P(ModelExportTest, TwoAtOnceAreRefused) {
  const Disk fs = disk_with_earlier_export();
  absl::Status second;
  fs->set_hook([&](const FileOperation& operation) {
    if (operation.kind == FileOperation::kRename) second = export_value(fs, 3, after_);
    return std::nullopt;
  });
  ASSERT_OK(export_value(fs, 2, after_));
  EXPECT_ERROR(second, kAborted, "/out", "another export");
  EXPECT_EQ(value_in(fs), 2);
}

INSTANTIATE_TEST_SUITE_P(Files, ModelExportTest,
                         ::testing::Values(ShardCounts{0, 2}, ShardCounts{1, 1}, ShardCounts{1, 2},
                                           ShardCounts{2, 1}, ShardCounts{2, 2},
                                           ShardCounts{3, 2}));

}  // namespace
}  // namespace tfckpt::test
