#include "checkpoint/incremental/row_plan.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/erase.h"
#include "io/chunks.h"

namespace tfckpt::internal {
namespace {

// The parts of `extents` below `limit` and outside `holes`. Both lists ascend.
std::vector<Extent> extents_outside(absl::Span<const Extent> extents,
                                    absl::Span<const ByteSpan> holes, uint64_t limit) {
  std::vector<Extent> left;
  left.reserve(extents.size() + holes.size());
  const ByteSpan* hole = holes.begin();
  for (const Extent& extent : extents) {
    const uint64_t end = std::min(extent.end, limit);
    for (uint64_t at = extent.start; at < end;) {
      while (hole != holes.end() && hole->end <= at) ++hole;
      const bool meets = hole != holes.end() && hole->start < end;
      if (const uint64_t stop = meets ? hole->start : end; at < stop) {
        left.push_back({{at, stop},
                        extent.offset + (at - extent.start),
                        extent.file,
                        stop - at == extent.size() ? extent.crc : std::nullopt});
      }
      at = meets ? hole->end : end;
    }
  }
  return left;
}

std::vector<ByteSpan> gaps_between(absl::Span<const Extent> extents, uint64_t limit) {
  std::vector<ByteSpan> gaps;
  uint64_t at = 0;
  for (const Extent& extent : extents) {
    if (at < extent.start) gaps.push_back({at, extent.start});
    at = extent.end;
  }
  if (at < limit) gaps.push_back({at, limit});
  return gaps;
}

// A stretch of a table that may be written whole, to make one slice of many.
struct Zone {
  size_t table = 0;
  ByteSpan span;
  // At least how many slices fewer there would be, and how many more bytes would be written.
  int64_t gain = 0;
  uint64_t cost = 0;

  double worth() const { return static_cast<double>(gain) / static_cast<double>(cost + 1); }
};

// Appends the table's zones, and gives how many times its slices meet.
int64_t add_zones(size_t index, const TableChange& table, absl::Span<const Extent> kept,
                  uint64_t zone_bytes, std::vector<Zone>& zones) {
  if (kept.empty() || kept.front().size() == table.bytes) return 0;
  const uint64_t size = round_up(zone_bytes, table.unit);
  const size_t first = zones.size();
  for (uint64_t start = 0; start < table.bytes; start += size) {
    const uint64_t end = std::min(start + size, table.bytes);
    zones.push_back({index, {start, end}, -int64_t{start > 0} - int64_t{end < table.bytes}});
  }
  int64_t joints = 0;
  uint64_t last_joint = 0;
  for (const Extent& extent : kept) {
    for (const uint64_t joint : {extent.start, extent.end}) {
      if (joint == last_joint || joint == table.bytes) continue;
      last_joint = joint;
      ++joints;
      ++zones[first + joint / size].gain;
    }
    for (uint64_t at = extent.start; at < extent.end;) {
      Zone& zone = zones[first + at / size];
      zone.cost += std::min(extent.end, zone.span.end) - at;
      at = zone.span.end;
    }
  }
  return joints;
}

// Gives up the zones that are cut most finely. Where changes are spread evenly, that is those which
// were written longest ago. Where they cluster, the quiet zones are never written again.
void bound_slices(absl::Span<const TableChange> tables, size_t most,
                  std::vector<TablePlan>& plans) {
  constexpr size_t kSlicesPerZone = 32;
  uint64_t bytes = 0;
  for (const TableChange& table : tables) bytes += table.unit < table.bytes ? table.bytes : 0;
  const uint64_t zone_bytes = bytes / (most / kSlicesPerZone + 1) + 1;
  std::vector<Zone> zones;
  int64_t excess = -static_cast<int64_t>(most);
  for (size_t i = 0; i < tables.size(); ++i)
    excess += add_zones(i, tables[i], plans[i].kept, zone_bytes, zones);
  if (excess <= 0) return;

  std::stable_sort(zones.begin(), zones.end(),
                   [](const Zone& a, const Zone& b) { return a.worth() > b.worth(); });
  size_t taken = 0;
  while (excess > 0 && taken < zones.size()) excess -= zones[taken++].gain;
  zones.resize(taken);
  std::sort(zones.begin(), zones.end(), [](const Zone& a, const Zone& b) {
    return std::tie(a.table, a.span.start) < std::tie(b.table, b.span.start);
  });
  for (size_t next = 0; next < zones.size();) {
    const size_t table = zones[next].table;
    std::vector<ByteSpan> holes;
    while (next < zones.size() && zones[next].table == table) holes.push_back(zones[next++].span);
    plans[table].kept = extents_outside(plans[table].kept, holes, tables[table].bytes);
  }
}

// Gives up the files with the largest share of dead bytes, and then those that hold least. That
// never adds a slice.
void bound_files(absl::Span<const uint64_t> sizes, const RowBounds& bounds,
                 std::vector<TablePlan>& plans) {
  std::vector<uint64_t> live(sizes.size());
  for (const TablePlan& plan : plans) {
    for (const Extent& extent : plan.kept) live[extent.file] += extent.size();
  }
  const auto dead_in = [&](size_t file) { return sizes[file] - std::min(live[file], sizes[file]); };
  const auto live_share = [&](size_t file) {
    return static_cast<double>(live[file]) / static_cast<double>(sizes[file]);
  };
  std::vector<size_t> files(sizes.size());
  std::iota(files.begin(), files.end(), 0);
  erase_where(files, [&](size_t file) { return live[file] == 0; });
  uint64_t dead = 0;
  for (const size_t file : files) dead += dead_in(file);

  std::stable_sort(files.begin(), files.end(),
                   [&](size_t a, size_t b) { return live_share(a) > live_share(b); });
  for (; dead > bounds.dead_bytes; files.pop_back()) dead -= dead_in(files.back());
  std::stable_sort(files.begin(), files.end(),
                   [&](size_t a, size_t b) { return live[a] > live[b]; });
  files.resize(std::min(files.size(), bounds.files));

  std::vector<bool> stays(sizes.size());
  for (const size_t file : files) stays[file] = true;
  for (TablePlan& plan : plans)
    erase_where(plan.kept, [&](const Extent& extent) { return !stays[extent.file]; });
}

}  // namespace

RowBounds RowBounds::of(uint64_t bytes, int ranks) {
  // TensorFlow takes about half a minute over so many slices, and a reader holds every file open.
  constexpr size_t kMostSlices = 130'000;
  constexpr size_t kMostFiles = 512;
  // With shorter slices, a restore would spend more on the index than on the bytes.
  constexpr uint64_t kMeanSliceBytes = uint64_t{16} << 10;
  const auto sharers = static_cast<size_t>(ranks);
  return {
      std::min<size_t>(kMostSlices / sharers, std::max<uint64_t>(bytes / kMeanSliceBytes, 4096)),
      std::clamp<size_t>(kMostFiles / sharers, 4, 64), bytes};
}

std::vector<TablePlan> plan_rows(absl::Span<const TableChange> tables,
                                 absl::Span<const uint64_t> file_sizes, const RowBounds& bounds) {
  std::vector<TablePlan> plans(tables.size());
  for (size_t i = 0; i < tables.size(); ++i)
    plans[i].kept = extents_outside(tables[i].stored, tables[i].changed, tables[i].bytes);
  bound_slices(tables, bounds.slices, plans);
  bound_files(file_sizes, bounds, plans);
  for (size_t i = 0; i < tables.size(); ++i)
    plans[i].fresh = gaps_between(plans[i].kept, tables[i].bytes);
  return plans;
}

}  // namespace tfckpt::internal
