#include <memory>
#include <string>
#include <vector>

#include "adapters/checks.h"
#include "adapters/torch_testing.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/saver.h"
#include "tfckpt/torch.h"

namespace tfckpt::test {
namespace {

using Names = std::vector<std::string>;

struct Tower : torch::nn::Module {
  Tower() { register_parameter("absent", at::Tensor(), false); }

  std::shared_ptr<TorchLayer> head = register_module("head", std::make_shared<TorchLayer>());
  at::Tensor mean = register_buffer("mean", torch::randn({1 << 16}));
};

struct TiedPair : torch::nn::Module {
  at::Tensor input = register_parameter("input", torch::randn({2, 2}));
  at::Tensor output = register_parameter("output", input);
};

TEST(TorchModuleTest, ParametersAndBuffersGoByTheirPaths) {
  for (const at::Device device : torch_devices()) {
    Tower saved;
    saved.to(device);
    const torch::nn::ModuleHolder<Tower> restored;
    EXPECT_EQ(listed_names(Variables().add("net", saved)),
              (Names{"net/head/bias", "net/head/weight", "net/mean"}));
    EXPECT_EQ(listed_names(Variables().add("", saved.head)), (Names{"bias", "weight"}));

    ASSERT_OK(carry(Variables().add("net", saved), Variables().add("net", restored)));
    EXPECT_TRUE(restored->head->weight.equal(saved.head->weight.cpu()));
    EXPECT_TRUE(restored->mean.equal(saved.mean.cpu()));
    EXPECT_TRUE(restored->head->weight.requires_grad());
  }
  EXPECT_ERROR(Variables().add("net", torch::nn::ModuleHolder<Tower>(nullptr)).views(),
               kInvalidArgument, "\"net\"", "empty");
}

TEST(TorchModuleTest, WhatIsReplacedAfterBindingIsSaved) {
  Tower tower;
  Variables variables;
  variables.add("net", tower);
  tower.head = tower.replace_module("head", std::make_shared<TorchLayer>(7));
  tower.head->bias.set_data(torch::full({2}, 5.0F));
  EXPECT_EQ(stored_tensor(variables, "net/head/weight").value().shape(), Shape({7, 4}));
  EXPECT_EQ(*stored_tensor(variables, "net/head/bias").value().to_vector<float>(),
            std::vector<float>(2, 5));
  tower.to(at::kBFloat16);
  EXPECT_EQ(stored_tensor(variables, "net/mean").value().dtype(), DType::kBFloat16);
}

TEST(TorchModuleTest, AForwardPassMayChangeBuffersDuringAnOverlappedSave) {
  for (const at::Device device : torch_devices()) {
    const TempDir dir;
    Tower tower;
    tower.to(device);
    tower.mean.fill_(1);
    Variables variables;
    variables.add("net", tower);
    EXPECT_TRUE(variables.views().value().back().capture_at_once);
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, dir / "model"));
    ASSERT_OK_AND_ASSIGN(OverlappedSave copy, saver.save_overlapped(1));
    tower.mean.fill_(2);
    copy.before_update();
    ASSERT_OK(saver.restore_latest());
    EXPECT_TRUE(tower.mean.eq(1).all().item<bool>());
  }
}

TEST(TorchModuleTest, TiedWeightsAreSavedOnceAndRestoredFromEitherName) {
  const TiedPair saved;
  const TiedPair restored;
  const Variables to = Variables().add("", restored);
  EXPECT_EQ(listed_names(to), Names{"input"});
  ASSERT_OK(carry(Variables().add("", saved), to));
  EXPECT_TRUE(restored.output.equal(saved.input));

  const at::Tensor ones = torch::ones({2, 2});
  ASSERT_OK(carry(Variables().add("output", ones), to));
  EXPECT_TRUE(restored.input.equal(ones));
}

TEST(TorchModuleTest, ATiedWeightIsExportedUnderItsFirstNameThatIsKept) {
  const TempDir dir;
  const TiedPair pair;
  const Variables variables = Variables().add("net", pair);
  SafetensorsOptions options;
  options.mapping = pytorch_names("net");
  ASSERT_OK(export_safetensors(variables, dir.path(), options));
  EXPECT_THAT(file_contents(dir / "model.safetensors"),
              ::testing::HasSubstr(R"("output":"input")"));
  EXPECT_ERROR(load_variable(dir.path(), "output"), kNotFound, "\"output\"");
  options.mapping.ignore = {"input"};
  ASSERT_OK(export_safetensors(variables, dir.path(), options));
  EXPECT_OK(load_variable(dir.path(), "output"));
}

TEST(TorchModuleTest, TiedWeightsThatAreStoredTwiceMustAgree) {
  for (const at::Device device : torch_devices()) {
    TiedPair pair;
    pair.to(device);
    const Variables to = Variables().add("", pair);
    const at::Tensor ones = torch::ones({2, 2});
    const at::Tensor twos = ones * 2;
    const at::Tensor threes = ones * 3;
    ASSERT_OK_AND_ASSIGN(const RestoreReport report,
                         carry(Variables().add("input", ones).add("output", ones), to));
    EXPECT_EQ(report.unused, Names{});

    const Variables untied = Variables().add("input", twos).add("output", threes);
    EXPECT_ERROR(carry(untied, to), kInvalidArgument, "\"output\"", "tied to \"input\"");
    EXPECT_TRUE(pair.input.cpu().equal(ones));

    RestoreOptions options;
    options.exclude = {"input"};
    ASSERT_OK(carry(untied, to, options));
    EXPECT_TRUE(pair.input.cpu().equal(threes));
  }
}

}  // namespace
}  // namespace tfckpt::test
