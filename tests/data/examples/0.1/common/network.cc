#include "common/network.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace example {
namespace {

enum ParameterIndex : size_t { kHiddenKernel, kHiddenBias, kOutputKernel, kOutputBias };

constexpr float kDropout = 0.1F;
constexpr float kBeta1 = 0.9F;
constexpr float kBeta2 = 0.999F;
constexpr float kEpsilon = 1e-7F;

// From 0 up to 1. The standard distributions differ between libraries.
float uniform(std::mt19937& rng) { return static_cast<float>(rng() >> 8) * 0x1p-24F; }

Parameter zeros(std::string name, const tfckpt::Shape& shape) {
  const std::vector<float> zero(static_cast<size_t>(shape.num_elements()));
  return {std::move(name), shape, zero, zero, zero, zero};
}

Parameter glorot(std::string name, size_t inputs, size_t outputs, std::mt19937& rng) {
  Parameter kernel = zeros(std::move(name), {inputs, outputs});
  const float limit = std::sqrt(6 / static_cast<float>(inputs + outputs));
  for (float& weight : kernel.value) weight = (2 * uniform(rng) - 1) * limit;
  return kernel;
}

// y += a * x. Half of all pixels and activations are zero, and are skipped.
void add_scaled(float a, const float* x, float* y, size_t count) {
  if (a == 0) return;
  for (size_t i = 0; i < count; ++i) y[i] += a * x[i];
}

std::vector<float> dense(const float* x, const Parameter& kernel, const Parameter& bias) {
  std::vector<float> y = bias.value;
  for (size_t i = 0; i < kernel.value.size() / y.size(); ++i) {
    add_scaled(x[i], &kernel.value[i * y.size()], y.data(), y.size());
  }
  return y;
}

void add_dense_gradient(const float* x, const std::vector<float>& dy, Parameter& kernel,
                        Parameter& bias) {
  add_scaled(1, dy.data(), bias.gradient.data(), dy.size());
  for (size_t i = 0; i < kernel.value.size() / dy.size(); ++i) {
    add_scaled(x[i], dy.data(), &kernel.gradient[i * dy.size()], dy.size());
  }
}

std::vector<float> hidden_layer(const std::vector<Parameter>& parameters, const float* image) {
  std::vector<float> hidden = dense(image, parameters[kHiddenKernel], parameters[kHiddenBias]);
  for (float& unit : hidden) unit = std::max(unit, 0.0F);
  return hidden;
}

// Gives the classes' probabilities, and adds the example's loss and hit to `sums`.
std::vector<float> output_layer(const std::vector<Parameter>& parameters,
                                const std::vector<float>& hidden, size_t label, Metrics& sums) {
  std::vector<float> p = dense(hidden.data(), parameters[kOutputKernel], parameters[kOutputBias]);
  const auto best = std::max_element(p.begin(), p.end());
  if (static_cast<size_t>(best - p.begin()) == label) sums.accuracy += 1;
  const float highest = *best;
  const float logit = p[label] - highest;
  float total = 0;
  for (float& x : p) {
    x = std::exp(x - highest);
    total += x;
  }
  for (float& x : p) x /= total;
  sums.loss += std::log(total) - logit;
  return p;
}

Metrics mean_of(const Metrics& sums, size_t count) {
  return {sums.loss / static_cast<float>(count), sums.accuracy / static_cast<float>(count)};
}

// The moments of an idle weight decay into subnormal numbers, which are very slow.
float flush_tiny(float x) { return std::abs(x) < 1e-30F ? 0 : x; }

void adam_update(Parameter& parameter, float rate) {
  for (size_t i = 0; i < parameter.value.size(); ++i) {
    const float gradient = std::exchange(parameter.gradient[i], 0.0F);
    float& m = parameter.m[i];
    float& v = parameter.v[i];
    m = flush_tiny(kBeta1 * m + (1 - kBeta1) * gradient);
    v = flush_tiny(kBeta2 * v + (1 - kBeta2) * gradient * gradient);
    parameter.value[i] -= rate * m / (std::sqrt(v) + kEpsilon);
  }
}

}  // namespace

Network::Network(std::mt19937& rng, size_t classes)
    : parameters{
          glorot("hidden/kernel", kPixels, kHiddenUnits, rng), zeros("hidden/bias", {kHiddenUnits}),
          glorot("output/kernel", kHiddenUnits, classes, rng), zeros("output/bias", {classes})} {}

Metrics Network::train(const Batch& batch, std::mt19937& rng) {
  constexpr float kKeptScale = 1 / (1 - kDropout);
  Metrics sums;
  for (size_t row = 0; row < batch.size(); ++row) {
    const float* image = &batch.images[row * kPixels];
    std::vector<float> hidden = hidden_layer(parameters, image);
    for (float& unit : hidden) unit *= uniform(rng) < kDropout ? 0 : kKeptScale;

    std::vector<float> d_logits = output_layer(parameters, hidden, batch.labels[row], sums);
    d_logits[batch.labels[row]] -= 1;
    for (float& d : d_logits) d /= static_cast<float>(batch.size());
    add_dense_gradient(hidden.data(), d_logits, parameters[kOutputKernel], parameters[kOutputBias]);

    std::vector<float> d_hidden(kHiddenUnits);
    for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
      if (hidden[unit] == 0) continue;
      const float* weights = &parameters[kOutputKernel].value[unit * d_logits.size()];
      for (size_t c = 0; c < d_logits.size(); ++c) d_hidden[unit] += weights[c] * d_logits[c];
      d_hidden[unit] *= kKeptScale;
    }
    add_dense_gradient(image, d_hidden, parameters[kHiddenKernel], parameters[kHiddenBias]);
  }

  beta1_power *= kBeta1;
  beta2_power *= kBeta2;
  const float rate = learning_rate * std::sqrt(1 - beta2_power) / (1 - beta1_power);
  for (Parameter& parameter : parameters) adam_update(parameter, rate);
  return mean_of(sums, batch.size());
}

Metrics Network::evaluate(const Dataset& data) const {
  Metrics sums;
  for (size_t row = 0; row < data.size(); ++row) {
    const Batch one = data.slice(row, 1);
    output_layer(parameters, hidden_layer(parameters, one.images.data()), one.labels[0], sums);
  }
  return mean_of(sums, data.size());
}

}  // namespace example
