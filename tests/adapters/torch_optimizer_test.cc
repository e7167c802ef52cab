#include <torch/optim/lbfgs.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "adapters/checks.h"
#include "adapters/torch_testing.h"
#include "support/testing.h"
#include "tfckpt/saver.h"
#include "tfckpt/torch.h"

namespace tfckpt::test {
namespace {

namespace optim = torch::optim;

using Groups = std::vector<optim::OptimizerParamGroup>;
using MakeOptimizer = std::function<std::unique_ptr<optim::Optimizer>(const Groups&)>;

template <typename Optimizer, typename Options>
MakeOptimizer maker(const Options& options) {
  return [options](const Groups& groups) { return std::make_unique<Optimizer>(groups, options); };
}

MakeOptimizer adam() { return maker<optim::Adam>(optim::AdamOptions(0.1)); }

// Two groups with a decaying rate each, and one parameter that never gets a gradient.
struct TorchRun {
  explicit TorchRun(const MakeOptimizer& make, at::Device device = at::kCPU, int64_t outputs = 3)
      : layer(outputs), idle(layer.register_parameter("idle", torch::ones({2}))) {
    layer.to(device);
    optimizer = make({optim::OptimizerParamGroup({layer.weight, idle}),
                      optim::OptimizerParamGroup({layer.bias})});
    variables.add("net", layer).add("opt", with_names(*optimizer, layer));
  }

  void train(int steps) {
    for (int i = 0; i < steps; ++i) {
      optimizer->zero_grad();
      (layer.weight.sin().sum(1) + layer.bias).square().sum().backward();
      optimizer->step();
      double decay = 0.9;
      for (optim::OptimizerParamGroup& group : optimizer->param_groups()) {
        group.options().set_lr(group.options().get_lr() * decay);
        decay = 0.8;
      }
    }
  }

  at::Tensor weights() const { return at::cat({layer.weight.flatten(), layer.bias}).detach(); }

  TorchLayer layer;
  at::Tensor idle;
  std::unique_ptr<optim::Optimizer> optimizer;
  Variables variables;
};

TEST(TorchOptimizerTest, EachResumesToTheSameBitsFreshOrUsed) {
  const std::vector<std::pair<std::string, MakeOptimizer>> kinds = {
      {"SGD", maker<optim::SGD>(optim::SGDOptions(0.01))},
      {"momentum", maker<optim::SGD>(optim::SGDOptions(0.01).momentum(0.9).dampening(0.5))},
      {"Adam", adam()},
      {"AMSGrad", maker<optim::Adam>(optim::AdamOptions(0.1).amsgrad(true))},
      {"AdamW", maker<optim::AdamW>(optim::AdamWOptions(0.1).amsgrad(true))},
      {"RMSprop", maker<optim::RMSprop>(optim::RMSpropOptions())},
      {"centred", maker<optim::RMSprop>(optim::RMSpropOptions().centered(true).momentum(0.5))},
      {"Adagrad", maker<optim::Adagrad>(optim::AdagradOptions().lr_decay(0.1))}};
  for (const at::Device device : torch_devices()) {
    for (const auto& [kind, make] : kinds) {
      for (const int saved_at : {0, 3}) {
        SCOPED_TRACE(kind + " on " + device.str() + " at step " + std::to_string(saved_at));
        const TempDir dir;
        TorchRun original(make, device);
        original.train(saved_at);
        {
          ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(original.variables, dir / "model"));
          ASSERT_OK(saver.save_async(saved_at));
          original.train(4);
          ASSERT_OK(saver.wait());
        }
        TorchRun resumed(make, device);
        ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(resumed.variables, dir / "model"));
        for (const bool all_or_nothing : {false, false, true}) {
          RestoreOptions options;
          options.all_or_nothing = all_or_nothing;
          ASSERT_OK(saver.restore_latest(options));
          resumed.train(4);
          EXPECT_TRUE(resumed.weights().equal(original.weights()));
        }
      }
    }
  }
}

TEST(TorchOptimizerTest, StateGoesByNameOrByNumber) {
  TorchRun run(adam());
  run.train(2);
  const Variables named = Variables().add("opt", with_names(*run.optimizer, run.layer));
  EXPECT_EQ(
      listed_names(named),
      (std::vector<std::string>{
          "opt/param_groups/0/lr", "opt/param_groups/1/lr", "opt/state/bias/exp_avg",
          "opt/state/bias/exp_avg_sq", "opt/state/bias/step", "opt/state/idle/stateless",
          "opt/state/weight/exp_avg", "opt/state/weight/exp_avg_sq", "opt/state/weight/step"}));
  const Variables numbered = Variables().add("opt", *run.optimizer);
  EXPECT_EQ(*stored_tensor(numbered, "opt/state/2/step").value().to_vector<int64_t>(),
            std::vector<int64_t>{2});
  EXPECT_EQ(*stored_tensor(numbered, "opt/param_groups/1/lr").value().to_vector<double>(),
            std::vector<double>{0.1 * 0.8 * 0.8});

  optim::Adam tied({run.layer.bias, run.layer.bias});
  EXPECT_EQ(listed_names(Variables().add("", tied)),
            (std::vector<std::string>{"param_groups/0/lr", "state/0/stateless"}));
}

TEST(TorchOptimizerTest, AnotherOptimizersCheckpointIsRefusedAndChangesNothing) {
  TorchRun saved(maker<optim::RMSprop>(optim::RMSpropOptions()));
  saved.train(2);
  const TorchRun fresh(adam());
  const at::Tensor before = fresh.weights();
  EXPECT_ERROR(carry(saved.variables, fresh.variables), kNotFound, "opt/state/weight/exp_avg");
  EXPECT_TRUE(fresh.weights().equal(before));
  EXPECT_TRUE(fresh.optimizer->state().empty());
  EXPECT_EQ(fresh.optimizer->param_groups()[0].options().get_lr(), 0.1);
}

TEST(TorchOptimizerTest, NewStateComesWholeOrNotAtAll) {
  TorchRun saved(adam());
  saved.train(2);
  const TorchRun fresh(adam());
  RestoreOptions options;
  options.exclude = {"opt/state/bias/exp_avg_sq"};
  EXPECT_ERROR(carry(saved.variables, fresh.variables, options), kInvalidArgument,
               "\"opt/state/bias/exp_avg_sq\"", "\"opt/state/bias/exp_avg\"");
  EXPECT_TRUE(fresh.optimizer->state().empty());

  options.exclude = {"opt/state/bias"};
  ASSERT_OK(carry(saved.variables, fresh.variables, options));
  EXPECT_EQ(fresh.optimizer->state().size(), 1U);
}

TEST(TorchOptimizerTest, DamageLeavesAFreshOptimizerFresh) {
  const TempDir dir;
  TorchRun saved(adam());
  saved.train(2);
  ASSERT_OK(write_checkpoint(dir / "model", saved.variables));
  std::string bytes = file_contents(dir / "model.data-00000-of-00001");
  bytes.front() = static_cast<char>(~bytes.front());
  set_file_contents(dir / "model.data-00000-of-00001", bytes);

  const TorchRun fresh(adam());
  EXPECT_ERROR(Restorer(fresh.variables).restore(dir / "model"), kDataLoss, "net/weight");
  EXPECT_TRUE(fresh.optimizer->state().empty());
}

TEST(TorchOptimizerTest, WarmStartsRenameCastAndGrowItsState) {
  TorchRun saved(adam());
  saved.train(2);
  const Variables from = Variables().add("old", with_names(*saved.optimizer, saved.layer));
  const std::vector<float> moment =
      *stored_tensor(from, "old/state/bias/exp_avg").value().to_vector<float>();

  TorchRun wider(adam(), at::kCPU, 4);
  wider.layer.to(at::kDouble);
  RestoreOptions options;
  options.rename.scopes = {{"opt", "old"}};
  options.exclude = {"net"};
  options.cast_floats = true;
  options.allow_shape_mismatch = true;
  ASSERT_OK(carry(from, wider.variables, options));
  EXPECT_TRUE(wider.optimizer->state().empty());

  options.transforms = {{"opt/*/exp_avg*", copy_overlap()}};
  ASSERT_OK(carry(from, wider.variables, options));
  EXPECT_EQ(*stored_tensor(wider.variables, "opt/state/bias/exp_avg").value().to_vector<double>(),
            (std::vector<double>{moment[0], moment[1], moment[2], 0}));
}

TEST(TorchOptimizerTest, AnUnknownKindIsRefusedByName) {
  const TorchLayer layer;
  optim::LBFGS lbfgs(layer.parameters());
  EXPECT_ERROR(Variables().add("opt", lbfgs).views(), kInvalidArgument, "\"opt\"", "LBFGS");
}

}  // namespace
}  // namespace tfckpt::test
