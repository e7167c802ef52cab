// Whole runs: finding them, and reducing their events to curves.

#include <algorithm>
#include <cmath>
#include <deque>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <variant>

#include "base/out_of_memory.h"
#include "io/files.h"
#include "io/path.h"
#include "summary/event_file.h"
#include "summary/series_kind.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

// Drops the points that TensorBoard's Python and Rust loaders drop. A session's start drops those
// of all tags from its step on, and a new point does the same for its own tag.
class CurveBuilder {
 public:
  void add(const Event& event, const SummaryValue& value) {
    const Series::Kind kind = internal::series_kind(value);
    Series& series = tags_[value.tag];
    if (series.points.empty()) series.kind = kind;
    if (series.kind != kind) return;  // In TensorBoard too, a tag keeps its first kind.
    cut(series, event.step);
    const double* scalar = std::get_if<double>(&value.data);
    series.points.push_back({event.step, event.wall_time, scalar ? *scalar : std::nan("")});
    changed_.insert(&series);
  }

  // Visits only the series that lose a point, so many starts do not cost many scans.
  void start(int64_t step) {
    for (Series* series : changed_) ends_.emplace(series->points.back().step, series);
    changed_.clear();
    while (!ends_.empty() && ends_.rbegin()->first >= step) {
      Series* series = ends_.extract(std::prev(ends_.end())).mapped();
      const size_t before = series->points.size();
      cut(*series, step);
      if (!series->points.empty() && series->points.size() != before) changed_.insert(series);
    }
  }

  std::map<std::string, Series> finish() && {
    for (auto tag = tags_.begin(); tag != tags_.end();) {
      tag = tag->second.points.empty() ? tags_.erase(tag) : std::next(tag);
    }
    return std::move(tags_);
  }

 private:
  static void cut(Series& series, int64_t step) {
    while (!series.points.empty() && series.points.back().step >= step) series.points.pop_back();
  }

  std::map<std::string, Series> tags_;
  // Every series with points is in `changed_`, or in `ends_` under its last step.
  std::set<Series*> changed_;
  std::multimap<int64_t, Series*> ends_;
};

}  // namespace

absl::StatusOr<RunHistory> read_run(PathView path, const EventReaderOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(EventReader reader, EventReader::open(path, options));
  RunHistory run;
  CurveBuilder curves;
  while (true) {
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<Event> event, reader.next());
    if (!event) break;
    if (event->kind == Event::Kind::kGraph) run.has_graph = true;
    if (event->kind == Event::Kind::kStart) curves.start(event->step);
    for (const SummaryValue& value : event->values) curves.add(*event, value);
  }
  run.tags = std::move(curves).finish();
  run.problems = reader.problems();
  return run;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::vector<std::string>> find_runs(PathView logdir,
                                                   const EventReaderOptions& options) try {
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(logdir, options.file_system);
  const std::string root = internal::or_current(logdir);
  TFCKPT_ASSIGN_OR_RETURN(const FileInfo top, fs->stat(root));
  // Symbolic links are followed, but to each directory only once.
  std::set<std::pair<uint64_t, uint64_t>> seen = {{top.device, top.inode}};
  std::vector<std::string> runs;
  for (std::deque<std::string> queue = {""}; !queue.empty(); queue.pop_front()) {
    const std::string& run = queue.front();
    const std::string directory = run.empty() ? root : internal::join_path(root, run);
    absl::StatusOr<std::vector<std::string>> names = fs->list(directory);
    if (!names.ok()) {
      const bool out_of_reach =
          absl::IsNotFound(names.status()) || absl::IsPermissionDenied(names.status());
      if (out_of_reach && !run.empty()) continue;
      return names.status();
    }
    std::sort(names->begin(), names->end());
    bool has_events = false;
    for (const std::string& name : *names) {
      const absl::StatusOr<FileInfo> info = fs->stat(internal::join_path(directory, name));
      if (!info.ok()) continue;  // A broken link, or deleted meanwhile.
      if (!info->is_directory) {
        has_events = has_events || internal::is_event_file_name(name);
      } else if (info->inode == 0 || seen.emplace(info->device, info->inode).second) {
        queue.push_back(internal::join_path(run, name));
      }
    }
    if (has_events) runs.push_back(internal::or_current(run));
  }
  std::sort(runs.begin(), runs.end());
  return runs;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
