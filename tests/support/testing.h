// What most tests need: status checks, scratch folders and captured logs.

#ifndef TFCKPT_TESTS_SUPPORT_TESTING_H_
#define TFCKPT_TESTS_SUPPORT_TESTING_H_

#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "support/platform.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {

inline absl::Status status_of(absl::Status status) { return status; }
template <typename T>
absl::Status status_of(const absl::StatusOr<T>& result) {
  return result.status();
}

::testing::AssertionResult is_ok(const absl::Status& status);

// Whether `status` has this code, and each of `parts` in its message.
::testing::AssertionResult is_error(const absl::Status& status, absl::StatusCode code,
                                    const std::vector<std::string>& parts);

// A new folder, deleted with everything in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

// Collects the library's log for as long as it lives.
class LogCapture {
 public:
  LogCapture();
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture();

  // One line per message.
  std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
  LogSink previous_;
};

// The path of something under tests/data.
std::string data_path(std::string_view relative);

// These fail the test if the file cannot be used.
std::string file_contents(const std::string& path);
void set_file_contents(const std::string& path, std::string_view contents);

// The names in a folder that do not start with a dot, sorted.
std::vector<std::string> visible_files(const std::string& directory);

}  // namespace tfckpt::test

// Each takes an absl::Status or an absl::StatusOr.
#define EXPECT_OK(...) EXPECT_TRUE(::tfckpt::test::is_ok(::tfckpt::test::status_of(__VA_ARGS__)))
#define ASSERT_OK(...) ASSERT_TRUE(::tfckpt::test::is_ok(::tfckpt::test::status_of(__VA_ARGS__)))

// EXPECT_ERROR(reader.get_tensor("x"), kNotFound, "\"x\"", "model.index");
#define EXPECT_ERROR(result, code, ...)                                                           \
  EXPECT_TRUE(::tfckpt::test::is_error(::tfckpt::test::status_of(result), absl::StatusCode::code, \
                                       {__VA_ARGS__}))

#define ASSERT_OK_AND_ASSIGN(target, ...) \
  TFCKPT_TEST_ASSIGN(TFCKPT_INTERNAL_JOIN(result_, __COUNTER__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define TFCKPT_TEST_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                  \
  ASSERT_OK(result);                            \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TFCKPT_TESTS_SUPPORT_TESTING_H_
