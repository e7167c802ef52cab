// scalar_tensorflow summary|events DIR COUNT: times TensorFlow's two C++ writers.
// scalar_piece.py builds it against the installed package.

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "scalar_timing.h"
#include "tensorflow/core/summary/summary_file_writer.h"
#include "tensorflow/core/util/events_writer.h"

namespace {

namespace tf = tensorflow;
using tfckpt::benchmark::time_scalars;

// TensorFlow's flush stops at the page cache, and tfckpt's does not.
bool sync_files(const std::string& directory) {
  const auto sync = [](const std::filesystem::path& path) {
    const int fd = open(path.c_str(), O_RDONLY);
    return fd >= 0 && fsync(fd) == 0 && close(fd) == 0;
  };
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (!sync(entry.path())) return false;
  }
  return sync(directory);
}

// What tf.summary calls, with its default queue and interval.
bool time_summary_writer(const std::string& directory, int64_t count) {
  tf::SummaryWriterInterface* writer = nullptr;
  if (!tf::CreateSummaryFileWriter(10, 120000, directory, "", tf::Env::Default(), &writer).ok()) {
    return false;
  }
  const tf::core::ScopedUnref release(writer);
  const tf::Tensor value(0.5F);
  const std::string tag = "train/loss";
  return time_scalars(
      count, [&](int64_t step) { return writer->WriteScalar(step, value, tag).ok(); },
      [&] { return writer->Flush().ok() && sync_files(directory); });
}

// The layer below that, at its fastest: one message reused, and no flush until the end.
bool time_events_writer(const std::string& directory, int64_t count) {
  tf::EventsWriter writer(directory + "/events");
  if (!writer.Init().ok()) return false;
  tf::Event event;
  event.mutable_summary()->add_value()->set_tag("train/loss");
  const auto write = [&](int64_t step) {
    event.set_wall_time(static_cast<double>(tf::Env::Default()->NowMicros()) / 1e6);
    event.set_step(step);
    event.mutable_summary()->mutable_value(0)->set_simple_value(0.5F);
    writer.WriteEvent(event);
    return true;
  };
  return time_scalars(count, write, [&] { return writer.Flush().ok() && sync_files(directory); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto time = std::string(argv[1]) == "summary" ? time_summary_writer : time_events_writer;
  return time(argv[2], std::strtoll(argv[3], nullptr, 10)) ? 0 : 1;
}
