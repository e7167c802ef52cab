// What every adapter has to pass, and small steps that their tests share.

#ifndef TFCKPT_TESTS_ADAPTERS_CHECKS_H_
#define TFCKPT_TESTS_ADAPTERS_CHECKS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/restorer.h"
#include "tfckpt/tensor.h"
#include "tfckpt/variables.h"

namespace tfckpt::test {

// A float matrix of some library. Values go in and out in row-major order.
struct AdaptedMatrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::function<void(Variables& variables, const std::string& name)> bind;
  std::function<void(const std::vector<float>& values)> set;
  std::function<std::vector<float>()> get;
  // With add_slice(). If it is empty, that is not tried.
  std::function<void(Variables& variables, const Shape& whole, const Box& box)> bind_as_w = nullptr;
};

// Takes the matrix through every kind of save, restore and warm start.
void expect_works_everywhere(const AdaptedMatrix& matrix);

// first, first + 1, and so on.
std::vector<float> counting(int64_t count, float first = 0);

// Writes one checkpoint at `prefix`, replacing any that is there.
absl::Status write_checkpoint(const std::string& prefix, const Variables& variables);

// The tensor that a save of `variables` stores under `name`.
absl::StatusOr<Tensor> stored_tensor(const Variables& variables, const std::string& name);

// Saves `from` and restores `to`.
absl::StatusOr<RestoreReport> carry(const Variables& from, const Variables& to,
                                    const RestoreOptions& options = {});

// The names of the tensors that a save would store, sorted.
std::vector<std::string> listed_names(const Variables& variables);

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_ADAPTERS_CHECKS_H_
