// What the tests of the C API share.

#ifndef TFCKPT_TESTS_C_HANDLES_H_
#define TFCKPT_TESTS_C_HANDLES_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "support/testing.h"
#include "tfckpt/c_api.h"

namespace tfckpt::test {

// Lets EXPECT_OK and EXPECT_ERROR take the result of a C call.
inline absl::Status status_of(int code) {
  return {static_cast<absl::StatusCode>(code), code == 0 ? "" : tfckpt_last_error()};
}

// In place of TFCKPT_OPTIONS, which is not C++.
class COptions {
 public:
  COptions(std::initializer_list<tfckpt_option> options) : options_(options) {
    options_.push_back({});
  }
  operator const tfckpt_option*() const { return options_.data(); }  // NOLINT(*-explicit-*)

 private:
  std::vector<tfckpt_option> options_;
};

// Frees the list.
inline std::vector<std::string> take(tfckpt_strings* list) {
  std::vector<std::string> items;
  for (size_t i = 0; i < list->count; ++i) {
    items.emplace_back(list->items[i].data, list->items[i].size);
  }
  tfckpt_strings_free(list);
  return items;
}

// The values that a list of pairs has for `name`.
inline std::vector<std::string> values_of(const std::vector<std::string>& pairs,
                                          const std::string& name) {
  std::vector<std::string> values;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    if (pairs[i] == name) values.push_back(pairs[i + 1]);
  }
  return values;
}

// A set that holds "w", and room for a saver and a reader.
class CApiTest : public ::testing::Test {
 protected:
  CApiTest() { tfckpt_variables_add(variables, "w", TFCKPT_FLOAT32, w.data(), shape, 2); }
  ~CApiTest() override {
    tfckpt_variables_free(variables);
    tfckpt_reader_close(reader);
    EXPECT_OK(tfckpt_saver_close(saver));
  }

  int open(const tfckpt_option* options = nullptr) {
    EXPECT_OK(tfckpt_saver_close(saver));
    return tfckpt_saver_open(variables, prefix.c_str(), options, &saver);
  }
  std::vector<std::string> history(const std::string& name) const {
    tfckpt_strings* list = nullptr;
    EXPECT_OK(tfckpt_list_checkpoints(run.c_str(), nullptr, &list));
    return values_of(take(list), name);
  }

  TempDir dir;
  const std::string run = dir / "run";
  const std::string prefix = run + "/m";
  const int64_t shape[2] = {2, 3};
  std::vector<float> w = {1, 2, 3, 4, 5, 6};
  int64_t step = -1;
  tfckpt_variables* variables = tfckpt_variables_new();
  tfckpt_saver* saver = nullptr;
  tfckpt_reader* reader = nullptr;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_C_HANDLES_H_
