#include "saver/mirror/merge.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/erase.h"
#include "checkpoint/file_names.h"
#include "store/annotations.h"
#include "store/lineage.h"

namespace tfckpt::internal {
namespace {

int64_t step_of_record(const CheckpointRecord& record) {
  return record.step ? *record.step : split_number(base_name(record.name)).number.value_or(-1);
}

// Copies arrive in any order, but records must be in the order of their saves.
void sort_as_saved(Inventory& inventory, std::string_view stem) {
  const auto key = [&](const CheckpointRecord& record) {
    return std::pair(record.name == inventory.latest,
                     has_stem(record.name, stem) ? step_of_record(record) : -1);
  };
  std::stable_sort(inventory.records.begin(), inventory.records.end(),
                   [&](const auto& a, const auto& b) { return key(a) < key(b); });
}

bool pin_still_holds(const Run& source, const Run& target, const CheckpointRecord& record) {
  return record.pinned &&
         !has_new_unpin(source.inventory.lineage, target.inventory.lineage, record.name);
}

// The source's record, and the target's reasons to keep the checkpoint, which the source may have
// lost with its ledger. An abandoned record may speak of other values.
CheckpointRecord combined(CheckpointRecord sources, Lineage& merged,
                          const CheckpointRecord& targets, const Lineage& of_target) {
  sources.pinned |= targets.pinned;
  if (targets.abandoned) return sources;
  sources.permanent |= targets.permanent;
  take_annotations(sources, merged, targets, of_target);
  return sources;
}

// Shared checkpoints count towards the rules, but the source alone decides over them.
void retain_unshared(const Merge& merge, Change& change) {
  std::vector<CheckpointRecord>& records = change.inventory.records;
  // What the source's own job has saved and given up, it no longer holds for an evaluator.
  const std::vector<Stretch>& stretches = change.inventory.lineage.stretches;
  for (CheckpointRecord& record : records) {
    if (!merge.shared.contains(record.name) && !stretches.empty() &&
        step_of_record(record) > stretches.back().from_step)
      record.awaits.clear();
  }
  Retained retained = retain(*merge.retention, merge.stem, records, change.last_preserved);
  change.last_preserved = retained.last_preserved;
  auto next = retained.records.begin();
  std::vector<CheckpointRecord> kept;
  for (CheckpointRecord& record : records) {
    CheckpointRecord* const spared =
        next != retained.records.end() && next->name == record.name ? &*next++ : nullptr;
    if (merge.shared.contains(record.name)) {
      kept.push_back(std::move(record));
    } else if (spared != nullptr) {
      kept.push_back(std::move(*spared));
    } else {
      change.inventory.to_delete.push_back(record.name);
    }
  }
  records = std::move(kept);
}

}  // namespace

int64_t step_in(const Run& run, const std::string& name) {
  const CheckpointRecord* const record = run.find(name);
  return record ? step_of_record(*record) : split_number(base_name(name)).number.value_or(-1);
}

Change plan_merge(const Run& source, const Run& target, const Merge& merge) {
  Change change{target.inventory, std::max(source.last_preserved, target.last_preserved)};
  Inventory& inventory = change.inventory;
  inventory.latest = merge.latest;
  inventory.lineage = source.inventory.lineage;
  inventory.best_counts = source.inventory.best_counts;
  erase_where(inventory.pruned, [&](const std::string& name) {
    return !source.present.contains(name) || merge.shared.contains(name) ||
           split_number(name).number > merge.agree_until;
  });
  const int64_t newest =
      step_in(merge.shared.contains(merge.latest) ? source : target, merge.latest);

  HashMap<std::string, CheckpointRecord> targets_own;
  for (CheckpointRecord& record : inventory.records) {
    record.pinned = pin_still_holds(source, target, record);
    if (has_stem(record.name, merge.stem) && step_of_record(record) > merge.agree_until)
      abandon(record);
    if (merge.shared.contains(record.name)) targets_own[record.name] = record;
  }
  erase_where(inventory.records,
              [&](const CheckpointRecord& record) { return merge.shared.contains(record.name); });
  for (const CheckpointRecord& record : source.inventory.records) {
    if (merge.shared.contains(record.name))
      inventory.records.push_back(
          combined(record, inventory.lineage, targets_own[record.name], target.inventory.lineage));
  }
  for (CheckpointRecord& record : inventory.records) {
    if (has_stem(record.name, merge.stem) && step_of_record(record) > newest) abandon(record);
  }
  sort_as_saved(inventory, merge.stem);
  rewind_inventory(inventory, merge.latest);
  if (merge.retention != nullptr) retain_unshared(merge, change);
  return change;
}

Change plan_addition(const Run& target, std::string_view stem, CheckpointRecord record) {
  Change change{target.inventory, target.last_preserved};
  Inventory& inventory = change.inventory;
  inventory.latest = target.find(target.latest) != nullptr ? target.latest : record.name;
  if (record.name == inventory.latest) {
    record.listed = true;
    record.abandoned = false;
  } else if (step_of_record(record) > step_in(target, inventory.latest)) {
    abandon(record);
  }
  erase_where(inventory.records,
              [&](const CheckpointRecord& other) { return other.name == record.name; });
  inventory.records.push_back(std::move(record));
  sort_as_saved(inventory, stem);
  return change;
}

bool would_change(const Run& target, const Change& change) {
  // A state file nudges its times to keep them rising, so those of two copies may differ for good.
  const auto essence = [](Inventory inventory) {
    for (CheckpointRecord& record : inventory.records) record.timestamp = 0;
    return encode_ledger({std::move(inventory), "", {}, ""});
  };
  return target.latest != change.inventory.latest ||
         essence(target.inventory) != essence(change.inventory);
}

bool pin_forbids_replacing(const Run& source, const Run& target, const std::string& name) {
  const CheckpointRecord* const old = target.find(name);
  const CheckpointRecord* const replacement = source.find(name);
  // A pinned checkpoint can be saved again while it is the newest, and the pin then stays with it.
  return old != nullptr && pin_still_holds(source, target, *old) &&
         !(replacement != nullptr && replacement->pinned);
}

}  // namespace tfckpt::internal
