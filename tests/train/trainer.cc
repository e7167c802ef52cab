#include "train/trainer.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tfckpt::test {
namespace {

int64_t step_in_name(const std::string& name) {
  return std::stoll(name.substr(name.rfind('-') + 1));
}

}  // namespace

Trainer::Trainer(std::shared_ptr<SimulatedFileSystem> disk)
    : fs(disk ? std::move(disk) : std::make_shared<SimulatedFileSystem>()) {
  variables.add("w", w);
  options.checkpoint_dir = kRunDir;
  options.saver.file_system = fs;
  options.monotonic_clock = [this] { return now; };
}

void Trainer::start_at(int64_t step) {
  if (step == 0) return;
  auto stored = static_cast<float>(step);
  SaverOptions saving;
  saving.file_system = fs;
  ASSERT_OK_AND_ASSIGN(Saver saver,
                       Saver::open(Variables().add("w", stored), "/run/model.ckpt", saving));
  ASSERT_OK(saver.save(step));
}

void Trainer::use_stride(int64_t by) {
  variables.add("global_step", global_step);
  stride = by;
}

absl::Status Trainer::step(MonitoredSession& session, const Body& extra) {
  return session.run([&](Step& step) {
    step.scalar("loss", session.global_step());
    w += 1;
    now += 1;
    global_step += stride;
    ++iterations;
    return extra ? extra(step) : absl::OkStatus();
  });
}

absl::Status Trainer::train(const Body& extra) {
  TFCKPT_ASSIGN_OR_RETURN(MonitoredSession session, open());
  absl::Status status;
  while (status.ok() && !session.should_stop()) status = step(session, extra);
  status.Update(session.close());
  final_step = session.global_step();
  reason = session.stop_reason();
  message = session.context().stop_message();
  return status;
}

Steps Trainer::checkpoints() const {
  Steps steps;
  for (const std::string& name : fs->names(kRunDir)) {
    if (absl::EndsWith(name, ".index")) steps.push_back(step_in_name(name));
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

Steps Trainer::listed() const {
  Steps steps;
  const auto state = get_checkpoint_state(kRunDir, {"checkpoint", fs});
  if (!state.ok()) return steps;
  for (const auto& path : state->all_model_checkpoint_paths) steps.push_back(step_in_name(path));
  return steps;
}

float Trainer::stored_w(int64_t step) const {
  float value = -1;
  RestoreOptions restoring;
  restoring.file_system = fs;
  EXPECT_OK(Restorer(Variables().add("w", value), restoring)
                .restore(absl::StrCat("/run/model.ckpt-", step)));
  return value;
}

Lines Trainer::events(const std::string& directory) const {
  Lines lines;
  auto reader = EventReader::open(directory, {fs});
  EXPECT_OK(reader);
  while (reader.ok()) {
    const auto next = reader->next();
    EXPECT_OK(next);
    if (!next.ok() || !*next) break;
    const Event& event = **next;
    if (event.kind == Event::Kind::kCheckpoint) {
      lines.push_back(absl::StrCat("CHECKPOINT@", event.step));
    }
    for (const SummaryValue& value : event.values) {
      const double* number = std::get_if<double>(&value.data);
      lines.push_back(
          absl::StrCat(value.tag, number ? absl::StrCat("=", *number) : "", "@", event.step));
    }
  }
  return lines;
}

Steps Trainer::points(const std::string& tag) const {
  Steps steps;
  auto history = read_run(kRunDir, {fs});
  EXPECT_OK(history);
  if (!history.ok()) return steps;
  for (const Series::Point& point : history->tags[tag].points) steps.push_back(point.step);
  return steps;
}

absl::Status Recorder::note(const char* method, int64_t number, RunContext& run) {
  const std::string call = absl::StrCat(method, "@", number);
  if (calls_) calls_->push_back(name_.empty() ? call : name_ + "." + call);
  return action_ ? action_(call, run) : absl::OkStatus();
}

absl::Status Recorder::begin(RunContext& run) { return note("begin", run.global_step(), run); }
absl::Status Recorder::after_restore(RunContext& run) {
  return note("after_restore", run.global_step(), run);
}
absl::Status Recorder::epoch_begin(RunContext& run, int64_t epoch) {
  return note("epoch_begin", epoch, run);
}
absl::Status Recorder::epoch_end(RunContext& run, int64_t epoch) {
  return note("epoch_end", epoch, run);
}
absl::Status Recorder::step_begin(Step& step) {
  return note("step_begin", step.number(), step.run());
}
absl::Status Recorder::step_end(Step& step) { return note("step_end", step.number(), step.run()); }
absl::Status Recorder::post_step(Step& step) {
  return note("post_step", step.number(), step.run());
}
absl::Status Recorder::before_save(RunContext& run) {
  return note("before_save", run.global_step(), run);
}
absl::Status Recorder::after_save(RunContext& run, const SaveReport& save) {
  saved.push_back(save.step);
  return note("after_save", save.step, run);
}
absl::Status Recorder::end(RunContext& run) { return note("end", run.global_step(), run); }

std::shared_ptr<Recorder> hook_at(std::string call,
                                  std::function<absl::Status(RunContext&)> action) {
  return std::make_shared<Recorder>(nullptr, "",
                                    [call = std::move(call), action = std::move(action)](
                                        const std::string& now, RunContext& run) {
                                      return now == call ? action(run) : absl::OkStatus();
                                    });
}

SlowSave::SlowSave(SimulatedFileSystem& fs, int64_t step) {
  fs.set_hook([gate = gate_, name = absl::StrCat("ckpt-", step, ".")](const FileOperation& op) {
    if (op.kind == FileOperation::kSync && absl::StrContains(op.path, name)) {
      std::unique_lock lock(gate->mutex);
      gate->opened.wait(lock, [&] { return gate->open; });
    }
    return std::nullopt;
  });
}

void SlowSave::release() {
  const std::lock_guard lock(gate_->mutex);
  gate_->open = true;
  gate_->opened.notify_all();
}

Lines lines_with(const Lines& lines, const std::string& part) {
  Lines result;
  for (const std::string& line : lines) {
    if (absl::StrContains(line, part)) result.push_back(line);
  }
  return result;
}

Lines lines_with(const LogCapture& log, const std::string& part) {
  const Lines lines = absl::StrSplit(log.text(), '\n', absl::SkipEmpty());
  return lines_with(lines, part);
}

}  // namespace tfckpt::test
