// The monitors against those of tf.contrib.learn. Where a case departs from the
// trace, it says how; README.md here lists the differences.

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "train/traces.h"

namespace tfckpt::test {
namespace {

struct ActiveSteps : EveryN {
  using EveryN::EveryN;
  absl::Status every_n_step_begin(Step& step) override { return note(began, step); }
  absl::Status every_n_step_end(Step& step) override { return note(ended, step); }
  absl::Status every_n_post_step(Step& step) override { return note(post, step); }
  static absl::Status note(Steps& steps, const Step& step) {
    steps.push_back(step.number());
    return absl::OkStatus();
  }
  Steps began, ended, post;
};

// TensorFlow's sessions never tell a monitor the last step, so neither does this.
absl::Status train_to_unannounced_step(Trainer& trainer, int64_t last) {
  trainer.options.last_step.reset();
  return trainer.train([&](Step& step) {
    if (step.number() == last) step.request_stop();
    return absl::OkStatus();
  });
}

TEST(MonitorTraceTest, EveryN) {
  for_each_trace("EveryN", [](const Json& given, const Json& got, Trainer& trainer) {
    const auto monitor = trainer.add<ActiveSteps>(trace_int(given, "every_n_steps"),
                                                  trace_int(given, "first_n_steps"));
    const int64_t last = trace_int(given, "last_step");
    const std::string note = given.value("note", "");
    if (given["driver"] == "hook") {
      EXPECT_OK(train_to_unannounced_step(trainer, last));
    } else {
      HookList hooks(trainer.variables, internal::loop_options_of(trainer.options));
      ASSERT_OK(hooks.begin());
      for (int64_t step = trace_int(given, "start") + 1; step <= last; ++step) {
        ASSERT_OK(hooks.step_begin(step));
        ASSERT_OK(hooks.step_end(step));
        if (note.empty()) {
          EXPECT_OK(hooks.post_step());
        }
      }
      ASSERT_OK(hooks.end());
    }
    // Without post_step TensorFlow loses count, and with no step it passes a null one.
    EXPECT_EQ(monitor->began,
              note == "post_step never called" ? (Steps{1, 6, 9}) : got["fired"].get<Steps>());
    EXPECT_EQ(monitor->ended, monitor->began);
    EXPECT_EQ(monitor->post, note.empty() ? got["post"].get<Steps>() : Steps{});
  });
}

void check_default_monitors(const Json& given, const Json& got) {
  const std::string arguments = given["arguments"].dump();
  const Hooks monitors = get_default_monitors(absl::StrContains(arguments, "loss_op") ? "loss" : "",
                                              absl::StrContains(arguments, "summary_op") ? 100 : 0);
  ASSERT_EQ(monitors.size(), got["monitors"].size());
  for (size_t i = 0; i < monitors.size(); ++i) {
    const bool prints = got["monitors"][i]["type"] == "PrintTensor";
    EXPECT_EQ(dynamic_cast<PrintTensor*>(monitors[i].get()) != nullptr, prints);
    EXPECT_EQ(dynamic_cast<SummarySaver*>(monitors[i].get()) != nullptr, !prints);
  }
}

TEST(MonitorTraceTest, TheSmallMonitors) {
  for_each_trace("monitors", [](const Json& given, const Json& got, Trainer& trainer) {
    const std::string name = given["monitor"];
    const LogCapture log;
    trainer.options.save_summaries_steps = 0;
    if (name == "PrintTensor") {
      trainer.add<PrintTensor>(Lines{"loss"}, 5);
      EXPECT_OK(train_to_unannounced_step(trainer, 20));
      EXPECT_EQ(lines_with(log, "Step "), got["lines"].get<Lines>());
    } else if (name == "CaptureVariable") {
      const auto capture = trainer.add<CaptureVariable>("loss", 5);
      EXPECT_OK(train_to_unannounced_step(trainer, 20));
      Json values;
      for (const auto& [step, value] : capture->values()) {
        values[std::to_string(step)] = value.values<double>()->front();
      }
      EXPECT_EQ(values.dump(), got["values"].dump());
    } else if (name == "SummarySaver" || name == "StepCounter") {
      if (name == "SummarySaver") trainer.add<SummarySaver>(5);
      if (name == "StepCounter") trainer.add<StepCounterHook>(every_steps(5));
      EXPECT_OK(train_to_unannounced_step(trainer, 20));
      EXPECT_EQ(lines_with(trainer.events(), "="), traced_events(got));
    } else if (name == "StopAtStep") {
      if (given.contains("num_steps")) trainer.options.hooks = {StopAtStepHook::num_steps(5)};
      EXPECT_OK(trainer.train());
      expect_as_traced(trainer, got);
    } else if (name == "get_default_monitors") {
      check_default_monitors(given, got);
    } else {
      // Their twins, CheckpointSaverHook and NanTensorHook, serve for these.
      EXPECT_TRUE(name == "CheckpointSaver" || name == "NanLoss") << name;
    }
  });
}

TEST(MonitorTraceTest, ValidationMonitor) {
  for_each_trace("ValidationMonitor", [](const Json& given, const Json& got, Trainer& trainer) {
    ValidationOptions options;
    options.every_n_steps = 5;
    options.check_interval_secs = given.value("check_interval_secs", 0.0);
    options.early_stopping_metric = given.value("early_stopping_metric", "loss");
    options.early_stopping_metric_minimize = given.value("early_stopping_metric_minimize", true);
    const bool stops = given.contains("early_stopping_rounds");
    if (stops) options.early_stopping_rounds = trace_int(given, "early_stopping_rounds");
    Steps evaluated;
    const auto monitor = trainer.add<ValidationMonitor>(
        [&] {
          const Json& values = given["metric"];
          const double value = trace_number(values[std::min(evaluated.size(), values.size() - 1)]);
          evaluated.push_back(static_cast<int64_t>(trainer.w));
          return Metrics{{"loss", value}};
        },
        options);
    trainer.options.last_step = 40;
    const absl::Status status = trainer.train();
    if (!got["error"].is_null()) {
      EXPECT_ERROR(status, kInvalidArgument, "Metric auc missing from outputs {loss");
    } else {
      EXPECT_OK(status);
    }

    if (given["metric"][0] == "nan") {
      // TensorFlow keeps a first NaN as the best for ever.
      EXPECT_EQ(monitor->best_step(), 15);
      EXPECT_EQ(trainer.final_step, 25);
      return;
    }
    Steps expected;
    for (const Json& pair : got["evaluated"]) expected.push_back(pair[0]);
    // The live weights are evaluated, so there is no waiting for a new checkpoint.
    if (given["save_checkpoint_steps"] != 5) expected = {5, 10, 15, 20, 25, 30, 35, 40};
    EXPECT_EQ(evaluated, expected);
    expect_as_traced(trainer, got);
    EXPECT_EQ(monitor->early_stopped(), got["early_stopped"].get<bool>());
    if (!stops) {
      EXPECT_TRUE(monitor->best_step());  // TensorFlow tracks none then.
    } else if (status.ok()) {
      EXPECT_EQ(monitor->best_step(), trace_int(got, "best_step"));
      EXPECT_EQ(monitor->best_value(), trace_number(got["best_value"]));
    }
  });
}

TEST(MonitorTraceTest, ExportMonitor) {
  for_each_trace("ExportMonitor", [](const Json& given, const Json& got, Trainer& trainer) {
    const auto keep = static_cast<int>(trace_int(given, "exports_to_keep"));
    const auto monitor = trainer.add<ExportMonitor>(5, "/export", keep);
    trainer.options.last_step = 20;
    EXPECT_OK(trainer.train());
    auto expected = got["left"].get<Lines>();
    // The step that the run starts from is not exported.
    if (trace_int(given, "start") > 0) expected.erase(expected.begin());
    // The monitor has its own steps saved, and 0 keeps all.
    if (keep == 0) expected = {"00000005", "00000010", "00000015", "00000020"};
    EXPECT_EQ(trainer.fs->names("/export"), expected);
    EXPECT_EQ(monitor->last_export_dir(), "/export/00000020");
    Lines files = trainer.fs->names(monitor->last_export_dir());
    const auto hidden = [](const std::string& name) { return name.front() == '.'; };
    files.erase(std::remove_if(files.begin(), files.end(), hidden), files.end());
    if (!got["files_in_newest"].empty()) {
      EXPECT_EQ(files, got["files_in_newest"].get<Lines>());
    }
  });
}

Tensor traced_tensor(const Json& description) {
  const bool scalar = description["kind"] == "scalar";
  const Json list = scalar ? Json::array({description["value"]}) : description["value"];
  const Shape shape = scalar ? Shape{} : Shape{list.size()};
  const DType dtype = *dtype_from_name(description["dtype"].get<std::string>());
  if (dtype == DType::kString) return *Tensor::from_values(list.get<Lines>(), shape);
  if (dtype == DType::kBool) {
    const uint8_t byte = list[0].get<bool>() ? 1 : 0;
    return *Tensor::from_bytes(dtype, shape, {&byte, 1});
  }
  if (!is_floating(dtype)) return *cast(*Tensor::from_values(list.get<Steps>(), shape), dtype);
  std::vector<double> values;
  for (const Json& value : list) values.push_back(trace_number(value));
  return *cast(*Tensor::from_values(values, shape), dtype);
}

std::shared_ptr<GraphDump> dump_of_traced(const Json& description) {
  Trainer trainer;
  trainer.options.checkpoint_dir.clear();
  trainer.options.last_step = 1;
  auto dump = trainer.add<GraphDump>(GraphDumpOptions{{"w", "loss"}, "", nullptr});
  EXPECT_OK(trainer.train([&](Step& step) {
    if (!description.is_null()) step.tensor("k", traced_tensor(description));
    return absl::OkStatus();
  }));
  return dump;
}

TEST(MonitorTraceTest, GraphDumpCompare) {
  // By the two values: one rule for every rank and dtype, with no relative tolerance
  // and no broadcasting.
  const std::map<std::string, std::string> departures = {
      {"[1000.009] [1000]", "non_matched"},
      {"[1000000] [1000001]", "non_matched"},
      {"[99999] [100000]", "non_matched"},
      {"0 1e-09", "matched"},
      {"1 1.5", "matched"},
      {"[1,1] [1]", "non_matched"},
      {"[1,1] 1", "non_matched"},
      {"1 [1,1]", "non_matched"},
      {"[1,2] [1,2,3]", "non_matched"},
      {"[true] [false]", "non_matched"},
      {R"(["a"] ["a"])", "matched"},
  };
  size_t departed = 0;
  for_each_trace("GraphDump_compare", [&](const Json& given, const Json& got, Trainer&) {
    const auto result =
        dump_of_traced(given["this"])
            ->compare(*dump_of_traced(given["other"]), 1, given["atol"].get<double>());
    std::string expected = got["result"];
    if (!given["this"].is_null() && !given["other"].is_null()) {
      const auto found =
          departures.find(given["this"]["value"].dump() + " " + given["other"]["value"].dump());
      if (found != departures.end()) {
        EXPECT_NE(std::exchange(expected, found->second), found->second);
        ++departed;
      }
    }
    if (expected == "error") {
      EXPECT_ERROR(result, kNotFound, "k missing at step 1.");
      return;
    }
    ASSERT_OK(result);
    EXPECT_EQ(result->matched, expected == "matched" ? Lines{"k"} : Lines{});
    EXPECT_EQ(result->non_matched.count("k"), expected == "non_matched" ? 1U : 0U);
    EXPECT_EQ(result->only_in_other.size(), given["this"].is_null() && !given["other"].is_null());
  });
  EXPECT_EQ(departed, departures.size());
}

}  // namespace
}  // namespace tfckpt::test
