// A run in a scratch folder, whose weights tell the step that they belong to.

#ifndef TFCKPT_TESTS_SAVER_TOY_RUN_H_
#define TFCKPT_TESTS_SAVER_TOY_RUN_H_

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {

struct ToyRun {
  explicit ToyRun(size_t elements = 100) : weights(elements) { variables.add("w", weights); }

  Saver open() const { return Saver::open(variables, dir / "m", options).value(); }
  std::string prefix(int64_t step) const { return dir / ("m-" + std::to_string(step)); }
  void set_step(int64_t step) {
    std::fill(weights.begin(), weights.end(), static_cast<float>(step));
  }

  // As one process would: resumes, and saves every step up to `last`.
  void train_to(int64_t last) {
    Saver saver = open();
    ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, saver.restore_latest());
    for (int64_t step = resumed.step + 1; step <= last; ++step) {
      set_step(step);
      ASSERT_OK(saver.save(step));
    }
  }

  // Whether a checkpoint has exactly the weights of `step`.
  bool holds_step(const std::string& path, int64_t step) const {
    const absl::StatusOr<Tensor> stored = load_variable(path, "w");
    EXPECT_OK(stored);
    return stored.ok() && *stored->to_vector<float>() ==
                              std::vector<float>(weights.size(), static_cast<float>(step));
  }

  // "2 3": the steps that have any file.
  std::string steps_on_disk() const {
    std::set<int> steps;
    for (const std::string& name : visible_files(dir.path())) {
      if (name.rfind("m-", 0) == 0) steps.insert(std::stoi(name.substr(2)));
    }
    return absl::StrJoin(steps, " ");
  }

  TempDir dir;
  std::vector<float> weights;
  Variables variables;
  SaverOptions options;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SAVER_TOY_RUN_H_
