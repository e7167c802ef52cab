#include <torch/nn/modules/linear.h>

#include <cstring>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "adapters/checks.h"
#include "adapters/torch_testing.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/saver.h"
#include "tfckpt/torch.h"

namespace tfckpt::test {
namespace {

void expect_torch_works_everywhere(at::Tensor matrix) {
  expect_works_everywhere(
      {matrix.size(0), matrix.size(1),
       [&](Variables& variables, const std::string& name) {
         variables.add(name, std::ref(matrix));
       },
       [&](std::vector<float> values) {
         matrix.detach().copy_(at::from_blob(values.data(), matrix.sizes()).to(matrix.device()));
       },
       [&] {
         std::vector<float> values(static_cast<size_t>(matrix.numel()));
         at::from_blob(values.data(), matrix.sizes()).copy_(matrix.detach().resolve_neg());
         return values;
       },
       [&](Variables& variables, const Shape& whole, const Box& box) {
         variables.add_slice("w", std::ref(matrix), whole, box);
       }});
}

TEST(TorchTensorTest, DenseAndStridedTensorsWorkEverywhere) {
  for (const at::Device device : torch_devices()) {
    SCOPED_TRACE(device.str());
    const int64_t rows = device.is_cpu() ? 130 : 5003;
    expect_torch_works_everywhere(torch::zeros({rows, 301}, device).requires_grad_());
    expect_torch_works_everywhere(torch::zeros({602, rows}, device).t().slice(1, 0, 602, 2));
  }
}

TEST(TorchTensorTest, AModuleIsNoSlice) {
  const torch::nn::Linear layer(2, 2);
  EXPECT_ERROR(Variables().add_slice("layer", layer, {4, 2}, {{0, 0}, {2, 2}}).views(),
               kInvalidArgument, "\"layer\"", "not one whole tensor");
}

// These take the path of tensors on a GPU.
TEST(TorchTensorTest, ALazilyNegatedTensorWorksEverywhere) {
  for (const at::Device device : torch_devices()) {
    const at::Tensor complex = torch::zeros({150, 130}, at::kComplexFloat).to(device);
    const at::Tensor negated = at::imag(complex.conj()).t();
    ASSERT_TRUE(negated.is_neg());
    expect_torch_works_everywhere(negated);
  }
}

TEST(TorchTensorTest, AnyRangeOfALazilyConjugatedTensorHasItsTrueValues) {
  for (const at::Device device : torch_devices()) {
    const at::Tensor lazy =
        torch::randn({4, 2, 3}, at::kComplexFloat).to(device).conj().permute({2, 1, 0});
    const at::Tensor expected = lazy.resolve_conj().cpu().contiguous().view({-1});
    ASSERT_OK_AND_ASSIGN(const auto views, Variables().add("x", lazy).views());
    for (int64_t begin = 0; begin < 24; ++begin) {
      for (int64_t end = begin + 1; end <= 24; ++end) {
        const at::Tensor part = at::zeros({end - begin}, at::kComplexFloat);
        ASSERT_OK(
            views.at(0).copier->read(static_cast<uint64_t>(begin) * 8,
                                     {static_cast<uint8_t*>(part.data_ptr()), part.nbytes()}));
        ASSERT_TRUE(part.equal(expected.slice(0, begin, end))) << begin << " to " << end;
      }
    }
    const at::Tensor other = torch::randn({3, 2, 4}, at::kComplexFloat);
    ASSERT_OK(carry(Variables().add("x", other), Variables().add("x", lazy)));
    EXPECT_TRUE(lazy.resolve_conj().cpu().equal(other));
  }
}

TEST(TorchTensorTest, SavesComeBetweenTheWorkQueuedOnAGpu) {
  if (!torch::cuda::is_available()) GTEST_SKIP() << "libtorch has no GPU";
  const TempDir dir;
  const at::Tensor busy = torch::zeros({1 << 28}, at::kCUDA);
  const at::Tensor counter = torch::zeros({1 << 20}, at::kCUDA);
  const auto count_late = [&] {
    for (int i = 0; i < 200; ++i) busy.add_(1);
    counter.add_(1);
  };
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("x", counter), dir / "model"));
  count_late();
  ASSERT_OK(saver.save(1));
  for (const int step : {2, 3}) {
    count_late();
    ASSERT_OK(saver.save_async(step));
  }
  count_late();
  saver.save_overlapped(4).value().before_update();
  count_late();
  ASSERT_OK(saver.restore_latest());
  EXPECT_TRUE(counter.eq(4).all().item<bool>());
  for (const int step : {1, 2, 3}) {
    ASSERT_OK_AND_ASSIGN(const Tensor x,
                         load_variable(dir / ("model-" + std::to_string(step)), "x"));
    EXPECT_TRUE(*x.to_vector<float>() == std::vector<float>(1 << 20, static_cast<float>(step)));
  }
}

TEST(TorchTensorTest, DTypesAndBytesAreKept) {
  const std::vector<std::pair<at::ScalarType, std::string>> types = {
      {at::kHalf, "float16"},
      {at::kBFloat16, "bfloat16"},
      {at::kDouble, "float64"},
      {at::kBool, "bool"},
      {at::kByte, "uint8"},
      {at::kChar, "int8"},
      {at::kShort, "int16"},
      {at::kComplexFloat, "complex64"},
      {at::kInt, "int32"},
      {at::kLong, "int64"},
      {at::kComplexDouble, "complex128"}};
  for (const at::Device device : torch_devices()) {
    for (const auto& [type, name] : types) {
      const at::Tensor plain = torch::arange(120).view({2, 3, 4, 5}).to(type);
      const at::Tensor saved = plain.to(device).contiguous(at::MemoryFormat::ChannelsLast);
      ASSERT_OK_AND_ASSIGN(const Tensor stored, stored_tensor(Variables().add("x", saved), "x"));
      EXPECT_EQ(dtype_name(stored.dtype()), name);
      ASSERT_EQ(stored.bytes().size(), plain.nbytes());
      EXPECT_EQ(std::memcmp(stored.bytes().data(), plain.data_ptr(), plain.nbytes()), 0) << name;
    }
  }
}

TEST(TorchTensorTest, ScalarsEmptyAndInferenceTensorsAreRestored) {
  for (const at::Device device : torch_devices()) {
    const auto make = [&](float value) {
      const c10::InferenceMode inference;
      return std::pair(torch::full({}, value, device), torch::zeros({0, 3}, device));
    };
    const auto from = make(4);
    const auto to = make(0);
    ASSERT_OK(carry(Variables().add("scalar", from.first).add("empty", from.second),
                    Variables().add("scalar", to.first).add("empty", to.second)));
    EXPECT_EQ(to.first.item<float>(), 4);
  }
}

TEST(TorchTensorTest, AVariableMayBeReassignedAndATemporaryMustBeAView) {
  at::Tensor weight = torch::zeros({2});
  float borrowed[2] = {};
  const at::Tensor fused = torch::zeros({4});
  Variables variables;
  variables.add("weight", weight)
      .add("first", fused.narrow(0, 0, 1))
      .add("borrowed", torch::from_blob(borrowed, {2}));
  weight = torch::ones({3});
  EXPECT_EQ(*stored_tensor(variables, "weight").value().to_vector<float>(),
            std::vector<float>(3, 1));
  Variables copy;
  Variables view;
  copy.add("copy", weight.to(at::kDouble));
  view.add("view", fused.clone().view({2, 2}));
  EXPECT_ERROR(copy.views(), kInvalidArgument, "\"copy\"", "temporary");
  EXPECT_ERROR(view.views(), kInvalidArgument, "\"view\"", "temporary");
}

TEST(TorchTensorTest, TheItemsOfATemporaryListOutliveIt) {
  const torch::nn::Linear layer(3, 2);
  Variables variables;
  for (const auto& item : layer->named_parameters()) variables.add(item.key(), item.value());
  const auto reuse_the_lists_memory = torch::nn::Linear(5, 5)->named_parameters();
  layer->bias.detach().fill_(7);
  EXPECT_EQ(*stored_tensor(variables, "bias").value().to_vector<float>(), std::vector<float>(2, 7));
}

TEST(TorchTensorTest, ASharedVariableHasToSayWhetherItIsFollowedOrKept) {
  at::Tensor weight = torch::zeros({2});
  at::Tensor alias = weight;
  EXPECT_ERROR(Variables().add("weight", weight).views(), kInvalidArgument, "\"weight\"",
               "std::ref", "detach");
  Variables kept;
  Variables followed;
  kept.add("weight", weight.detach());
  followed.add("weight", std::ref(weight));
  EXPECT_OK(kept.views());
  weight = alias = torch::ones({2});
  EXPECT_ERROR(kept.views(), kInvalidArgument, "\"weight\"", "replaced");
  EXPECT_EQ(*stored_tensor(followed, "weight").value().to_vector<float>(),
            std::vector<float>(2, 1));
}

TEST(TorchTensorTest, RefusesWhatItCannotStoreByName) {
  const auto bound = [](const at::Tensor& tensor) { return Variables().add("x", tensor).views(); };
  const at::Tensor ones = torch::ones({2, 2});
  EXPECT_ERROR(bound(at::Tensor()), kInvalidArgument, "\"x\"", "undefined");
  EXPECT_ERROR(bound(ones.to_sparse()), kInvalidArgument, "\"x\"", "Sparse");
  EXPECT_ERROR(bound(at::empty({2}, at::kMeta)), kInvalidArgument, "\"x\"", "meta");
  EXPECT_ERROR(bound(at::empty({2}, at::kComplexHalf)), kInvalidArgument, "ComplexHalf");
  EXPECT_ERROR(bound(at::quantize_per_tensor(ones, 0.5, 0, at::kQInt8)), kInvalidArgument, "QInt8");

  for (const at::Device device : torch_devices()) {
    const at::Tensor broadcast = torch::zeros({2}, device).expand({2, 2});
    EXPECT_OK(stored_tensor(Variables().add("x", broadcast), "x"));
    EXPECT_ERROR(carry(Variables().add("x", ones), Variables().add("x", broadcast)),
                 kInvalidArgument, "\"x\"");
  }
}

TEST(TorchGeneratorTest, GoesOnWithTheSameNumbers) {
  for (const at::Device device : torch_devices()) {
    const TempDir dir;
    torch::randn({3}, device);  // Leaves half a pair of normal numbers in the state.
    Variables variables;
    variables.add("rng", at::globalContext().defaultGenerator(device));
    ASSERT_OK(write_checkpoint(dir / "rng", variables));
    const at::Tensor expected = torch::randn({5}, device);
    ASSERT_OK(Restorer(variables).restore(dir / "rng"));
    EXPECT_TRUE(torch::randn({5}, device).equal(expected)) << device;
  }
}

TEST(TorchGeneratorTest, AStateThatLibtorchRefusesChangesNothing) {
  const at::Generator generator = at::globalContext().defaultGenerator(at::kCPU).clone();
  const at::Tensor before = generator.get_state();
  const at::Tensor garbage = at::zeros_like(before);
  float stored = 1;
  float other = 2;
  EXPECT_ERROR(carry(Variables().add("other", stored).add("rng", garbage),
                     Variables().add("other", other).add("rng", generator)),
               kInvalidArgument, "\"rng\"");
  EXPECT_TRUE(generator.get_state().equal(before));
  EXPECT_EQ(other, 2);
}

}  // namespace
}  // namespace tfckpt::test
