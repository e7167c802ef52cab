// Power cuts and kills at every file operation.

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "faults/crash_sweep.h"
#include "faults/scenarios.h"
#include "faults/survey.h"
#include "support/random_bytes.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"

namespace tfckpt::test {
namespace {

void sweep_every_scenario(CrashSweep sweep) {
  const LogCapture log;
  for (const Scenario& scenario : scenarios()) EXPECT_OK(sweep.run(scenario)) << scenario.name;
  std::cout << "crash states checked: " << sweep.states << '\n';
}

class PowerCutTest : public ::testing::TestWithParam<SavePath> {
 protected:
  PowerCutTest() { sweep_.path = GetParam(); }

  CrashSweep sweep_;
};

TEST_P(PowerCutTest, EveryOperationIsAtomicAndDurable) {
  if (!exhaustive() && GetParam() != SavePath::kSync) sweep_.outcome_limit = 16;
  sweep_every_scenario(sweep_);
}

TEST_P(PowerCutTest, SoIsTheRecoveryFromAnEarlierCrash) {
  sweep_.kill_stride = exhaustive() ? 1 : 41;
  sweep_.cut_stride = exhaustive() ? 23 : 41;
  sweep_.outcome_limit = exhaustive() ? 64 : 3;
  sweep_every_scenario(sweep_);
}

INSTANTIATE_TEST_SUITE_P(, PowerCutTest, ::testing::ValuesIn(kSavePaths),
                         [](const auto& test) { return name_of(test.param); });

TEST(PowerCutFeatureTest, LocksLinksAndDirectIoAreNotNeeded) {
  CrashSweep sweep;
  sweep.path = SavePath::kFrozen;
  sweep.features.locks = sweep.features.links = false;
  sweep.features.direct_io = sweep.features.reservation = false;
  sweep.outcome_limit = exhaustive() ? 4096 : 8;
  sweep_every_scenario(sweep);
}

TEST(PowerCutFeatureTest, WithoutDirectorySyncAnOrderedFileSystemStaysAtomic) {
  CrashSweep sweep;
  sweep.features.directory_sync = false;
  sweep_every_scenario(sweep);
}

// Whether some crash breaks a promise once `sync` is left out.
bool is_missed(const std::string& sync, const std::vector<const Scenario*>& users) {
  for (const int kill_stride : {0, 1}) {
    for (const Scenario* scenario : users) {
      CrashSweep sweep;
      sweep.dropped_sync = sync;
      sweep.kill_stride = kill_stride;
      sweep.outcome_limit = 128;
      if (!sweep.run(*scenario).ok()) return true;
    }
  }
  return false;
}

TEST(MissingSyncTest, LeavingOutAnyOneSyncBreaksAPromise) {
  const LogCapture log;
  std::map<std::string, std::vector<const Scenario*>> users;
  for (const Scenario& scenario : scenarios()) {
    CrashSweep sweep;
    // Some syncs belong to recovery alone, which takes longer to reach.
    sweep.kill_stride = exhaustive() ? 1 : 0;
    sweep.outcome_limit = 1;
    ASSERT_OK(sweep.run(scenario)) << scenario.name;
    for (const std::string& sync : sweep.syncs) users[sync].push_back(&scenario);
  }
  // They are listed because one that the library lost would otherwise go untried.
  const std::vector<std::string> expected = {
      "sync checkpoint",
      "sync data",
      "sync directory /",
      "sync directory /runs",
      "sync directory /runs/a after lock lock",
      "sync directory /runs/a after nothing",
      "sync directory /runs/a after remove data",
      "sync directory /runs/a after remove index",
      "sync directory /runs/a after rename to checkpoint",
      "sync directory /runs/a after rename to data",
      "sync directory /runs/a after rename to index",
      "sync directory /runs/a after rename to ledger",
      "sync directory /runs/a after rename to meta",
      "sync index",
      "sync ledger",
      "sync meta",
  };
  std::vector<std::string> found;
  found.reserve(users.size());
  for (const auto& [sync, some] : users) found.push_back(sync);
  EXPECT_THAT(found, ::testing::UnorderedElementsAreArray(expected));
  for (const auto& [sync, some] : users) EXPECT_TRUE(is_missed(sync, some)) << sync;
  std::cout << "syncs shown to be needed: " << users.size() << '\n';
}

absl::Status write_version(const std::shared_ptr<FileSystem>& fs, int attempt) {
  WriterOptions options;
  options.file_system = fs;
  options.overwrite = true;
  options.max_shard_bytes = 700;
  Model model(600);
  model.set(1, attempt);
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open("/a/b/m-1", options));
  TFCKPT_RETURN_IF_ERROR(writer.add(model.variables()));
  return writer.finish();
}

// Checks that `look` gives `before` or `after` after any power cut during `operation`.
void expect_atomic(SimulatedFileSystem& fs, const std::function<absl::Status()>& operation,
                   std::string (*look)(const std::shared_ptr<FileSystem>&),
                   const std::string& before, const std::string& after, bool durable = true) {
  const Recording recording = record(fs, operation);
  ASSERT_OK(recording.status);
  for (const Moment& moment : recording.moments) {
    for (SimulatedDisk& disk : moment.disk.power_cut_outcomes()) {
      const std::string files = disk.to_string();
      const std::string found =
          look(std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), std::move(disk)));
      ASSERT_THAT(found, ::testing::AnyOf(after, moment.acknowledged && durable ? after : before))
          << moment.description << '\n'
          << files;
    }
  }
}

TEST(PowerCutCallTest, WritingReplacingAndRemovingOneCheckpointAreAtomic) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  const auto look = [](const std::shared_ptr<FileSystem>& after) -> std::string {
    if (!checkpoint_exists("/a/b/m-1", after)) return "none";
    return stored_version(after, "/a/b/m-1").value_or("damaged");
  };
  expect_atomic(
      *fs, [&] { return write_version(fs, 0); }, look, "none", "1");
  expect_atomic(
      *fs, [&] { return write_version(fs, 1); }, look, "1", "1'");
  expect_atomic(
      *fs, [&] { return write_version(fs, 2); }, look, "1'", "1''");
  expect_atomic(
      *fs, [&] { return remove_checkpoint("/a/b/m-1", fs); }, look, "1''", "none", false);
}

TEST(PowerCutCallTest, UpdatingTheStateFileIsAtomicAndDurable) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  fs->put("/a/checkpoint", "model_checkpoint_path: \"m-1\"\n");
  const auto look = [](const std::shared_ptr<FileSystem>& after) -> std::string {
    const auto state = get_checkpoint_state("/a", {"checkpoint", after});
    return state.ok() ? state->model_checkpoint_path : state.status().ToString();
  };
  CheckpointState state;
  state.model_checkpoint_path = "/a/m-2";
  expect_atomic(
      *fs,
      [&] {
        return update_checkpoint_state("/a", state, {"checkpoint", fs});
      },
      look, "/a/m-1", "/a/m-2");
}

// Gives the files of a run in "/from" to "/to/run", as `cp -r` does: with no sync.
void copy_without_syncing(SimulatedFileSystem& fs) {
  ASSERT_OK(fs.make_directory("/to"));
  ASSERT_OK(fs.make_directory("/to/run"));
  for (const std::string& name : fs.names("/from")) {
    std::string bytes = fs.get("/from/" + name).value_or("");
    ASSERT_OK_AND_ASSIGN(const auto file, fs.create("/to/run/" + name));
    if (bytes.empty()) continue;
    ASSERT_OK(file->write(0, as_span(bytes)));
  }
}

TEST(PowerCutCallTest, ASaveInAFreshCopyOfARunIsDurable) {
  const LogCapture log;
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer first(fs, "/from/m", SavePath::kFrozen);
  ASSERT_OK(first.start());
  ASSERT_OK(first.save(1));
  copy_without_syncing(*fs);
  Trainer second(fs, "/to/run/m", SavePath::kFrozen);
  ASSERT_OK(second.start());
  ASSERT_OK(second.save(2));
  const TransferStats stats = second.saver().last_save().value().stats;
  ASSERT_LT(stats.bytes_written, stats.bytes);

  for (SimulatedDisk& disk : fs->disk().power_cut_outcomes(200)) {
    const auto after = std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), std::move(disk));
    ASSERT_EQ(stored_version(after, "/to/run").value_or("lost"), "2");
  }
}

TEST(PowerCutCallTest, AWriterClearsTheDataOfOneThatWasKilled) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  fs->put("/a/b/m-1.data-00000-of-00002", "never got its index");
  ASSERT_OK(write_version(fs, 0));
  EXPECT_EQ(fs->get("/a/b/m-1.data-00000-of-00002"), std::nullopt);
  EXPECT_EQ(stored_version(fs, "/a/b/m-1").value_or("lost"), "1");
}

}  // namespace
}  // namespace tfckpt::test
