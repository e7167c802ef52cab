// An event file, read event by event and as curves.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/events/event_record.h"
#include "format/wire.h"
#include "fuzz/fuzz.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/summary_writer.h"

namespace tfckpt::fuzz {
namespace {

std::vector<std::string> events_seeds() {
  const auto fs = std::make_shared<test::SimulatedFileSystem>();
  SummaryWriterOptions options;
  options.file_system = fs;
  options.clock = [] { return 1700000000.0; };
  SummaryWriter writer = SummaryWriter::open("/run", options).value();
  require_ok(writer.graph(Graph().input("x", {-1, 2}).op("y", "Relu", {"x"})));
  for (int step = 1; step <= 3; ++step) require_ok(writer.scalar("loss", 0.5, step));
  require_ok(writer.resume_after(2));
  require_ok(writer.write(
      Summary().histogram("h", {1, 2}).image("i", {0, 1}, {1, 2}).table("t", {{"a"}, {"b"}}), 3));
  require_ok(writer.close());
  return {
      fs->get(writer.path()).value(),
      test::file_contents(test::data_path("events/tf1/events.out.tfevents.1798179295.host")),
      test::file_contents(
          test::data_path("events/tf2/events.out.tfevents.1798178938.host.1234.0.v2")),
  };
}

std::string with_record_checksums(std::string_view input) {
  std::string file(input);
  for (size_t offset = 0; file.size() - offset >= internal::kRecordOverhead;) {
    const auto size = internal::wire::load<uint64_t>(&file[offset]);
    if (size > file.size() - offset - internal::kRecordOverhead) break;
    internal::frame_record(&file[offset], size);
    offset += size + internal::kRecordOverhead;
  }
  return file;
}

void check_event_value(const SummaryValue& value) {
  if (const auto* histogram = std::get_if<Histogram>(&value.data)) {
    require(histogram->limits.size() == histogram->counts.size(), "each bucket has a limit");
  } else if (const auto* text = std::get_if<Text>(&value.data)) {
    require(text->shape.num_elements() == static_cast<int64_t>(text->cells.size()),
            "the cells fill their shape");
  }
}

bool fuzz_events(std::string_view input) {
  const auto fs = std::make_shared<test::SimulatedFileSystem>();
  fs->put("/run/tfevents.1", input);
  fs->put("/run/tfevents.2", with_record_checksums(input));

  EventReader reader = EventReader::open("/run", {fs}).value();
  while (const std::optional<Event> event = reader.next().value()) {
    for (const SummaryValue& value : event->values) check_event_value(value);
    event->graph.status().IgnoreError();
  }
  const RunHistory run = read_run("/run/tfevents.2", {fs}).value();
  for (const auto& [tag, series] : run.tags) {
    require(!series.points.empty(), "a series has points");
    for (size_t i = 1; i < series.points.size(); ++i) {
      require(series.points[i - 1].step < series.points[i].step, "steps increase");
    }
  }
  return run.problems.empty();
}

const Target kEventsTarget("events", events_seeds, fuzz_events);

}  // namespace
}  // namespace tfckpt::fuzz
