// Runs the command in this process, in a scratch folder.

#ifndef TFCKPT_TESTS_CLI_COMMAND_FIXTURE_H_
#define TFCKPT_TESTS_CLI_COMMAND_FIXTURE_H_

#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "cli/run.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/saver.h"

namespace tfckpt::cli {

using Words = std::vector<std::string>;

class CommandTest : public ::testing::Test {
 protected:
  CommandTest() { std::filesystem::current_path(dir_.path()); }
  ~CommandTest() override { std::filesystem::current_path(previous_directory_); }

  // Gives the exit status, and leaves what was printed in `out_` and `err_`.
  int call(const Words& words) {
    std::ostringstream out;
    std::ostringstream err;
    Console console(out, err);
    const Exit exit = run(words, console);
    out_ = out.str();
    err_ = err.str();
    return static_cast<int>(exit);
  }

  // Whether it exits with `status` and prints each of `parts`: on standard error, and
  // nothing on standard output, if the status is 2.
  ::testing::AssertionResult exits(int status, const Words& words, const Words& parts = {}) {
    const int actual = call(words);
    bool as_expected = actual == status && (status != 2 || out_.empty());
    for (const std::string& part : parts) {
      as_expected = as_expected && (status == 2 ? err_ : out_).find(part) != std::string::npos;
    }
    if (as_expected) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << ::testing::PrintToString(words) << " exited with "
                                         << actual << "\nout: " << out_ << "\nerr: " << err_;
  }

  static std::string fixture(const std::string& name) {
    return test::data_path("tensorflow/" + name);
  }

  template <typename T>
  static Tensor tensor(const std::vector<T>& values) {
    return Tensor::from_values(values, {values.size()}).value();
  }

  static void write(const std::string& prefix, const std::map<std::string, Tensor>& tensors) {
    ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(prefix));
    for (const auto& [name, value] : tensors) ASSERT_OK(writer.add(name, value));
    ASSERT_OK(writer.finish());
  }

  static Words names_in(const std::string& path) {
    Words names;
    const auto variables = list_variables(path).value();
    for (const auto& [name, shape] : variables) names.push_back(name);
    return names;
  }

  // Saves run/m-1 to run/m-<steps>, with every element of `w` the step, and the lowest
  // loss at step 2. The result owns the directory.
  Saver train(int steps) {
    Saver saver = Saver::open(Variables().add("w", w_), "run/m").value();
    for (int step = 1; step <= steps; ++step) {
      w_.assign(100, static_cast<float>(step));
      SaveOptions options;
      options.metrics = {{"loss", step == 2 ? 0.25 : 1.5}};
      EXPECT_OK(saver.save(step, options));
    }
    return saver;
  }

  static void flip_byte(const std::string& path, size_t offset) {
    std::string bytes = test::file_contents(path);
    bytes.at(offset) ^= 1;
    test::set_file_contents(path, bytes);
  }

  std::string out_;
  std::string err_;

 private:
  const std::filesystem::path previous_directory_ = std::filesystem::current_path();
  const test::TempDir dir_;
  std::vector<float> w_ = std::vector<float>(100);
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_TESTS_CLI_COMMAND_FIXTURE_H_
