// Every file operation fails in turn.

#include <atomic>
#include <cerrno>
#include <iostream>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/scenarios.h"
#include "faults/survey.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Trouble {
  int error = 0;
  // From then on every operation that changes the disk fails too.
  bool lasting = false;
  // The operation happens all the same.
  bool takes_effect = false;
};

constexpr Trouble kTroubles[] = {{ENOSPC},       {EIO},         {EACCES},
                                 {ENOSPC, true}, {EROFS, true}, {EIO, false, true}};

// Has the operation that follows `count` more meet the trouble, and describes it in `hit`.
void arrange(SimulatedFileSystem& fs, int64_t count, Trouble trouble, std::string& hit) {
  fs.set_hook([trouble, &hit, first = fs.operations() + count](const FileOperation& operation) {
    if (operation.number == first) hit = operation.to_string();
    const bool fails = operation.number == first ||
                       (trouble.lasting && operation.number > first && operation.changes_disk());
    return fails ? std::optional(Fault{trouble.error, trouble.takes_effect}) : std::nullopt;
  });
}

// False once `count` is past the last operation.
bool try_trouble(const Scenario& scenario, SavePath path, int64_t count, Trouble trouble) {
  Job job({}, {}, path);
  scenario.configure(job.trainer.options);
  EXPECT_OK(scenario.prepare(job));
  const std::vector<std::string> left_before = temporary_files(job.fs->names(kRunDirectory));
  std::string hit;
  arrange(*job.fs, count, trouble, hit);
  const absl::Status status = scenario.operation(job);
  job.fs->clear_faults();
  if (hit.empty()) return false;
  // A parent directory that the process may not open is taken for one that it did not make.
  if (trouble.error == EACCES && (hit == "sync directory /runs" || hit == "sync directory /")) {
    return true;
  }

  const std::string reason = std::generic_category().message(trouble.error);
  SCOPED_TRACE(absl::StrCat(scenario.name, ", operation ", count, ", ", hit, ": ", reason,
                            trouble.lasting ? ", lasting" : "",
                            trouble.takes_effect ? ", with effect" : "", "\n", status.ToString(),
                            "\n", job.fs->disk().to_string()));
  std::set<std::string> allowed = {scenario.after};
  if (!status.ok()) {
    EXPECT_THAT(status.ToString(), HasSubstr(reason));
    EXPECT_FALSE(absl::IsDataLoss(status)) << "an error is no proof of damage";
    allowed.insert(scenario.before);
    allowed.insert(scenario.halfway.begin(), scenario.halfway.end());
    if (absl::StartsWith(hit, "write") && !trouble.lasting) {
      EXPECT_THAT(temporary_files(job.fs->names(kRunDirectory)),
                  ::testing::IsSubsetOf(left_before));
    }
  }

  const auto expect_allowed = [&](const absl::StatusOr<std::string>& found) {
    EXPECT_THAT(allowed, Contains(found.ok() ? *found : found.status().ToString()));
  };
  // The power may fail next.
  for (SimulatedDisk& disk : job.fs->disk().power_cut_outcomes(exhaustive() ? 8 : 1)) {
    expect_allowed(recover(scenario, {}, std::move(disk), path));
  }

  // Or the same process carries on, and that save is as durable as any.
  if (!job.trainer.running()) {
    EXPECT_OK(job.trainer.start());
  } else if (scenario.name == "Rewind" && !status.ok()) {
    EXPECT_OK(job.trainer.saver().restore_latest());
  }
  std::set<std::string> surveys;
  for (const std::string& outcome : allowed) surveys.insert(outcome.substr(outcome.find('>') + 2));
  allowed = surveys;
  expect_allowed(save_once_more(job));
  job.trainer.stop();
  EXPECT_EQ(job.fs->open_handles(), 0);
  job.fs->reboot(static_cast<uint64_t>(count));
  EXPECT_OK(job.trainer.start());
  EXPECT_EQ(job.trainer.model().version(), "99");
  return true;
}

class ErrorTest : public ::testing::TestWithParam<SavePath> {
 protected:
  LogCapture log_;
};

TEST_P(ErrorTest, AnyOperationMayFail) {
  constexpr size_t kKinds = std::size(kTroubles);
  const auto path = static_cast<size_t>(GetParam());
  // In the quick form each operation meets one trouble in save(), and one on another path.
  const size_t stride = exhaustive() || GetParam() == SavePath::kSync ? 1 : 4;
  int tried = 0;
  for (const Scenario& scenario : scenarios()) {
    for (size_t round = 0; round < (exhaustive() ? kKinds : 1); ++round) {
      for (size_t count = path % stride;; count += stride, ++tried) {
        const Trouble trouble = kTroubles[(round + count / stride + path) % kKinds];
        if (!try_trouble(scenario, GetParam(), static_cast<int64_t>(count), trouble)) break;
        if (HasFailure()) return;
      }
    }
  }
  std::cout << "errors injected: " << tried << '\n';
}

TEST_P(ErrorTest, AnErrorWhileResumingNeverLeadsToAnOlderStep) {
  Job job({}, {}, GetParam());
  ASSERT_OK(job.trainer.start());
  ASSERT_OK(job.trainer.train(1, 3));
  for (const int error : {EIO, EACCES, EMFILE}) {
    for (int count = 0;; ++count) {
      std::string hit;
      job.trainer.stop();
      arrange(*job.fs, count, {error}, hit);
      const absl::StatusOr<RestoreReport> report = job.trainer.start();
      job.fs->clear_faults();
      SCOPED_TRACE(hit);
      if (report.ok()) {
        EXPECT_EQ(job.trainer.model().version(), "3");
      } else {
        EXPECT_THAT(report.status().ToString(), HasSubstr(std::generic_category().message(error)));
        EXPECT_FALSE(absl::IsDataLoss(report.status()) || absl::IsNotFound(report.status()));
      }
      if (hit.empty()) break;
    }
  }
  EXPECT_EQ(survey(job.fs, kRunDirectory).value_or(""), "1 2 3*");
}

TEST_P(ErrorTest, NoFeatureIsNeededAndTransfersMayBeShort) {
  for (unsigned missing = 0; missing < 7; ++missing) {
    SCOPED_TRACE(missing);
    const auto has = [&](unsigned feature) { return missing != feature && missing != 6; };
    FileSystemFeatures features{has(0), has(1), has(2), true, has(3), has(4)};
    if (!has(5)) features.max_transfer = 333;
    const LogCapture log;
    Job job(features, {}, GetParam());
    job.trainer.options.max_to_keep = 2;
    ASSERT_OK(job.trainer.start());
    ASSERT_OK(job.trainer.save(1));
    const std::string warnings = log.text();
    ASSERT_OK(job.trainer.train(2, 3));
    if (!features.locks) {
      EXPECT_THAT(warnings, HasSubstr("lock"));
    }
    if (features.links) {
      EXPECT_EQ(log.text(), warnings) << "a weaker promise is mentioned once";
    }
    ASSERT_OK(job.trainer.save(3, 1));
    ASSERT_OK(job.trainer.start());
    EXPECT_EQ(job.trainer.model().version(), "3'");
    EXPECT_EQ(save_once_more(job).value_or(""), "3' 99*");
  }
}

// Large enough for several chunks, threads and direct transfers.
TEST_P(ErrorTest, ALargeSaveOrRestoreMayFailAtAnyTransfer) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m", GetParam(), 4 << 20);
  trainer.options.max_to_keep = 1;
  trainer.options.snapshot_budget_bytes = GetParam() == SavePath::kSmallBudget ? 1 << 20 : 1 << 30;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  for (const FileOperation::Kind kind : {FileOperation::kWrite, FileOperation::kRead}) {
    for (int count = 0;; ++count) {
      std::atomic<int> seen = 0;
      fs->fail_if(
          [&](const FileOperation& operation) {
            return operation.kind == kind && absl::StrContains(operation.path, ".data") &&
                   seen++ == count;
          },
          EIO);
      const absl::Status status =
          kind == FileOperation::kWrite ? trainer.save(2) : trainer.start().status();
      fs->clear_faults();
      if (seen <= count) break;
      EXPECT_THAT(status.ToString(), HasSubstr("Input/output error"));
      EXPECT_THAT(stray_files(fs->names("/run")), IsEmpty());
      EXPECT_EQ(survey(fs, "/run").value_or(""), kind == FileOperation::kWrite ? "1*" : "2*");
    }
  }
  EXPECT_EQ(trainer.model().version(), "2");
}

INSTANTIATE_TEST_SUITE_P(, ErrorTest, ::testing::ValuesIn(kSavePaths),
                         [](const auto& test) { return name_of(test.param); });

TEST(MissingDirectorySyncTest, IsMentionedOnce) {
  const LogCapture log;
  FileSystemFeatures features;
  features.directory_sync = false;
  Trainer trainer(std::make_shared<SimulatedFileSystem>(features), "/not-warned-of-yet/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  const std::string warnings = log.text();
  EXPECT_THAT(warnings, HasSubstr("/not-warned-of-yet"));
  ASSERT_OK(trainer.train(2, 8));
  EXPECT_EQ(log.text(), warnings);
}

TEST(AfterAnErrorTest, TheNameOfAFailedSaveIsNotHeldAgainstALaterCopy) {
  for (const char* failing : {"m-2.data", "m-2.index", "/checkpoint"}) {
    const auto fs = std::make_shared<SimulatedFileSystem>();
    Trainer elsewhere(fs, "/other/m");
    ASSERT_OK(elsewhere.start());
    ASSERT_OK(elsewhere.save(2));
    Trainer trainer(fs, "/run/m");
    ASSERT_OK(trainer.start());
    fs->fail_if(
        [&](const FileOperation& next) {
          return next.kind == FileOperation::kRename && absl::StrContains(next.path, failing);
        },
        EIO);
    ASSERT_FALSE(trainer.save(2).ok());
    fs->clear_faults();

    for (const std::string name : {"/m-2.index", "/m-2.data-00000-of-00001"}) {
      fs->put("/run" + name, fs->get("/other" + name).value_or(""));
    }
    const LogCapture log;
    ASSERT_OK(trainer.start());
    EXPECT_EQ(trainer.model().version(), "2") << failing;
  }
}

TEST_P(ErrorTest, MemoryMayRunOutAtAnyOperation) {
  for (int64_t count = 0;; ++count) {
    SCOPED_TRACE(count);
    Job job({}, {}, GetParam());
    job.trainer.options.max_to_keep = 1;
    ASSERT_OK(job.trainer.start());
    ASSERT_OK(job.trainer.save(1));
    bool hit = false;
    job.fs->set_hook([&, number = job.fs->operations() + count](const FileOperation& next) {
      if (next.number != number || std::exchange(hit, true)) return std::optional<Fault>();
      throw std::bad_alloc();
    });
    const absl::Status status = job.trainer.save(2);
    job.fs->clear_faults();
    if (!hit) break;
    EXPECT_ERROR(status, kResourceExhausted, "out of memory");
    EXPECT_THAT(stored_version(job.fs, kRunDirectory).value_or("lost"), ::testing::AnyOf("1", "2"));
    EXPECT_EQ(save_once_more(job).value_or("failed"), "99*");
  }
}

}  // namespace
}  // namespace tfckpt::test
