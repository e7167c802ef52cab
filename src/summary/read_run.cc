// Reduces the events of a run to curves.
//
// TensorBoard has two loaders, and both read a run's files one after another. In the Rust one, a
// point drops those of its tag from its step on. In the Python one, a session's start mark drops
// those of all tags, unless it is the run's first. This applies both rules and counts what they
// drop. A mark spares what a second writer logged after it, though: that only seems to come first
// because its file does.

#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>

#include "base/out_of_memory.h"
#include "summary/series_kind.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

class CurveBuilder {
 public:
  explicit CurveBuilder(bool keep_replaced) : keep_replaced_(keep_replaced) {}

  void take(const Event& event) {
    ++event_count_;
    if (event.kind == Event::Kind::kFileVersion) writer_ = {writer_.number + 1, event.wall_time};
    if (event.kind == Event::Kind::kStart && std::exchange(started_, true) && !keep_replaced_) {
      restart(event);
    }
    for (const std::string& tag : event.displaced_tags) displace(tag, event.step);
    for (const SummaryValue& value : event.values) add(event, value);
  }

  void finish(RunHistory& run) && {
    for (auto& [tag, curve] : curves_) {
      const LeftOutPoints& lost = curve.left_out;
      if (lost.resumed + lost.repeated + lost.other_kind > 0) run.left_out.emplace(tag, lost);
      if (!curve.series.points.empty()) run.tags.emplace(tag, std::move(curve.series));
    }
  }

 private:
  // Every writer begins its file with a version event.
  struct Writer {
    uint64_t number = 0;
    double began = 0;
  };

  struct Curve {
    Series series;
    LeftOutPoints left_out;
    // Where the newest point came from.
    Writer writer;
    uint64_t event_number = 0;
  };

  void add(const Event& event, const SummaryValue& value) {
    const Series::Kind kind = internal::series_kind(value);
    Curve& curve = curves_[value.tag];
    if (curve.series.points.empty()) curve.series.kind = kind;
    if (curve.series.kind != kind) {  // In TensorBoard too, a tag keeps its first kind.
      ++curve.left_out.other_kind;
      return;
    }
    const bool same_event = std::exchange(curve.event_number, event_count_) == event_count_;
    if (same_event && kind == Series::Kind::kImage) return;  // A batch of images is one point.
    if (!keep_replaced_) curve.left_out.repeated += cut(curve, event.step);
    const double* scalar = std::get_if<double>(&value.data);
    curve.series.points.push_back({event.step, event.wall_time, scalar ? *scalar : std::nan("")});
    curve.writer = writer_;
    changed_.insert(&curve);
  }

  void displace(const std::string& tag, int64_t step) {
    const auto found = curves_.find(tag);
    if (keep_replaced_ || found == curves_.end()) return;
    found->second.left_out.resumed += cut(found->second, step);
    changed_.insert(&found->second);
  }

  // Visits only the curves that the mark may shorten, so many marks do not cost many scans.
  void restart(const Event& mark) {
    while (!spared_.empty() && spared_.begin()->first <= mark.wall_time) {
      changed_.insert(spared_.extract(spared_.begin()).mapped());
    }
    for (Curve* curve : changed_) {
      if (!curve->series.points.empty()) ends_.emplace(curve->series.points.back().step, curve);
    }
    changed_.clear();
    while (!ends_.empty() && ends_.rbegin()->first >= mark.step) {
      Curve* const curve = ends_.extract(std::prev(ends_.end())).mapped();
      if (curve->series.points.empty()) continue;
      if (continues_after(*curve, mark)) {
        spared_.emplace(curve->series.points.back().wall_time, curve);
      } else if (const uint64_t count = cut(*curve, mark.step); count > 0) {
        curve->left_out.resumed += count;
        changed_.insert(curve);
      }
    }
  }

  // Whether another writer was open at the time of the mark, and added to the curve afterwards.
  // Files sort by whole seconds. One that began still later has a clock that runs ahead.
  bool continues_after(const Curve& curve, const Event& mark) const {
    return curve.writer.number != writer_.number &&
           std::floor(curve.writer.began) <= mark.wall_time &&
           curve.series.points.back().wall_time > mark.wall_time;
  }

  // Drops the points from `step` on, and says how many they were.
  static uint64_t cut(Curve& curve, int64_t step) {
    auto& points = curve.series.points;
    const size_t before = points.size();
    while (!points.empty() && points.back().step >= step) points.pop_back();
    return before - points.size();
  }

  const bool keep_replaced_;
  uint64_t event_count_ = 0;
  Writer writer_;
  bool started_ = false;
  std::map<std::string, Curve> curves_;
  // Every curve with points is in `changed_`, in `ends_` under its last step, or in `spared_`
  // under the time of its last point.
  std::set<Curve*> changed_;
  std::multimap<int64_t, Curve*> ends_;
  std::multimap<double, Curve*> spared_;
};

}  // namespace

absl::StatusOr<RunHistory> read_run(PathView path, const EventReaderOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(EventReader reader, EventReader::open(path, options));
  RunHistory run;
  CurveBuilder curves(options.keep_replaced_points);
  while (true) {
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<Event> event, reader.next());
    if (!event) break;
    if (event->kind == Event::Kind::kGraph) run.has_graph = true;
    curves.take(*event);
  }
  std::move(curves).finish(run);
  run.problems = reader.problems();
  return run;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
