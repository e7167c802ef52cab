// The hooks against TensorFlow's of the same names. Where a case departs from the
// trace, it says how; README.md here lists the differences.

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "train/traces.h"

namespace tfckpt::test {
namespace {

Interval traced_interval(const Json& given, const char* steps, const char* secs) {
  return {trace_int(given, steps), static_cast<double>(trace_int(given, secs))};
}

// TensorFlow's hooks suppose a stride of 1, and so notice a step late.
bool strides(const Json& given) { return trace_int(given, "stride") > 1; }
std::pair<int64_t, int64_t> start_and_stride(const Json& given) {
  return {trace_int(given, "start"), trace_int(given, "stride")};
}

TEST(HookTraceTest, SecondOrStepTimer) {
  for_each_trace("timer", [](const Json& given, const Json& got, Trainer& trainer) {
    Interval interval = traced_interval(given, "every_steps", "every_secs");
    // Here 0 means never, and TensorFlow's 0 is spelt 1.
    if (given.contains("every_steps")) interval.steps = std::max<int64_t>(interval.steps, 1);
    const HookList hooks(trainer.variables, internal::loop_options_of(trainer.options));
    SecondOrStepTimer timer(interval);
    Json due = Json::array();
    Json elapsed = Json::array();
    for (const Json& probe : given["probes"]) {
      trainer.now = probe[1];
      due.push_back(timer.should_trigger_for_step(hooks.context(), probe[0]));
      if (!due.back()) continue;
      const auto since = timer.update_last_triggered_step(hooks.context(), probe[0]);
      elapsed.push_back(since ? Json{since->secs, since->steps} : Json{nullptr, nullptr});
    }
    EXPECT_TRUE(due == got["due"]) << due.dump();
    EXPECT_TRUE(elapsed == got["elapsed"]) << elapsed.dump();
  });
}

TEST(HookTraceTest, CheckpointSaverHook) {
  for_each_trace("CheckpointSaverHook", [](const Json& given, const Json& got, Trainer& trainer) {
    Lines calls;
    const std::string stop_call = absl::StrCat("after_save@", given.value("listener_stops_at", -1));
    const auto listener =
        std::make_shared<Recorder>(&calls, "", [&](const std::string& call, RunContext& run) {
          if (call == stop_call) run.request_stop();
          return absl::OkStatus();
        });
    trainer.add<CheckpointSaverHook>(traced_interval(given, "save_steps", "save_secs"),
                                     CheckpointSaverOptions{{listener}});
    EXPECT_OK(trainer.train());
    if (stop_call == "after_save@0") {
      // TensorFlow ignores a stop that is requested at the opening save.
      EXPECT_EQ(trainer.iterations, 0);
      return;
    }
    if (strides(given)) {
      const std::map<std::pair<int64_t, int64_t>, Steps> on_time = {
          {{0, 2}, {0, 6, 12, 18, 20}},
          {{7, 2}, {13, 19, 21}},
          {{0, 3}, {0, 6, 12, 18, 21}},
          {{7, 3}, {13, 19, 22}},
      };
      EXPECT_EQ(listener->saved, on_time.at(start_and_stride(given)));
      return;
    }
    EXPECT_EQ(listener->saved, without_restored(got["saved_at"], given));
    expect_as_traced(trainer, got);
    if (!got.contains("listener_calls")) return;
    Lines expected;
    for (const std::string& call : got["listener_calls"].get<Lines>()) {
      if (!absl::EndsWith(call, "@7")) expected.push_back(call == "begin" ? "begin@0" : call);
    }
    EXPECT_EQ(calls, expected);
  });
}

TEST(HookTraceTest, StopAtStepHook) {
  for_each_trace("StopAtStepHook", [](const Json& given, const Json& got, Trainer& trainer) {
    const int64_t start = trace_int(given, "start");
    const bool counts = given.contains("num_steps");
    const int64_t limit = trace_int(given, counts ? "num_steps" : "last_step");
    trainer.options.last_step.reset();
    trainer.options.hooks = {counts ? StopAtStepHook::num_steps(limit)
                                    : StopAtStepHook::last_step(limit)};
    EXPECT_OK(trainer.train());
    EXPECT_EQ(trainer.reason, StopReason::kLastStep);
    if (limit <= (counts ? 0 : start)) {
      EXPECT_EQ(trainer.iterations, 0);  // TensorFlow does one.
    } else if (trace_int(given, "stride") == 2) {
      EXPECT_EQ(trainer.final_step, 10);  // TensorFlow goes on to 12.
    } else {
      expect_as_traced(trainer, got);
    }
  });
}

TEST(HookTraceTest, NanTensorHook) {
  for_each_trace("NanTensorHook", [](const Json& given, const Json& got, Trainer& trainer) {
    trainer.options.last_step = 12;
    trainer.options.save_checkpoint_steps = 5;
    trainer.add<NanTensorHook>("loss", NanTensorOptions{given["fail_on_nan_loss"].get<bool>()});
    const int64_t bad_step = given["bad_step"];
    const absl::Status status = trainer.train([&](Step& step) {
      if (step.number() == bad_step) step.scalar("loss", trace_number(given["bad_value"]));
      return absl::OkStatus();
    });
    if (got["error"].is_null()) {
      EXPECT_OK(status);
    } else {
      EXPECT_ERROR(status, kInternal, "NaN loss during training.", absl::StrCat("step ", bad_step));
    }
    // TensorFlow saves the rejected step.
    auto kept = got["checkpoints"].get<Steps>();
    kept.erase(std::remove(kept.begin(), kept.end(), bad_step), kept.end());
    Json expected = got;
    expected["checkpoints"] = expected["listed"] = kept;
    expect_as_traced(trainer, expected);
  });
}

TEST(HookTraceTest, StepCounterHook) {
  for_each_trace("StepCounterHook", [](const Json& given, const Json& got, Trainer& trainer) {
    trainer.options.last_step = 20;
    trainer.add<StepCounterHook>(traced_interval(given, "every_n_steps", "every_n_secs"));
    EXPECT_OK(trainer.train());
    EXPECT_EQ(lines_with(trainer.events(), "/sec"), traced_events(got));
  });
}

TEST(HookTraceTest, LoggingTensorHook) {
  for_each_trace("LoggingTensorHook", [](const Json& given, const Json& got, Trainer& trainer) {
    const LogCapture log;
    trainer.options.last_step = 20;
    trainer.add<LoggingTensorHook>(Lines{"loss"},
                                   traced_interval(given, "every_n_iter", "every_n_secs"),
                                   LoggingTensorOptions{given.value("at_end", false), {}});
    EXPECT_OK(trainer.train());
    auto expected = got["lines"].get<Lines>();
    // With no graph to evaluate once more, the last line has the last step's loss.
    absl::StrReplaceAll({{"= 20.0", "= 19.0"}}, &expected.back());
    EXPECT_EQ(lines_with(log, "loss = "), expected);
  });
}

TEST(HookTraceTest, SummarySaverHook) {
  for_each_trace("SummarySaverHook", [](const Json& given, const Json& got, Trainer& trainer) {
    trainer.options.last_step = 20;
    trainer.options.save_summaries_steps = 0;
    trainer.add<SummarySaverHook>(traced_interval(given, "save_steps", "save_secs"));
    EXPECT_OK(trainer.train());
    const std::map<std::pair<int64_t, int64_t>, Lines> on_time = {
        {{0, 2}, {"loss=0@2", "loss=6@8", "loss=12@14", "loss=18@20"}},
        {{7, 2}, {"loss=7@9", "loss=13@15", "loss=19@21"}},
    };
    EXPECT_EQ(lines_with(trainer.events(), "loss"),
              strides(given) ? on_time.at(start_and_stride(given)) : traced_events(got));
  });
}

}  // namespace
}  // namespace tfckpt::test
