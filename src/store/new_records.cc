#include "store/new_records.h"

#include <set>
#include <utility>

#include "base/erase.h"
#include "base/hash_table.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "store/finite.h"

namespace tfckpt::internal {

std::optional<int64_t> stored_step(const RunDirectory& view, const std::string& name,
                                   const CheckpointRecord* record) {
  if (record != nullptr && record->step) return record->step;
  if (const auto opened = open_checkpoint(*view.fs, view.path_of(name)); opened.ok()) {
    if (const auto step = (*opened)->step(); step.ok()) return *step;
  }
  return split_number(base_name(name)).number;
}

std::vector<CheckpointRecord> unrecorded_beyond(const RunDirectory& view, const Run& run,
                                                std::string_view stem,
                                                std::optional<int64_t> step) {
  std::optional<HashSet<std::string>> known;
  std::set<std::pair<std::optional<int64_t>, std::string>> beyond;
  for (const std::string& name : run.present) {
    if (split_number(name).number <= step || !has_stem(name, stem)) continue;
    if (!known) known = run.known_names();
    if (known->contains(name)) continue;
    if (has_checkpoint(*view.fs, view.path_of(name)).value_or(true) &&
        stored_step(view, name, nullptr) > step) {
      beyond.emplace(split_number(name).number, name);
    }
  }
  std::vector<CheckpointRecord> records;
  for (const auto& [number, name] : beyond) {
    CheckpointRecord& record = records.emplace_back(new_record(view, name));
    record.permanent = record.abandoned = true;
  }
  return records;
}

std::vector<CheckpointRecord> records_with(const RunDirectory& view, const Run& run,
                                           const std::string& name, const SaveFacts& facts,
                                           bool is_own_again) {
  const std::string stem = split_number(name).stem;
  CheckpointRecord newest;
  std::vector<CheckpointRecord> records;
  records.reserve(run.inventory.records.size() + 1);
  for (const CheckpointRecord& record : run.inventory.records) {
    if (record.name == name) {
      // Saving the newest again, as a loop does when it ends, keeps what was said of it.
      if (!record.abandoned) newest = record;
      // Values that this process neither restored nor saved there never had those metrics.
      if (!is_own_again) {
        newest.metrics.clear();
        newest.best_for.clear();
      }
    } else if (run.present.contains(record.name)) {
      records.push_back(record);
      if (record.name == facts.before_more_nan) {
        erase_equal(records.back().best_for, std::string(kBeforeMoreNan));
        records.back().best_for.emplace_back(kBeforeMoreNan);
      }
      const bool may_be_ahead = (!record.step || *record.step > facts.step) && !record.abandoned &&
                                has_stem(record.name, stem) &&
                                split_number(record.name).number > facts.step;
      if (may_be_ahead && stored_step(view, record.name, &record) > facts.step)
        abandon(records.back());
    }
  }
  for (CheckpointRecord& record : unrecorded_beyond(view, run, stem, facts.step)) {
    if (record.name != name) records.push_back(std::move(record));
  }
  newest.name = name;
  newest.step = facts.step;
  for (const auto& [metric, value] : facts.metrics) newest.metrics[metric] = value;
  newest.nan_since = facts.nan_since;
  newest.listed = true;
  newest.pinned |= facts.pin;
  if (run.present.contains(name) && (facts.pin || !facts.metrics.empty())) ++newest.revision;
  records.push_back(std::move(newest));
  return records;
}

}  // namespace tfckpt::internal
