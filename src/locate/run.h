// One picture of a run, from its state file, its ledger and the files that are there.
//
// The state file decides what is listed and what is newest, because people and TensorFlow
// change it and leave the ledger alone. Wherever the two disagree, the reading that deletes
// less wins.

#ifndef TFCKPT_LOCATE_RUN_H_
#define TFCKPT_LOCATE_RUN_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/hash_table.h"
#include "format/run/ledger.h"
#include "locate/run_directory.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::internal {

struct Run {
  // As read_state() gave it. NotFound if the file is lost, DataLoss if it is garbled, and
  // FailedPrecondition if a directory has its name.
  absl::StatusOr<CheckpointState> state;
  // DataLoss if the ledger is damaged, FailedPrecondition if it is of a newer version.
  absl::Status ledger_status;

  // The state file's newest entry; empty without a state file.
  std::string latest;
  double last_preserved = 0;
  // With a record for each entry of the state file, also those in other directories.
  Inventory inventory;

  // Every name in the directory, and the checkpoints that have any file among them.
  std::vector<std::string> files;
  HashSet<std::string> present;

  // The two files as they were read; empty for one that is not there.
  std::string state_text;
  std::string ledger_bytes;
  // A commit that the ledger announces, and that has not been made. It may be under way, or its
  // process may be dead.
  struct Announced {
    std::string pending_state;
    Inventory inventory;
  };
  std::optional<Announced> announced;

  const CheckpointRecord* find(std::string_view name) const { return inventory.find(name); }
  CheckpointRecord* find(std::string_view name) { return inventory.find(name); }
  // The checkpoints that have a record, or are to be deleted.
  HashSet<std::string> known_names() const;
};

// A state file, and what it parses to.
struct PrintedState {
  std::string text;
  CheckpointState state;
};

// Reads, and changes nothing. Fails only if something cannot be read. If the state file is the
// `known` one, that is taken instead of parsing it.
absl::StatusOr<Run> load_run(const RunDirectory& directory, PrintedState known = {});

// Whether the ledger has a pending commit that has been made.
absl::StatusOr<bool> is_committed(const RunDirectory& directory, const Ledger& ledger);

// Whether the state file now differs from `run.state`. A trainer deletes a checkpoint only after a
// state file without it is in place, so until then, whatever is missing is really lost.
bool has_moved_on(const RunDirectory& directory, const Run& run);

// A record for a checkpoint that has none. The time of its files is for showing and for
// retention by the hour, and never decides an order.
CheckpointRecord new_record(const RunDirectory& directory, const std::string& name);

// Gives a checkpoint that the run never named a record, placed by its step. Retention had no
// claim on it before, so it is kept for good.
void adopt(const RunDirectory& directory, const std::string& name, Inventory& inventory);

// Makes `name`, which has a record, the newest: those of its stem after it are abandoned.
void rewind_inventory(Inventory& inventory, const std::string& name);

// Takes a checkpoint out of the run. It stays on disk, and is never resumed from unasked.
inline void abandon(CheckpointRecord& record) {
  record.abandoned = true;
  record.listed = false;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_RUN_H_
