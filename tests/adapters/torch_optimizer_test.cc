#include <torch/optim/lbfgs.h>
#include <torch/optim/schedulers/step_lr.h>

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "adapters/checks.h"
#include "adapters/torch_testing.h"
#include "support/testing.h"
#include "tfckpt/saver.h"
#include "tfckpt/torch.h"

// Release 0.1 could not bind schedulers, so its users may have an Adapter for a family of them.
struct UsersScheduler : torch::optim::StepLR {
  using StepLR::StepLR;
  int64_t epoch = 7;
};

template <typename T>
struct tfckpt::Adapter<T, std::enable_if_t<std::is_base_of_v<UsersScheduler, T>>> {
  class Epoch final : public Source {
   public:
    Epoch(std::string name, int64_t& epoch) {
      view_.name = std::move(name);
      view_.dtype = DType::kInt64;
      view_.data = &epoch;
    }
    absl::Status list(std::vector<TensorView>& views) override {
      views.push_back(view_);
      return absl::OkStatus();
    }

   private:
    TensorView view_;
  };

  static std::shared_ptr<Source> bind(const std::string& name, T& scheduler) {
    return std::make_shared<Epoch>(name + "/epoch", scheduler.epoch);
  }
};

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
  EXPECT_EQ(listed_names(named),
            (std::vector<std::string>{
                "opt/param_groups/0/lr", "opt/param_groups/1/lr", "opt/param_groups/by_name/bias",
                "opt/param_groups/by_name/idle", "opt/param_groups/by_name/weight",
                "opt/state/bias/exp_avg", "opt/state/bias/exp_avg_sq", "opt/state/bias/step",
                "opt/state/idle/stateless", "opt/state/weight/exp_avg",
                "opt/state/weight/exp_avg_sq", "opt/state/weight/step"}));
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

// An SGD with a group for each list of names, whose rates start as `rates`.
struct GroupedRun {
  GroupedRun(const std::vector<std::vector<std::string>>& names, const std::vector<double>& rates) {
    layer.register_parameter("gain", torch::ones({2}));
    Groups groups;
    for (size_t i = 0; i < names.size(); ++i) {
      std::vector<at::Tensor> parameters;
      for (const std::string& name : names[i]) {
        parameters.push_back(name.empty() ? torch::ones({1}) : layer.named_parameters()[name]);
      }
      groups.emplace_back(parameters, std::make_unique<optim::SGDOptions>(rates[i]));
    }
    sgd = std::make_unique<optim::SGD>(groups, optim::SGDOptions(1));
    variables.add("opt", with_names(*sgd, layer));
  }

  std::vector<double> rates() const {
    std::vector<double> result;
    for (const auto& group : sgd->param_groups()) result.push_back(group.options().get_lr());
    return result;
  }

  TorchLayer layer;
  std::unique_ptr<optim::SGD> sgd;
  Variables variables;
};

TEST(TorchOptimizerTest, GroupsGetTheRatesOfTheirOwnParameters) {
  const GroupedRun saved({{"weight", "gain"}, {"bias"}}, {0.5, 0.25});
  const GroupedRun swapped({{"bias"}, {"gain", "weight"}}, {8, 9});
  RestoreOptions without_rates;
  without_rates.exclude = {"opt/param_groups"};
  without_rates.allow_missing = true;
  EXPECT_TRUE(carry(saved.variables, swapped.variables, without_rates).value().unused.empty());
  EXPECT_EQ(swapped.rates(), (std::vector<double>{8, 9}));
  ASSERT_OK(carry(saved.variables, swapped.variables));
  EXPECT_EQ(swapped.rates(), (std::vector<double>{0.25, 0.5}));

  const GroupedRun split({{"gain"}, {"bias"}, {"weight"}}, {7, 8, 9});
  ASSERT_OK(carry(saved.variables, split.variables));
  EXPECT_EQ(split.rates(), (std::vector<double>{0.5, 0.25, 0.5}));
  const GroupedRun joined({{"bias"}, {"gain", "weight"}}, {8, 9});
  EXPECT_TRUE(carry(split.variables, joined.variables).value().unused.empty());
  EXPECT_EQ(joined.rates(), (std::vector<double>{0.25, 0.5}));
}

TEST(TorchOptimizerTest, ARateThatIsInDoubtIsRefused) {
  const GroupedRun saved({{"weight"}, {"bias"}}, {0.5, 0.25});
  const GroupedRun merged({{"weight", "bias"}}, {9});
  EXPECT_ERROR(carry(saved.variables, merged.variables), kInvalidArgument, "0.5 and 0.25",
               "by_name/bias");
  EXPECT_EQ(merged.rates(), std::vector<double>{9});
  const GroupedRun nameless({{""}, {"weight"}}, {8, 9});
  EXPECT_ERROR(carry(saved.variables, nameless.variables), kInvalidArgument,
               "opt/param_groups/0/lr", "another order");
}

TEST(TorchOptimizerTest, AnotherOptimizersNamesDoNotHideAMissingRate) {
  GroupedRun saved({{"weight", "bias"}}, {0.5});
  const GroupedRun other({{"weight"}, {"bias"}}, {1, 2});
  saved.variables.add("other", with_names(*other.sgd, other.layer));
  const GroupedRun split({{"weight"}, {"bias"}}, {8, 9});
  EXPECT_ERROR(carry(saved.variables, split.variables), kNotFound, "opt/param_groups/1/lr");
}

TEST(TorchOptimizerTest, RatesStoredWithoutNamesGoByPosition) {
  double first = 0.5;
  double second = 0.25;
  const Variables release_0_1 =
      Variables().add("opt/param_groups/0/lr", first).add("opt/param_groups/1/lr", second);
  const GroupedRun run({{"weight"}, {"bias"}}, {8, 9});
  EXPECT_THAT(carry(release_0_1, run.variables).value().missing, ::testing::IsEmpty());
  EXPECT_EQ(run.rates(), (std::vector<double>{0.5, 0.25}));
}

// Stops a run of 12 steps after each of them, and expects the same rates from there on.
template <typename Make, typename Advance>
void expect_schedule_to_resume(const Make& make, const Advance& advance) {
  for (int stop = 0; stop < 12; ++stop) {
    GroupedRun original({{"weight"}}, {1});
    GroupedRun resumed({{"weight"}}, {1});
    auto scheduler = make(*original.sgd);
    auto fresh = make(*resumed.sgd);
    for (int step = 0; step < stop; ++step) advance(scheduler, step);
    ASSERT_OK(carry(original.variables.add("scheduler", scheduler),
                    resumed.variables.add("scheduler", fresh)));
    for (int step = stop; step < 12; ++step) {
      advance(scheduler, step);
      advance(fresh, step);
      ASSERT_EQ(resumed.rates(), original.rates()) << "stopped at " << stop << ", step " << step;
    }
    EXPECT_LT(original.rates()[0], 1);
  }
}

TEST(TorchSchedulerTest, EachResumesOnItsSchedule) {
  class InverseLR final : public optim::LRScheduler {
   public:
    using LRScheduler::LRScheduler;

   private:
    std::vector<double> get_lrs() override { return {1.0 / (step_count_ + 1)}; }
  };
  const auto advance = [](auto& scheduler, int /*step*/) { scheduler.step(); };
  expect_schedule_to_resume([](optim::SGD& sgd) { return optim::StepLR(sgd, 4, 0.1); }, advance);
  expect_schedule_to_resume([](optim::SGD& sgd) { return InverseLR(sgd); }, advance);
#ifdef TFCKPT_INTERNAL_TORCH_HAS_PLATEAU
  using Plateau = optim::ReduceLROnPlateauScheduler;
  expect_schedule_to_resume(
      [](optim::SGD& sgd) { return Plateau(sgd, Plateau::min, 0.5F, 2, 1e-4, Plateau::rel, 2); },
      [](Plateau& scheduler, int step) { scheduler.step(step == 1 ? 1.0F : 2.0F); });
#endif
}

TEST(TorchSchedulerTest, AUsersAdapterTakesPrecedence) {
  const TorchLayer layer;
  optim::SGD sgd(layer.parameters(), 0.1);
  UsersScheduler scheduler(sgd, 4);
  const auto views = Variables().add("scheduler", scheduler).views();
  ASSERT_OK(views);
  ASSERT_EQ(views->size(), 1U);
  EXPECT_EQ(views->front().name, "scheduler/epoch");
}

TEST(TorchOptimizerTest, AnUnknownKindIsRefusedByName) {
  const TorchLayer layer;
  optim::LBFGS lbfgs(layer.parameters());
  EXPECT_ERROR(Variables().add("opt", lbfgs).views(), kInvalidArgument, "\"opt\"", "LBFGS");
}

}  // namespace
}  // namespace tfckpt::test
