#include "support/testing.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

namespace tfckpt::test {
namespace {

// Under Wine the path lacks its drive, which a test may leave.
const std::string kDataFolder = std::filesystem::absolute(TFCKPT_TEST_DATA "/").generic_string();

}  // namespace

::testing::AssertionResult is_ok(const absl::Status& status) {
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << status;
}

::testing::AssertionResult is_error(const absl::Status& status, absl::StatusCode code,
                                    const std::vector<std::string>& parts) {
  if (status.code() != code) {
    return ::testing::AssertionFailure() << "expected " << code << ", got " << status;
  }
  for (const std::string& part : parts) {
    if (std::string(status.message()).find(part) == std::string::npos) {
      return ::testing::AssertionFailure() << "no '" << part << "' in " << status;
    }
  }
  return ::testing::AssertionSuccess();
}

TempDir::TempDir() {
  // Free of links, as macOS's is not, and with slashes, as the library joins paths.
  const auto parent = std::filesystem::canonical(std::filesystem::temp_directory_path());
  std::random_device random;
  do {
    path_ = (parent / ("tfckpt-test-" + std::to_string(random()))).generic_string();
  } while (!std::filesystem::create_directory(path_));
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

LogCapture::LogCapture()
    : previous_(set_log_sink([this](LogLevel, std::string_view message) {
        const std::lock_guard lock(mutex_);
        text_.append(message).push_back('\n');
      })) {}

LogCapture::~LogCapture() { set_log_sink(std::move(previous_)); }

std::string LogCapture::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

std::string data_path(std::string_view relative) { return kDataFolder + std::string(relative); }

std::string file_contents(const std::string& path) {
  std::ifstream file(std::filesystem::path(path), std::ios::binary);
  EXPECT_TRUE(file.is_open()) << "cannot read " << path;
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

void set_file_contents(const std::string& path, std::string_view contents) {
  std::ofstream file(std::filesystem::path(path), std::ios::binary | std::ios::trunc);
  file << contents << std::flush;
  EXPECT_TRUE(file.good()) << "cannot write " << path;
}

std::vector<std::string> visible_files(const std::string& directory) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    std::string name = entry.path().filename().string();
    if (name.front() != '.') names.push_back(std::move(name));
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace tfckpt::test
