// A simulated training directory, /run, that tests arrange by hand.

#ifndef TFCKPT_TESTS_FIND_RUN_FOLDER_H_
#define TFCKPT_TESTS_FIND_RUN_FOLDER_H_

#include <memory>
#include <string>
#include <vector>

#include "format/run/state_file.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::test {

inline constexpr char kData[] = ".data-00000-of-00001";

inline std::string fixture(const std::string& name) {
  return file_contents(data_path("tensorflow/" + name));
}

class RunFolder : public testing::Test {
 protected:
  void put_checkpoint(const std::string& prefix) const {
    fs->put(prefix + kData, data_);
    fs->put(prefix + ".index", index_);
  }

  void put_steps(const std::vector<int>& steps) const {
    for (const int step : steps) put_checkpoint("/run/m-" + std::to_string(step));
  }

  void erase_checkpoint(const std::string& prefix) const {
    EXPECT_TRUE(fs->erase(prefix + ".index") && fs->erase(prefix + kData));
  }

  // The last of `paths` is the newest.
  void put_state(const std::vector<std::string>& paths,
                 const std::string& file = "/run/checkpoint") const {
    fs->put(file, internal::print_state_file({paths.back(), paths, {}, 0}));
  }

  absl::StatusOr<CheckpointReader> open(const std::string& path) const {
    ReaderOptions options;
    options.file_system = fs;
    return CheckpointReader::open(path, options);
  }

  // These two give a prefix, or else the error.
  std::string opened(const std::string& path) const {
    const absl::StatusOr<CheckpointReader> reader = open(path);
    return reader.ok() ? reader->prefix() : reader.status().ToString();
  }
  std::string latest(const std::string& state_file = "checkpoint") const {
    const absl::StatusOr<std::string> prefix = latest_checkpoint("/run", {state_file, fs});
    return prefix.ok() ? *prefix : prefix.status().ToString();
  }

  absl::Status latest_status() const {
    return latest_checkpoint("/run", {"checkpoint", fs}).status();
  }

  bool warned(const std::string& text) const { return log.text().find(text) != std::string::npos; }

  std::shared_ptr<SimulatedFileSystem> fs = std::make_shared<SimulatedFileSystem>();
  LogCapture log;

 private:
  std::string index_ = fixture("basic/model.index");
  std::string data_ = fixture(std::string("basic/model") + kData);
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FIND_RUN_FOLDER_H_
