// A classifier with one hidden layer, and Adam to train it. It runs on one thread
// and adds in a fixed order, so equal inputs give equal bits.

#ifndef TFCKPT_EXAMPLES_COMMON_NETWORK_H_
#define TFCKPT_EXAMPLES_COMMON_NETWORK_H_

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "common/dataset.h"
#include "tfckpt/shape.h"

namespace example {

inline constexpr size_t kHiddenUnits = 128;

struct Parameter {
  std::string name;
  tfckpt::Shape shape;
  std::vector<float> value;
  // Adam's running means of the gradient and of its square.
  std::vector<float> m;
  std::vector<float> v;
  // Worked out anew at each step, so a checkpoint does not need it.
  std::vector<float> gradient;
};

// Means over some examples.
struct Metrics {
  float loss = 0;
  float accuracy = 0;
};

struct Network {
  // Draws the first weights from `rng`.
  explicit Network(std::mt19937& rng, size_t classes = kClasses);

  // One step of Adam, with dropout drawn from `rng`. Gives the batch's metrics
  // before the update.
  Metrics train(const Batch& batch, std::mt19937& rng);

  Metrics evaluate(const Dataset& data) const;

  // hidden/kernel [kPixels, kHiddenUnits], hidden/bias, output/kernel, output/bias.
  std::vector<Parameter> parameters;
  // Adam's two decay rates, each to the power of the steps taken.
  float beta1_power = 1;
  float beta2_power = 1;
  float learning_rate = 1e-3F;
};

}  // namespace example

#endif  // TFCKPT_EXAMPLES_COMMON_NETWORK_H_
