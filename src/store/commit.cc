#include "store/commit.h"

#include <algorithm>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "format/run/state_file.h"
#include "io/files.h"
#include "publish/removal.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Entries in other directories are not this run's to remember, and what is gone needs no record.
void drop_outsiders(const Run& run, std::string_view keep, Book& book) {
  erase_where(book.records, [&](const CheckpointRecord& record) {
    return record.name != keep && !run.present.contains(record.name);
  });
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

// CheckpointManager adopts only what is later than its last preserved time, and then moves
// that time along the list. So the times must rise strictly, whatever the clock did. Entries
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

std::string state_text(const RunDirectory& directory, const Change& change) {
  CheckpointState state;
  const auto append = [&](const CheckpointRecord& record) {
    state.all_model_checkpoint_paths.push_back(
        change.absolute_paths ? directory.path_of(record.name) : record.name);
    state.all_model_checkpoint_timestamps.push_back(record.timestamp);
  };
  for (const CheckpointRecord& record : change.book.records) {
    if (record.listed && record.name != change.book.head) append(record);
  }
  for (const CheckpointRecord& record : change.book.records) {
    if (record.name == change.book.head) append(record);
  }
  state.model_checkpoint_path = state.all_model_checkpoint_paths.back();
  state.last_preserved_timestamp = change.last_preserved;
  order_timestamps(state);
  return print_state_file(state);
}

// The new name is not yet durable on return.
absl::Status replace_ledger(const RunDirectory& directory, const Ledger& ledger) {
  const std::string path = directory.ledger_path();
  return replace_file(*directory.fs, path, temporary_path(path), encode_ledger(ledger));
}

absl::Status commit_ledger(const RunDirectory& directory, Book book) {
  TFCKPT_RETURN_IF_ERROR(replace_ledger(directory, {std::move(book), "", {}}));
  return sync_directory(*directory.fs, directory.path);
}

// Only once the ledger that may have named one is durably replaced.
void remove_old_witnesses(const RunDirectory& directory, const Run& run) {
  const std::string state = base_name(directory.new_state_path());
  for (const std::string& file : run.files) {
    if (temporary_stem(file) == state) directory.fs->remove(directory.path_of(file)).IgnoreError();
  }
}

// Steps 2 to 4, but for the last sync.
absl::Status switch_state(const RunDirectory& directory, const Run& run, const Ledger& ledger,
                          StagedBundle* bundle) {
  FileSystem& fs = *directory.fs;
  TFCKPT_RETURN_IF_ERROR(replace_ledger(directory, ledger));
  TFCKPT_RETURN_IF_ERROR(sync_directory(fs, directory.path));
  remove_old_witnesses(directory, run);
  if (bundle != nullptr) TFCKPT_RETURN_IF_ERROR(bundle->publish());
  return fs.rename(directory.path_of(ledger.witness), directory.state_path());
}

// Undoes a commit that failed, as far as the disk allows. The witness goes last: until then
// the ledger tells the next save what is left to undo.
absl::Status roll_back(const RunDirectory& directory, const Run& run, Ledger ledger,
                       StagedBundle* bundle) {
  FileSystem& fs = *directory.fs;
  const std::string witness = directory.path_of(ledger.witness);
  if (bundle != nullptr) bundle->discard();
  // Without its witness the commit may have been made, whatever the rename said.
  TFCKPT_RETURN_IF_ERROR(fs.stat(witness).status());

  const std::string& name = ledger.if_committed.head;
  if (bundle != nullptr && !bundle->replaces() &&
      (bundle->published() || !run.present.contains(name))) {
    TFCKPT_RETURN_IF_ERROR(delete_checkpoints(fs, directory.path, {name}).status());
    TFCKPT_RETURN_IF_ERROR(sync_directory(fs, directory.path));
    // Whatever gets this name later, say by a copy, is not garbage.
    erase_equal(ledger.book.doomed, name);
  }
  TFCKPT_RETURN_IF_ERROR(commit_ledger(directory, std::move(ledger.book)));
  return fs.remove(witness);
}

}  // namespace

absl::Status commit_change(const RunDirectory& directory, const Run& run, Change change) {
  FileSystem& fs = *directory.fs;
  const std::string name = change.book.head;
  drop_outsiders(run, name, change.book);
  erase_equal(change.book.doomed, name);

  const std::string witness = temporary_path(directory.new_state_path());
  const std::string state = state_text(directory, change);
  Ledger ledger{run.book, base_name(witness), std::move(change.book)};
  ledger.book.head = run.latest;
  drop_outsiders(run, "", ledger.book);
  if (change.bundle != nullptr && change.bundle->replaces()) {
    add_once(ledger.book.replaced, name);
    add_once(ledger.if_committed.replaced, name);
  } else if (change.bundle != nullptr) {
    add_once(ledger.book.doomed, name);
    // Data files that had lost their index are superseded as a whole checkpoint would be.
    if (run.present.contains(name)) add_once(ledger.if_committed.replaced, name);
  }

  // Whoever made, copied or moved the directory need not have synced its name.
  if (!change.ancestors_synced) TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs, directory.path));
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, witness, state));
  if (absl::Status failure = sync_directory(fs, directory.path); !failure.ok()) {
    fs.remove(witness).IgnoreError();
    return failure;
  }
  if (absl::Status failure = switch_state(directory, run, ledger, change.bundle); !failure.ok()) {
    roll_back(directory, run, std::move(ledger), change.bundle).IgnoreError();
    return failure;
  }
  TFCKPT_RETURN_IF_ERROR(sync_directory(fs, directory.path));

  Book book = std::move(ledger.if_committed);
  absl::Status tidied = collect_garbage(directory, book);
  tidied.Update(replace_ledger(directory, {std::move(book), "", {}}));
  if (!tidied.ok()) {
    warn(directory.path_of(name), " is safe, but tidying up after it failed and is left to the ",
         "next save: ", tidied.message());
  }
  return absl::OkStatus();
}

absl::Status commit_pin(const RunDirectory& directory, Run run, const std::string& name,
                        bool pinned) {
  if (run.find(name) == nullptr) {
    if (!pinned) return absl::OkStatus();
    adopt(directory, name, run.book);
  }
  run.find(name)->pinned = pinned;
  drop_outsiders(run, "", run.book);
  TFCKPT_RETURN_IF_ERROR(sync_ancestors(*directory.fs, directory.path));
  // The book may be that of a commit whose process did not live to sync it.
  TFCKPT_RETURN_IF_ERROR(sync_directory(*directory.fs, directory.path));
  return commit_ledger(directory, std::move(run.book));
}

void remove_temporaries(const RunDirectory& directory, const Run& run, std::string_view stem) {
  const std::string ledger = base_name(directory.ledger_path());
  for (const std::string& file : run.files) {
    const std::string_view target = temporary_stem(file);
    if (target.empty()) continue;
    if (target == ledger || has_stem(target.substr(0, target.rfind('.')), stem)) {
      directory.fs->remove(directory.path_of(file)).IgnoreError();
    }
  }
}

absl::Status collect_garbage(const RunDirectory& directory, Book& book) {
  TFCKPT_RETURN_IF_ERROR(delete_checkpoints(*directory.fs, directory.path, book.doomed).status());
  book.doomed.clear();
  for (; !book.replaced.empty(); book.replaced.pop_back()) {
    TFCKPT_RETURN_IF_ERROR(
        delete_stray_shards(*directory.fs, directory.path_of(book.replaced.back())));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
