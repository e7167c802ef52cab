#include "train/traces.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace tfckpt::test {

void for_each_trace(const std::string& section,
                    const std::function<void(const Json&, const Json&, Trainer&)>& check) {
  static const Json traces = Json::parse(file_contents(data_path("loop/traces.json")));
  const Json& cases = traces.at(section).at("cases");
  ASSERT_FALSE(cases.empty());
  const LogCapture quiet;
  for (const Json& trace : cases) {
    const Json& given = trace.at("given");
    SCOPED_TRACE(section + " " + given.dump());
    Trainer trainer;
    trainer.options.relative_schedules = true;
    trainer.options.background_saves = false;
    trainer.start_at(trace_int(given, "start"));
    if (given.contains("stride")) trainer.use_stride(trace_int(given, "stride"));
    if (given.contains("last_step")) trainer.options.last_step = trace_int(given, "last_step");
    if (given.contains("save_checkpoint_steps")) {
      trainer.options.save_checkpoint_steps = trace_int(given, "save_checkpoint_steps");
    }
    check(given, trace.at("got"), trainer);
  }
}

int64_t trace_int(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<int64_t>() : 0;
}

double trace_number(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

void expect_as_traced(const Trainer& trainer, const Json& got) {
  const Json ours = {{"iterations", trainer.iterations},
                     {"final_step", trainer.final_step},
                     {"checkpoints", trainer.checkpoints()},
                     {"listed", trainer.listed()}};
  for (const auto& item : ours.items()) {
    if (!got.contains(item.key())) continue;
    EXPECT_EQ(item.value().dump(), got[item.key()].dump()) << item.key();
  }
}

Lines traced_events(const Json& got) {
  Lines events;
  for (const std::string& event : got.at("events").get<Lines>()) {
    if (!absl::StartsWith(event, "START@")) events.push_back(event);
  }
  return events;
}

Steps without_restored(const Json& steps, const Json& given) {
  auto result = steps.get<Steps>();
  const int64_t start = trace_int(given, "start");
  if (start > 0) result.erase(std::remove(result.begin(), result.end(), start), result.end());
  return result;
}

}  // namespace tfckpt::test
