#include "store/commit_plan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/erase.h"
#include "checkpoint/file_names.h"
#include "format/run/state_file.h"
#include "io/path.h"

namespace tfckpt::internal {
namespace {

// Drops the records of checkpoints that have no file in the directory, except that of `keep`.
// Entries in other directories are not this run's to remember, and what is gone needs no record.
void drop_absent(const Run& run, std::string_view keep, Inventory& inventory) {
  erase_where(inventory.records, [&](const CheckpointRecord& record) {
    return record.name != keep && !run.present.contains(record.name);
  });
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

// TensorFlow's CheckpointManager adopts only what is later than its last preserved time, and then
// moves that time along the list. So the times must rise strictly, whatever the clock did. Entries
// of another stem never leave the list, and would hold that time back for good.
void order_timestamps(CheckpointState& state) {
  constexpr double kTick = 1e-5;
  std::vector<double>& times = state.all_model_checkpoint_timestamps;
  for (size_t i = times.size() - 1; i-- > 0;) times[i] = std::min(times[i], times[i + 1] - kTick);
  const std::string stem = split_number(base_name(state.model_checkpoint_path)).stem;
  size_t first = 0;
  while (split_number(base_name(state.all_model_checkpoint_paths[first])).stem != stem) ++first;
  state.last_preserved_timestamp = std::min(state.last_preserved_timestamp, times[first] - kTick);
}

PrintedState state_file_of(const RunDirectory& directory, const Change& change) {
  CheckpointState state;
  const auto append = [&](const CheckpointRecord& record) {
    state.all_model_checkpoint_paths.push_back(
        change.absolute_paths ? directory.path_of(record.name) : record.name);
    state.all_model_checkpoint_timestamps.push_back(record.timestamp);
  };
  for (const CheckpointRecord& record : change.inventory.records) {
    if (record.listed && record.name != change.inventory.latest) append(record);
  }
  for (const CheckpointRecord& record : change.inventory.records) {
    if (record.name == change.inventory.latest) append(record);
  }
  state.model_checkpoint_path = state.all_model_checkpoint_paths.back();
  state.last_preserved_timestamp = change.last_preserved;
  order_timestamps(state);
  std::string text = print_state_file(state);
  return {std::move(text), std::move(state)};
}

}  // namespace

Change change_to(const Run& run, const std::string& latest, Retained& retained) {
  const Inventory& old = run.inventory;
  Change change{{std::move(retained.records), latest, old.to_delete, old.replaced, old.lineage,
                 old.best_counts},
                retained.last_preserved};
  std::vector<std::string>& to_delete = change.inventory.to_delete;
  to_delete.insert(to_delete.end(), retained.to_delete.begin(), retained.to_delete.end());
  return change;
}

CommitPlan plan_commit(const RunDirectory& directory, const Run& run, Change change) {
  const std::string name = change.name.empty() ? change.inventory.latest : change.name;
  CommitPlan plan;
  plan.name = name;
  plan.files = change.files;
  plan.name_was_in_use = run.present.contains(name);

  erase_where(change.inventory.records, [&](const CheckpointRecord& record) {
    return record.name != name && record.name != change.inventory.latest &&
           !run.present.contains(record.name);
  });
  erase_equal(change.inventory.to_delete, name);
  plan.state_file = state_file_of(directory, change);
  plan.after = std::move(change.inventory);
  if (is_elsewhere(plan.after.latest)) drop_absent(run, is_elsewhere(name) ? "" : name, plan.after);

  plan.before = run.inventory;
  plan.before.latest = run.latest;
  drop_absent(run, "", plan.before);

  if (plan.files == NewFiles::kFresh) add_once(plan.before.to_delete, name);
  if (plan.files == NewFiles::kReplacing) add_once(plan.before.replaced, name);
  // Data files that had lost their index are superseded as a whole checkpoint would be.
  if (plan.files == NewFiles::kReplacing ||
      (plan.files == NewFiles::kFresh && plan.name_was_in_use)) {
    add_once(plan.after.replaced, name);
  }
  return plan;
}

Inventory take_inventory(Run& run) {
  drop_absent(run, "", run.inventory);
  return std::move(run.inventory);
}

}  // namespace tfckpt::internal
