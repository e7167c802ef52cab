// The fixture for what people do to real folders.

#ifndef TFCKPT_TESTS_FAULTS_FOLDER_TEST_H_
#define TFCKPT_TESTS_FAULTS_FOLDER_TEST_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/testing.h"

namespace tfckpt::test {

class FolderTest : public ::testing::Test {
 protected:
  std::string in(const std::string& name) const { return run_ + "/" + name; }
  std::string shard(int step) const { return trainer_.prefix(step) + ".data-00000-of-00001"; }
  std::string index(int step) const { return trainer_.prefix(step) + ".index"; }

  // A process that resumes, saves these steps, and ends.
  void train(int first, int last) {
    ASSERT_OK(trainer_.start());
    ASSERT_OK(trainer_.train(first, last));
    trainer_.stop();
  }

  // The version that a new process resumes from, "fresh", or the error.
  static std::string resume(Trainer& trainer) {
    const absl::StatusOr<RestoreReport> report = trainer.start();
    if (!report.ok()) return report.status().ToString();
    return report->prefix.empty() ? "fresh" : trainer.model().version();
  }
  std::string resume() { return resume(trainer_); }

  static std::string text_of(const absl::StatusOr<std::string>& result) {
    return result.ok() ? *result : result.status().ToString();
  }
  static std::string held(const std::string& folder) { return text_of(survey(nullptr, folder)); }
  std::string held() const { return held(run_); }

  // Every file's name and bytes.
  static std::map<std::string, std::string> snapshot(const std::string& folder) {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      files[entry.path().filename().string()] = file_contents(entry.path().string());
    }
    return files;
  }

  static void flip_byte(const std::string& path, size_t offset) {
    std::string bytes = file_contents(path);
    bytes.at(offset) ^= 0x10;
    set_file_contents(path, bytes);
  }

  // A state file as TensorFlow's Saver writes it.
  static std::string state_naming(const std::vector<std::string>& paths,
                                  const std::string& line_end = "\n") {
    std::string text = "model_checkpoint_path: \"" + paths.back() + "\"" + line_end;
    for (const std::string& path : paths) {
      text.append("all_model_checkpoint_paths: \"").append(path).append("\"").append(line_end);
    }
    return text;
  }

  LogCapture log_;
  TempDir temp_;
  std::string run_ = temp_ / "run";
  Trainer trainer_{nullptr, run_ + "/m"};
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_FOLDER_TEST_H_
