#include "locate/latest.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/erase.h"
#include "base/hash_table.h"
#include "checkpoint/file_names.h"
#include "io/path.h"
#include "locate/name_order.h"

namespace tfckpt::internal {
namespace {

using OrderKeys = HashMap<std::string, OrderKey>;
using NameFilter = std::function<bool(const std::string&)>;

std::string stem_of(std::string_view name) { return split_number(base_name(name)).stem; }

// What the state file names, or failing that, what it named at the last commit.
const std::string& recorded_latest(const Run& run) {
  return run.state.ok() ? run.latest : run.inventory.latest;
}

OrderKeys keys_of(const Run& run, const Scan& scan) {
  std::vector<std::string> names = scan.checkpoints;
  for (const CheckpointRecord& record : run.inventory.records) names.push_back(record.name);
  if (!recorded_latest(run).empty()) names.push_back(recorded_latest(run));
  return order_keys(names);
}

std::vector<TimelineEntry> merge_by_keys(const Run& run, const Scan& scan, const OrderKeys& keys) {
  const std::vector<CheckpointRecord>& records = run.inventory.records;
  const HashSet<std::string> known = run.known_names();
  std::vector<std::string> unknown = scan.checkpoints;
  erase_where(unknown, [&](const std::string& name) { return known.contains(name); });
  std::stable_sort(unknown.begin(), unknown.end(),
                   [&](const auto& a, const auto& b) { return keys.at(a) < keys.at(b); });

  std::vector<TimelineEntry> timeline;
  auto next = records.begin();
  for (std::string& name : unknown) {
    // The run went on from lower numbers after an abandoned branch, so that places nothing.
    for (; next != records.end() && (next->abandoned || keys.at(next->name) <= keys.at(name));
         ++next) {
      timeline.push_back({next->name, &*next});
    }
    timeline.push_back({std::move(name), nullptr});
  }
  for (; next != records.end(); ++next) timeline.push_back({next->name, &*next});
  return timeline;
}

// Other programs write ".index" files too, but no data files beside them.
NameFilter looks_like_a_checkpoint(const Run& run, const Scan& scan) {
  HashSet<std::string> index_only;
  for (const CheckpointFile::Kind kind : {CheckpointFile::kIndex, CheckpointFile::kShard}) {
    for (const std::string& name : run.files) {
      const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
      if (!file || file->kind != kind) continue;
      if (kind == CheckpointFile::kIndex) index_only.insert(series_of(file->prefix));
      if (kind == CheckpointFile::kShard) index_only.erase(series_of(file->prefix));
    }
  }
  const auto plausible = [index_only = std::move(index_only)](const std::string& name) {
    return !index_only.contains(series_of(name));
  };
  if (std::any_of(scan.checkpoints.begin(), scan.checkpoints.end(), plausible)) return plausible;
  return [](const std::string&) { return true; };
}

// Which of the checkpoints that nothing lists a reader takes to be the run's.
NameFilter readers_own(const Run& run, const Scan& scan) {
  if (const std::string latest = base_name(recorded_latest(run)); !latest.empty()) {
    const auto same_model = [latest](const std::string& name) {
      return is_same_model(name, latest);
    };
    // Other names are other models, unless this one's files have all been renamed.
    const bool has_remains =
        std::any_of(run.inventory.records.begin(), run.inventory.records.end(),
                    [&](const CheckpointRecord& record) {
                      return record.listed && run.present.contains(record.name);
                    });
    if (scan.usual_latest || has_remains ||
        std::any_of(scan.checkpoints.begin(), scan.checkpoints.end(), same_model)) {
      return same_model;
    }
  }
  return [plausible = looks_like_a_checkpoint(run, scan),
          taken = stem_of(scan.usual_latest.value_or(""))](const std::string& name) {
    return plausible(name) && (taken.empty() || stem_of(name) != taken);
  };
}

// The named checkpoint, those listed before it, and last any of other stems listed after it.
std::vector<std::string> listed_candidates(const Run& run, std::optional<std::string_view> stem) {
  const std::string& latest = recorded_latest(run);
  std::vector<std::string> names;
  const std::vector<CheckpointRecord>& records = run.inventory.records;
  for (auto record = records.rbegin(); record != records.rend(); ++record) {
    if (record->listed) names.push_back(record->name);
  }
  if (run.state.ok() && std::count(names.begin(), names.end(), latest) == 0) {
    names.insert(names.begin(), latest);
  }
  std::rotate(names.begin(), std::find(names.begin(), names.end(), latest), names.end());
  // Another Saver's commit says nothing about this run, but a person's edit does.
  const bool edited = latest != run.inventory.latest;
  erase_where(names, [&](const std::string& name) {
    return stem && !has_stem(base_name(name), *stem) && !(edited && name == latest);
  });
  return names;
}

}  // namespace

std::vector<TimelineEntry> timeline_of(const Run& run, const Scan& scan) {
  return merge_by_keys(run, scan, keys_of(run, scan));
}

Candidates order_candidates(const Run& run, const Scan& scan,
                            std::optional<std::string_view> stem) {
  const OrderKeys keys = keys_of(run, scan);
  const std::vector<TimelineEntry> timeline = merge_by_keys(run, scan, keys);
  const std::vector<std::string> listed = listed_candidates(run, stem);
  const NameFilter is_own = stem ? [&](const std::string& name) { return has_stem(name, *stem); }
                                 : readers_own(run, scan);

  Candidates result;
  // The unlisted checkpoints: those up to the first listed one, those beyond it, and those beyond
  // it that were saved without the ledger's knowledge before the state file was lost.
  std::vector<const TimelineEntry*> behind;
  std::vector<const TimelineEntry*> ahead;
  std::vector<const TimelineEntry*> unheard_of;
  for (auto entry = timeline.rbegin(); entry != timeline.rend(); ++entry) {
    const CheckpointRecord* const record = entry->record;
    if (!is_own(entry->name)) {
      if (run.present.contains(entry->name)) result.foreign.push_back(entry->name);
    } else if (record != nullptr && record->abandoned) {
      result.abandoned.push_back(entry->name);
    } else if ((record != nullptr && record->listed) || entry->name == run.latest) {
      continue;
    } else if (listed.empty() || keys.at(entry->name) <= keys.at(listed.front())) {
      behind.push_back(&*entry);
    } else {
      (record == nullptr && !run.state.ok() ? unheard_of : ahead).push_back(&*entry);
    }
  }

  // Appends the entries up to the first tie, and says whether there was none.
  const auto append = [&](const std::vector<const TimelineEntry*>& entries) {
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      const auto end = std::find_if(entry, entries.end(), [&](const TimelineEntry* other) {
        return other->record != nullptr || keys.at(other->name) != keys.at((*entry)->name);
      });
      if (end - entry > 1) {
        for (auto tied = end; tied != entry;) result.tied.push_back((*--tied)->name);
        return false;
      }
      result.names.push_back((*entry)->name);
    }
    return true;
  };
  if (!append(unheard_of)) return result;
  result.names.insert(result.names.end(), listed.begin(), listed.end());
  if (append(behind)) append(ahead);
  return result;
}

}  // namespace tfckpt::internal
