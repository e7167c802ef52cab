// Reads the event files of tfckpt, TensorFlow 1 and 2, and other writers.

#ifndef TFCKPT_EVENT_READER_H_
#define TFCKPT_EVENT_READER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/graph.h"
#include "tfckpt/path.h"
#include "tfckpt/summary.h"

namespace tfckpt {

// One record of an event file.
struct Event {
  enum class Kind { kOther, kFileVersion, kSummary, kGraph, kStart, kStop, kCheckpoint };

  Kind kind = Kind::kOther;
  // Seconds since the Unix epoch.
  double wall_time = 0;
  int64_t step = 0;
  // Of kSummary. A TensorFlow 2 batch of images gives a value each, of one tag.
  std::vector<SummaryValue> values;
  // Of kGraph.
  Graph graph;
  // The version of kFileVersion, or the path of kCheckpoint.
  std::string text;
  // Of kSummary: tags that it names with no value, as SummaryWriter::resume_after()
  // does to drop their points from this step on.
  std::vector<std::string> displaced_tags;
};

// A record that could not be read.
struct EventProblem {
  enum class Kind {
    // The file ends inside it, as is normal after a crash or during a write.
    kTruncated,
    // A checksum is wrong. The rest of that file is passed over.
    kCorrupt,
    // Its checksums hold, but it is no event. Only it is passed over.
    kMalformed,
    // The file may not be opened; see EventReaderOptions::skip_forbidden_files.
    kForbidden,
  };

  Kind kind = Kind::kTruncated;
  std::string path;
  uint64_t offset = 0;
  // A sentence with all of the above.
  std::string message;
};

// For EventReader, read_run() and find_runs().
struct EventReaderOptions {
  std::shared_ptr<FileSystem> file_system;
  // Makes a file that this user may not read a problem, not an error.
  bool skip_forbidden_files = false;
  // Has read_run() keep the points that a resume or a later point has replaced.
  bool keep_replaced_points = false;
};

// Every event of a run, as stored. Not thread-safe.
class TFCKPT_API EventReader {
 public:
  // `path` is one event file, or a directory, whose files with "tfevents" in
  // their names are read in name order. NotFound if there is none.
  static absl::StatusOr<EventReader> open(PathView path, const EventReaderOptions& options = {});

  EventReader(EventReader&& other) noexcept;
  EventReader& operator=(EventReader&& other) noexcept;
  ~EventReader();

  // The next event, or nothing at the end. A later call finds what has been
  // written since. Damage is no error here: see problems().
  absl::StatusOr<std::optional<Event>> next();

  // Those met so far. A torn tail leaves the list once the rest of it arrives.
  const std::vector<EventProblem>& problems() const;

 private:
  class Impl;
  explicit EventReader(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// The points of one tag.
struct Series {
  enum class Kind { kScalar, kHistogram, kImage, kText, kOther };

  struct Point {
    int64_t step = 0;
    double wall_time = 0;
    // NaN unless the series is of scalars.
    double value = 0;
  };

  Kind kind = Kind::kScalar;
  // Never empty. In strictly increasing order of step, or with
  // keep_replaced_points in the order stored.
  std::vector<Point> points;
};

// How many stored points of a tag are not in its series, by cause.
struct LeftOutPoints {
  // Training resumed from an earlier step.
  uint64_t resumed = 0;
  // A later point of the tag has the same or an earlier step.
  uint64_t repeated = 0;
  // They are not of the kind that the tag had first.
  uint64_t other_kind = 0;
};

// What read_run() gives.
struct RunHistory {
  std::map<std::string, Series> tags;
  bool has_graph = false;
  std::vector<EventProblem> problems;
  // Only the tags that lost points, some of which may have none left.
  std::map<std::string, LeftOutPoints> left_out;
};

// The curves of a run, without the points that a resume or a repeated step has
// replaced. `path` is as for EventReader::open.
TFCKPT_API absl::StatusOr<RunHistory> read_run(PathView path,
                                               const EventReaderOptions& options = {});

// The directories that hold event files, at or under `logdir` and relative to
// it, sorted. "." is `logdir` itself. As in TensorBoard, a link to a run is a run
// too. What cannot be searched is logged as a warning.
TFCKPT_API absl::StatusOr<std::vector<std::string>> find_runs(
    PathView logdir, const EventReaderOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_EVENT_READER_H_
