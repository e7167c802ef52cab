#include "locate/run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/erase.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "format/run/state_file.h"
#include "io/files.h"
#include "locate/directory_contents.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::StatusOr<CheckpointState> read_state_text(const RunDirectory& directory, PrintedState known,
                                                std::string& text) {
  TFCKPT_ASSIGN_OR_RETURN(text,
                          read_file(*directory.fs, directory.state_path(), kMaxStateFileBytes));
  const std::vector<std::string>& paths = known.state.all_model_checkpoint_paths;
  if (!text.empty() && text == known.text && std::all_of(paths.begin(), paths.end(), is_plain_name))
    return std::move(known.state);
  return state_from_text(*directory.fs, directory.path, directory.latest_filename, text);
}

absl::Status read_ledger_into(const RunDirectory& directory, Run& run) {
  absl::StatusOr<std::string> bytes =
      read_file(*directory.fs, directory.ledger_path(), kMaxLedgerBytes);
  if (absl::IsNotFound(bytes.status())) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(bytes.status());
  run.ledger_bytes = *std::move(bytes);

  absl::StatusOr<Ledger> ledger = decode_ledger(run.ledger_bytes);
  if (!ledger.ok()) {
    run.ledger_status = annotate(ledger.status(), cat("cannot use ", directory.ledger_path()));
    return absl::OkStatus();
  }
  TFCKPT_ASSIGN_OR_RETURN(const bool committed, is_committed(directory, *ledger));
  run.inventory = std::move(committed ? ledger->if_committed : ledger->inventory);
  if (!committed && !ledger->pending_state.empty())
    run.announced = {std::move(ledger->pending_state), std::move(ledger->if_committed)};
  return absl::OkStatus();
}

// The state file's entries, each once, as the ledger's records if it has them.
std::vector<CheckpointRecord> listed_records(const RunDirectory& directory,
                                             const CheckpointState& state, const Run& run) {
  HashMap<std::string, const CheckpointRecord*> known;
  for (const CheckpointRecord& record : run.inventory.records) known.emplace(record.name, &record);

  std::vector<CheckpointRecord> listed;
  HashSet<std::string> seen;
  for (size_t i = 0; i < state.all_model_checkpoint_paths.size(); ++i) {
    const std::string& name = state.all_model_checkpoint_paths[i];
    if (!seen.insert(name).second) continue;
    const auto found = known.find(name);
    CheckpointRecord record = found != known.end() ? *found->second : new_record(directory, name);
    if (i < state.all_model_checkpoint_timestamps.size() &&
        std::isfinite(state.all_model_checkpoint_timestamps[i])) {
      record.timestamp = state.all_model_checkpoint_timestamps[i];
    }
    record.listed = true;
    record.abandoned = false;
    // A damaged ledger may have held a pin for any of them.
    record.permanent |= !run.ledger_status.ok();
    listed.push_back(std::move(record));
  }
  return listed;
}

// The listed records take the places that their names have in the ledger, in the state
// file's order. New ones follow.
void merge_listed(std::vector<CheckpointRecord> listed, std::vector<CheckpointRecord>& records) {
  HashSet<std::string> names;
  for (const CheckpointRecord& record : listed) names.insert(record.name);
  auto next = listed.begin();
  for (CheckpointRecord& record : records) {
    if (names.contains(record.name)) {
      record = std::move(*next++);
    } else if (record.listed) {  // Somebody else took it off the list, and did not delete it.
      record.listed = false;
      record.permanent = true;
    }
  }
  std::move(next, listed.end(), std::back_inserter(records));
}

// As the two above, for the usual case that the ledger lists just what the state file does. Gives
// false, having changed nothing, in any other.
bool merge_same_list(const CheckpointState& state, std::vector<CheckpointRecord>& records) {
  const std::vector<std::string>& paths = state.all_model_checkpoint_paths;
  const std::vector<double>& times = state.all_model_checkpoint_timestamps;
  size_t next = 0;
  for (const CheckpointRecord& record : records) {
    if (record.listed && (next == paths.size() || record.abandoned || record.name != paths[next++]))
      return false;
  }
  if (next != paths.size() || times.size() != paths.size()) return false;
  next = 0;
  for (CheckpointRecord& record : records) {
    if (record.listed) record.timestamp = times[next++];
  }
  return true;
}

void drop_repeated(std::vector<CheckpointRecord>& records) {
  HashSet<std::string_view> distinct;
  distinct.reserve(records.size());
  for (const CheckpointRecord& record : records) distinct.insert(record.name);
  if (distinct.size() == records.size()) return;
  // Erasing moves the names, so this set has its own.
  HashSet<std::string> seen;
  erase_where(records, [&](const auto& record) { return !seen.insert(record.name).second; });
}

void apply_state(const RunDirectory& directory, const CheckpointState& state, Run& run) {
  run.latest = state.model_checkpoint_path;
  if (std::isfinite(state.last_preserved_timestamp)) {
    run.last_preserved = state.last_preserved_timestamp;
  }
  if (!merge_same_list(state, run.inventory.records))
    merge_listed(listed_records(directory, state, run), run.inventory.records);

  const CheckpointRecord* const named = run.find(run.latest);
  if (is_elsewhere(run.latest) || run.present.contains(run.latest) || named != nullptr) {
    if (named == nullptr) adopt(directory, run.latest, run.inventory);
    rewind_inventory(run.inventory, run.latest);
  } else {
    // A name that the run has never had is a slip to fall back from, and no rewind.
    run.inventory.records.push_back(new_record(directory, run.latest));
    run.inventory.records.back().listed = true;
  }
}

}  // namespace

HashSet<std::string> Run::known_names() const {
  HashSet<std::string> names(inventory.to_delete.begin(), inventory.to_delete.end());
  for (const CheckpointRecord& record : inventory.records) names.insert(record.name);
  return names;
}

CheckpointRecord new_record(const RunDirectory& directory, const std::string& name) {
  CheckpointRecord record;
  record.name = name;
  absl::StatusOr<FileInfo> file = directory.fs->stat(index_path(directory.path_of(name)));
  if (!file.ok()) file = directory.fs->stat(directory.path_of(name));
  if (file.ok()) record.timestamp = file->modified;
  return record;
}

void adopt(const RunDirectory& directory, const std::string& name, Inventory& inventory) {
  const NumberedName own = split_number(base_name(name));
  const auto later =
      std::find_if(inventory.records.begin(), inventory.records.end(), [&](const auto& other) {
        const NumberedName theirs = split_number(other.name);
        return !other.abandoned && own.number && theirs.stem == own.stem &&
               theirs.number > own.number;
      });
  inventory.records.insert(later, new_record(directory, name))->permanent = true;
  erase_equal(inventory.to_delete, name);
}

void rewind_inventory(Inventory& inventory, const std::string& name) {
  const std::string stem = split_number(base_name(name)).stem;
  bool later = false;
  for (CheckpointRecord& record : inventory.records) {
    if (record.name == name) {
      record.listed = later = true;
      record.abandoned = false;
    } else if (later && has_stem(record.name, stem)) {
      abandon(record);
    }
  }
}

absl::StatusOr<bool> is_committed(const RunDirectory& directory, const Ledger& ledger) {
  if (ledger.pending_state.empty()) return false;
  const auto exists = [&](const std::string& name) -> absl::StatusOr<bool> {
    const absl::Status found = directory.fs->stat(directory.path_of(name)).status();
    if (found.ok() || absl::IsNotFound(found) || absl::IsInvalidArgument(found)) return found.ok();
    return found;
  };
  if (!temporary_stem(ledger.pending_state).empty()) {
    TFCKPT_ASSIGN_OR_RETURN(const bool still_pending, exists(ledger.pending_state));
    return !still_pending;
  }

  const absl::StatusOr<std::string> state =
      read_file(*directory.fs, directory.state_path(), kMaxStateFileBytes);
  if (!state.ok() && !absl::IsNotFound(state.status())) return state.status();
  if (const std::optional<std::string> commit = marked_commit(state.value_or("")))
    return *commit == ledger.pending_state;
  // The state file was lost or rewritten. Taking a whole checkpoint for committed deletes less.
  return exists(index_path(ledger.if_committed.latest));
}

absl::StatusOr<Run> load_run(const RunDirectory& directory, PrintedState known) {
  Run run;
  run.state = read_state_text(directory, std::move(known), run.state_text);
  const absl::Status& status = run.state.status();
  if (!absl::IsNotFound(status) && !absl::IsDataLoss(status) &&
      !absl::IsFailedPrecondition(status)) {
    TFCKPT_RETURN_IF_ERROR(status);
  }
  TFCKPT_ASSIGN_OR_RETURN(run.files, directory.fs->list(directory.path));
  // Most checkpoints have two files, and a table that is twice too large is slower to search.
  run.present.reserve(run.files.size() / 2 + 64);
  for (const std::string& name : run.files) {
    std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (file && file->kind == CheckpointFile::kMeta) continue;
    // Any other file may be a V1 checkpoint.
    run.present.insert(file ? std::move(file->prefix) : std::string(name));
  }

  TFCKPT_RETURN_IF_ERROR(read_ledger_into(directory, run));
  drop_repeated(run.inventory.records);
  if (run.state.ok()) apply_state(directory, *run.state, run);
  erase_where(run.inventory.records, [&](const CheckpointRecord& record) {
    return !(run.state.ok() && record.listed) && !run.present.contains(record.name);
  });

  // Deletions were decided for the state file as it was then.
  if (run.inventory.latest != run.latest || absl::IsDataLoss(status))
    run.inventory.to_delete.clear();
  if (run.inventory.to_delete.empty()) return run;
  HashSet<std::string> names;
  for (const CheckpointRecord& record : run.inventory.records) names.insert(record.name);
  erase_where(run.inventory.to_delete,
              [&](const std::string& name) { return names.contains(name); });
  return run;
}

bool has_moved_on(const RunDirectory& directory, const Run& run) {
  const absl::StatusOr<std::string> text =
      read_file(*directory.fs, directory.state_path(), kMaxStateFileBytes);
  if (text.ok() && !text->empty() && *text == run.state_text) return false;
  const absl::StatusOr<CheckpointState> now =
      text.ok() ? state_from_text(*directory.fs, directory.path, directory.latest_filename, *text)
                : text.status();
  if (!now.ok() || !run.state.ok()) return now.status() != run.state.status();
  return now->model_checkpoint_path != run.state->model_checkpoint_path ||
         now->all_model_checkpoint_paths != run.state->all_model_checkpoint_paths ||
         now->all_model_checkpoint_timestamps != run.state->all_model_checkpoint_timestamps;
}

}  // namespace tfckpt::internal
