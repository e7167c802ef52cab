// MonitoredSession against MonitoredTrainingSession. Where a case departs from the
// trace, it says how; README.md here lists the differences.

#include <stdexcept>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "train/traces.h"

namespace tfckpt::test {
namespace {

// Recorder's calls in the words of TensorFlow's hooks.
Lines as_session_run_hook_calls(const Lines& calls) {
  Lines result;
  for (const std::string& call : calls) {
    const size_t at = call.find('@');
    const std::string hook = call.substr(0, 2);
    const std::string method = call.substr(2, at - 2);
    const int64_t step = std::stoll(call.substr(at + 1));
    if (method == "begin") result.push_back(hook + method);
    if (method == "after_restore") {
      result.push_back(absl::StrCat(hook, "after_create_session@", step));
    }
    if (method == "step_begin") result.push_back(absl::StrCat(hook, "before_run@", step - 1));
    if (method == "step_end") result.push_back(absl::StrCat(hook, "after_run@", step));
    if (method == "end") result.push_back(call);
  }
  return result;
}

TEST(SessionTraceTest, HooksAreCalledInTensorFlowsOrderAlsoThroughARecovery) {
  for_each_trace("hook_order", [](const Json& given, const Json& got, Trainer& trainer) {
    Lines calls;
    int64_t countdown = trace_int(given, "abort_on_call");
    trainer.options.max_recoveries = 1;
    trainer.add<Recorder>(&calls, "a", [&](const std::string& call, RunContext&) {
      const bool abort = absl::StartsWith(call, "step_begin") && --countdown == 0;
      return abort ? absl::AbortedError("x") : absl::OkStatus();
    });
    if (!given.contains("abort_on_call")) trainer.add<Recorder>(&calls, "b");
    EXPECT_OK(trainer.train());
    EXPECT_EQ(as_session_run_hook_calls(calls), got["calls"].get<Lines>());
    expect_as_traced(trainer, got);
    EXPECT_EQ(trainer.w, trace_int(given, "last_step"));
  });
}

TEST(SessionTraceTest, BuiltInHooksWriteTheSameEventsAndCheckpoints) {
  for_each_trace("training_session", [](const Json& given, const Json& got, Trainer& trainer) {
    if (given.contains("save_summaries_steps")) {
      trainer.options.save_summaries_steps = trace_int(given, "save_summaries_steps");
      trainer.options.log_step_count_steps = trace_int(given, "log_step_count_steps");
    }
    EXPECT_OK(trainer.train());
    expect_as_traced(trainer, got);
    Lines expected = traced_events(got);
    if (trace_int(given, "start") > 0) expected.erase(expected.begin());  // Not saved again.
    EXPECT_EQ(trainer.events(), expected);
  });
}

TEST(SessionTraceTest, EachWayOutLeavesTheSameCheckpoints) {
  for_each_trace("session_exit", [](const Json& given, const Json& got, Trainer& trainer) {
    const std::string action = given["action"];
    Lines calls;
    trainer.add<Recorder>(&calls);
    trainer.options.save_checkpoint_steps = 5;
    Json expected = got;
    bool thrown = false;
    try {
      ASSERT_OK_AND_ASSIGN(MonitoredSession session, trainer.open());
      while (session.global_step() < 7) ASSERT_OK(trainer.step(session));
      trainer.final_step = session.global_step();
      if (action == "raise OutOfRangeError" || action == "raise StopIteration") {
        EXPECT_OK(session.run([](Step&) { return absl::OutOfRangeError("no more"); }));
        EXPECT_EQ(session.stop_reason(), StopReason::kEndOfInput);
      } else if (absl::StartsWith(action, "raise")) {
        throw std::runtime_error("boom");
      } else if (absl::StartsWith(action, "close")) {
        EXPECT_OK(session.close());
        EXPECT_ERROR(session.close(), kFailedPrecondition, "already closed");
      } else {
        EXPECT_ERROR(trainer.step(session), kFailedPrecondition, "has stopped", "last step");
        // The mistake does not cost the last step.
        expected["checkpoints"] = expected["listed"] = Steps{0, 5, 7};
      }
    } catch (const std::runtime_error&) {
      thrown = true;
    }
    EXPECT_EQ(thrown, absl::StartsWith(action, "raise") && !got["error"].is_null());
    expect_as_traced(trainer, expected);
    // TensorFlow skips `end` after an error.
    EXPECT_EQ(lines_with(calls, "end@7"), (Lines{"step_end@7", "end@7"}));
  });
}

TEST(SessionTraceTest, OpeningSurvivesWhatTensorFlowDoesNot) {
  for_each_trace("session_open", [](const Json& given, const Json& got, Trainer& trainer) {
    trainer.start_at(5);
    trainer.start_at(7);
    const std::string change = given["change"];
    Json expected = got["opened_at"];
    absl::StatusCode code = absl::StatusCode::kOk;
    float added = 0;
    if (absl::StartsWith(change, "state file")) {
      ASSERT_TRUE(trainer.fs->erase("/run/checkpoint"));
      if (change == "state file holds garbage") trainer.fs->put("/run/checkpoint", "\x01garbage");
      expected = 7;
    } else if (change == "newest index deleted") {
      ASSERT_TRUE(trainer.fs->erase("/run/model.ckpt-7.index"));
      expected = 5;
    } else if (change == "newest data file emptied") {
      trainer.fs->put("/run/model.ckpt-7.data-00000-of-00001", "");
      expected = 5;
    } else if (change == "model gained a variable") {
      trainer.variables.add("added", added);
      code = absl::StatusCode::kNotFound;
    } else if (absl::StartsWith(change, "directory given to a CheckpointSaverHook")) {
      // The hook has no directory of its own, so it cannot restart a run by mistake.
      trainer.options.checkpoint_dir.clear();
      trainer.add<CheckpointSaverHook>(every_steps(5));
      expected = nullptr;
      code = absl::StatusCode::kFailedPrecondition;
    } else if (absl::StartsWith(change, "worker")) {
      trainer.options.is_chief = false;
      trainer.options.checkpoint_dir = "/no_chief";
      trainer.options.max_wait_secs = 0.01;
      code = absl::StatusCode::kDeadlineExceeded;
    } else {
      EXPECT_EQ(change, "none");
    }
    const absl::StatusOr<MonitoredSession> session = trainer.open();
    EXPECT_EQ(session.status().code(), code) << session.status();
    EXPECT_EQ(session.ok() ? std::to_string(session->global_step()) : "null", expected.dump());
    EXPECT_EQ(trainer.stored_w(5), 5);
  });
}

TEST(SessionTraceTest, MonitorsAreCalledInTheSameOrderAndAlsoAfterAFailure) {
  for_each_trace("monitor_order", [](const Json& given, const Json& got, Trainer& trainer) {
    Lines calls;
    trainer.add<Recorder>(&calls, "a", [&](const std::string& call, RunContext& run) {
      if (call == absl::StrCat("step_end@", trace_int(given, "stop_at"))) run.request_stop();
      return absl::OkStatus();
    });
    trainer.add<Recorder>(&calls, "b");
    const bool fails = given.contains("fail_at");
    const absl::Status outcome = fails ? absl::InvalidArgumentError("failed") : absl::OkStatus();
    EXPECT_EQ(trainer.train([&](Step&) { return outcome; }), outcome);

    Lines ours;
    for (const std::string& call : calls) {
      if (absl::StrContains(call, "step")) {
        ours.push_back(call);
      } else if (absl::StrContains(call, ".begin") || absl::StrContains(call, ".end")) {
        ours.push_back(call.substr(0, call.find('@')));
      }
    }
    auto expected = got["calls"].get<Lines>();
    for (std::string& call : expected) absl::StrReplaceAll({{"(max_steps=None)", ""}}, &call);
    if (fails) {
      expected.insert(expected.end(), {"a.post_step@1", "b.post_step@1", "a.end", "b.end"});
    }
    EXPECT_EQ(ours, expected);
  });
}

absl::Status call_by_name(HookList& hooks, const std::string& call) {
  const size_t colon = call.find(':');
  const std::string method = call.substr(0, colon);
  const int64_t number = colon == std::string::npos ? 0 : std::stoll(call.substr(colon + 1));
  if (method == "begin") return hooks.begin();
  if (method == "end") return hooks.end();
  if (method == "epoch_begin") return hooks.epoch_begin(number);
  if (method == "epoch_end") return hooks.epoch_end(number);
  if (method == "step_begin") return hooks.step_begin(number);
  if (method == "step_end") return hooks.step_end(number);
  if (method == "post_step") return hooks.post_step();
  return absl::UnimplementedError(call);
}

// Fills in the placeholders that TensorFlow left: "('a %s b %s.', None, 1)".
std::string intended_message(std::string error) {
  error.erase(0, std::string("ValueError: ").size());
  if (error.front() != '(') return error;
  const size_t close = error.rfind("', ");
  const size_t comma = error.rfind(", ");
  std::string message = error.substr(2, close - 2);
  message.replace(message.find("%s"), 2, error.substr(close + 3, comma - close - 3));
  message.replace(message.find("%s"), 2, error.substr(comma + 2, error.size() - comma - 3));
  return absl::StrReplaceAll(message, {{"None", "none"}});
}

TEST(SessionTraceTest, MisuseGetsTensorFlowsErrors) {
  for_each_trace("monitor_misuse", [](const Json& given, const Json& got, Trainer& trainer) {
    const auto calls = given["calls"].get<Lines>();
    if (calls.front() == "set_estimator:None") return;  // There are no estimators.
    LoopOptions options;
    options.hooks = {std::make_shared<EveryN>()};
    if (calls.front() == "begin:5") options.last_step = 5;
    HookList hooks(trainer.variables, options);
    for (size_t i = 0; i + 1 < calls.size(); ++i) ASSERT_OK(call_by_name(hooks, calls[i]));
    EXPECT_EQ(call_by_name(hooks, calls.back()),
              got["error"].is_null() ? absl::OkStatus()
                                     : absl::InvalidArgumentError(intended_message(got["error"])));
  });
}

}  // namespace
}  // namespace tfckpt::test
