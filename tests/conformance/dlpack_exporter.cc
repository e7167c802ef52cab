// A library that test_adapters.py loads, to hand TensorFlow what to_dlpack() gives.

#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "tfckpt/dlpack.h"

// The numbers from `first` to `end`. Unless `first` is 0 they lie inside a larger block, as a
// mapped tensor does.
extern "C" __attribute__((visibility("default"))) DLManagedTensor* export_range(int first,
                                                                                int end) {
  std::vector<float> numbers(static_cast<size_t>(end));
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const auto whole = std::make_shared<tfckpt::Tensor>(*tfckpt::Tensor::from_values(numbers, {end}));
  const auto part = tfckpt::Tensor::adopt(tfckpt::DType::kFloat32, {end - first},
                                          {whole, whole->values<float>()->data() + first});
  return tfckpt::to_dlpack(*part)->release();
}
