// What the tests of event files share.

#ifndef TFCKPT_TESTS_SUMMARY_EVENT_TESTING_H_
#define TFCKPT_TESTS_SUMMARY_EVENT_TESTING_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "format/events/event_record.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/summary_writer.h"

namespace tfckpt::test {

using Steps = std::vector<int64_t>;

inline std::string tf1_events_path() {
  return data_path("events/tf1/events.out.tfevents.1798179295.host");
}
inline std::string tf2_events_path() {
  return data_path("events/tf2/events.out.tfevents.1798178938.host.1234.0.v2");
}

inline std::vector<Event> drain(EventReader& reader) {
  std::vector<Event> events;
  while (true) {
    absl::StatusOr<std::optional<Event>> event = reader.next();
    EXPECT_OK(event);
    if (!event.ok() || !*event) return events;
    events.push_back(**std::move(event));
  }
}

inline std::string framed(const std::string& payload) {
  std::string record = std::string(internal::kRecordHeaderSize, 0) + payload +
                       std::string(internal::kRecordFooterSize, 0);
  internal::frame_record(record.data(), payload.size());
  return record;
}

// A run in "/run" of a simulated disk. Its clock stands still, and its timer never fires.
class SimulatedRun : public ::testing::Test {
 protected:
  SimulatedRun() {
    options.file_system = fs;
    options.flush_secs = 1e6;
    options.clock = [] { return 1700000000.0; };
  }

  SummaryWriter open() const { return SummaryWriter::open("/run", options).value(); }
  EventReader reader() const { return EventReader::open("/run", {fs}).value(); }
  RunHistory history() const { return read_run("/run", {fs}).value(); }

  std::vector<Event> events() const {
    EventReader all = reader();
    return drain(all);
  }

  Steps steps(const std::string& tag) const {
    RunHistory run = history();
    Steps result;
    for (const Series::Point& point : run.tags[tag].points) result.push_back(point.step);
    return result;
  }

  std::shared_ptr<SimulatedFileSystem> fs = std::make_shared<SimulatedFileSystem>();
  SummaryWriterOptions options;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUMMARY_EVENT_TESTING_H_
