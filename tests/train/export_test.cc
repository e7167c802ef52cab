#include <cerrno>
#include <csignal>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "io/files.h"
#include "train/trainer.h"

namespace tfckpt::test {
namespace {

class ExportTest : public ::testing::Test, protected Trainer {
 protected:
  // The names and the `w` of an export, after checking every byte of it.
  static std::pair<Lines, float> read_export(const Trainer& job, const std::string& name) {
    ReaderOptions reading;
    reading.file_system = job.fs;
    const auto reader = CheckpointReader::open("/export/" + name, reading);
    EXPECT_OK(reader);
    if (!reader.ok()) return {};
    Lines names;
    for (const StoredTensor& tensor : reader->tensors()) {
      EXPECT_OK(reader->verify(tensor.name));
      names.push_back(tensor.name);
    }
    return {names, reader->get_tensor("w")->values<float>()->front()};
  }

  LogCapture log;
};

TEST_F(ExportTest, EachExportHoldsItsOwnStepAndNoBookkeeping) {
  for (const bool object_graph : {false, true}) {
    Trainer job;
    float slot = 0;
    std::string label = "v1";
    job.variables.add("w2/Adam", slot).add("label..txt", label);
    job.options.saver.write_object_graph = object_graph;
    job.options.saver.max_to_keep = 1;
    job.options.last_step = 3;
    job.add<ValidationMonitor>([] { return Metrics{{"loss", 1}}; });
    job.add<ExportMonitor>(1, "/export", 0, ExportOptions{{"*/Adam"}, false, nullptr});
    ASSERT_OK(job.train());
    for (const char* name : {"00000001", "00000002", "00000003"}) {
      EXPECT_EQ(read_export(job, name),
                std::pair(Lines{"global_step", "label..txt", "w"}, std::stof(name)));
    }
  }
}

TEST_F(ExportTest, APowerCutLeavesOnlyWholeExportsAndARestartMakesUpForIt) {
  for (const bool saved_model : {false, true}) {
    const auto launch = [&](Trainer& job) {
      job.options.background_saves = false;
      job.options.last_step = 3;
      job.add<ExportMonitor>(1, "/export", 2, ExportOptions{{}, saved_model, nullptr});
      return job.train();
    };
    for (int64_t cut = 0;; cut += 3) {
      SCOPED_TRACE(std::to_string(cut) + (saved_model ? ", SavedModel" : ""));
      Trainer first;
      first.options.hooks = {hook_at("after_save@3", [&](RunContext&) {
        first.fs->stop_after(cut);
        return absl::OkStatus();
      })};
      launch(first).IgnoreError();
      if (!first.fs->stopped()) break;
      first.fs->reboot(static_cast<uint64_t>(cut));
      for (const std::string& name : first.fs->names("/export")) {
        if (internal::temporary_stem(name).empty()) {
          EXPECT_EQ(read_export(first, name).second, std::stof(name));
        }
      }
      Trainer second(first.fs);
      ASSERT_OK(launch(second));
      ASSERT_EQ(second.fs->names("/export"), (Lines{"00000002", "00000003"}));
    }
  }
}

TEST_F(ExportTest, AStepThatIsTrainedAgainReplacesItsExport) {
  options.last_step = 3;
  add<ExportMonitor>(2, "/export");
  ASSERT_OK(train());
  options.checkpoint_dir = "/second_try";
  w = 100;
  ASSERT_OK(train());
  EXPECT_EQ(fs->names("/export"), (Lines{"00000002", "00000003"}));
  EXPECT_EQ(read_export(*this, "00000002").second, 102);
  EXPECT_EQ(read_export(*this, "00000003").second, 103);
}

TEST_F(ExportTest, AReplacementThatFailsLeavesTheOldExport) {
  options.last_step = 2;
  add<ExportMonitor>(2, "/export");
  ASSERT_OK(train());
  options.checkpoint_dir = "/second_try";
  w = 100;
  bool failed = false;
  fs->fail_if(
      [&](const FileOperation& op) {
        return op.kind == FileOperation::kRename && op.path == "/export/00000002" &&
               !std::exchange(failed, true);
      },
      EIO);
  options.hooks.push_back(hook_at("after_save@2", [&](RunContext&) {
    EXPECT_EQ(fs->names("/export"), Lines{"00000002"});
    EXPECT_EQ(read_export(*this, "00000002").second, 2);
    return absl::OkStatus();
  }));
  EXPECT_ERROR(train(), kUnavailable, "/export/00000002", "Input/output error");
}

TEST_F(ExportTest, AnExportThatAKillLeftAsideGoesBack) {
  // The first is the name that release 0.1 gave.
  for (const std::string& temporary :
       {std::string("/export/00000007-tmp"), internal::temporary_path("/export/00000008")}) {
    fs->put(temporary + "/old/file", "old");
    fs->put(temporary + "/new/file", "new");
  }
  options.last_step = 1;
  add<ExportMonitor>(1, "/export");
  ASSERT_OK(train());
  EXPECT_EQ(fs->names("/export"), (Lines{"00000001", "00000007", "00000008"}));
  EXPECT_EQ(fs->get("/export/00000007/file"), "old");
  EXPECT_EQ(fs->get("/export/00000008/file"), "old");
}

TEST_F(ExportTest, PruningGoesByNumberAndSparesTheNewestAndStrangers) {
  for (const char* name : {"99999999", "100000000", "100000001", "notes", "123", "x-tmp"}) {
    fs->put(std::string("/export/") + name + "/file", "");
  }
  options.last_step = 1;
  add<ExportMonitor>(1, "/export", 2);
  ASSERT_OK(train());
  EXPECT_EQ(fs->names("/export"), (Lines{"00000001", "100000001", "123", "notes", "x-tmp"}));
}

TEST_F(ExportTest, AnExportThatCannotBeMovedKeepsNoOlderOne) {
  for (const char* name : {"00000005", "00000006"}) {
    fs->put(std::string("/export/") + name + "/file", "");
  }
  fs->fail_if(
      [](const FileOperation& op) {
        return op.kind == FileOperation::kRename && op.path.rfind("/export/00000006", 0) == 0;
      },
      EBUSY);
  options.last_step = 1;
  add<ExportMonitor>(1, "/export", 1);
  ASSERT_OK(train());
  EXPECT_EQ(fs->names("/export"), (Lines{"00000001", "00000006"}));
  EXPECT_THAT(log.text(), ::testing::HasSubstr("an old export stays"));
}

TEST_F(ExportTest, PruningDoesNotFollowALink) {
  SKIP_ON_WINDOWS("symbolic links");
  const TempDir directory;
  std::filesystem::create_directories(directory / "precious");
  std::filesystem::create_directories(directory / "export/00000001");
  set_file_contents(directory / "precious/file", "keep");
  std::filesystem::create_directory_symlink(directory / "precious",
                                            directory / "export/00000001/a");
  std::filesystem::create_directory_symlink(directory / "precious", directory / "export/00000002");
  options.saver.file_system = nullptr;
  options.checkpoint_dir = directory / "run";
  options.last_step = 3;
  add<ExportMonitor>(0, directory / "export", 1);
  ASSERT_OK(train());
  EXPECT_EQ(visible_files(directory / "export"), Lines{"00000003"});
  EXPECT_EQ(file_contents(directory / "precious/file"), "keep");
}

TEST_F(ExportTest, APreemptedRunDoesNotLingerToExport) {
  add<ExportMonitor>(2, "/export");
  ASSERT_OK(train([](Step& step) {
    if (step.number() == 3) std::raise(SIGTERM);
    return absl::OkStatus();
  }));
  EXPECT_EQ(fs->names("/export"), Lines{"00000002"});
}

TEST_F(ExportTest, AFailedExportStopsTheRunButLosesNoStep) {
  fs->fail_if(
      [](const FileOperation& op) {
        return op.kind == FileOperation::kWrite && absl::StrContains(op.path, "export.meta");
      },
      ENOSPC);
  add<ExportMonitor>(2, "/export");
  EXPECT_ERROR(train(), kResourceExhausted, "exporting /run/model.ckpt-2 to /export/00000002");
  EXPECT_EQ(fs->names("/export"), Lines{});
  EXPECT_EQ(checkpoints().back(), final_step);
}

TEST_F(ExportTest, ItNeedsCheckpoints) {
  options.checkpoint_dir.clear();
  add<ExportMonitor>(2, "/export");
  EXPECT_ERROR(open(), kFailedPrecondition, "no Saver");
}

}  // namespace
}  // namespace tfckpt::test
