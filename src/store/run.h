// One picture of a run, from its state file, its ledger and the files that are there.
//
// The state file decides what is listed and what is newest, because people and TensorFlow
// change it and leave the ledger alone. Wherever the two disagree, the reading that deletes
// less wins.

#ifndef TFCKPT_STORE_RUN_H_
#define TFCKPT_STORE_RUN_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "format/run/ledger.h"
#include "store/run_directory.h"

namespace tfckpt::internal {

struct Run {
  // NotFound or DataLoss if the state file is lost or garbled.
  absl::Status state_status;
  // DataLoss if the ledger is damaged, FailedPrecondition if it is of a newer version.
  absl::Status ledger_status;

  // The state file's newest entry; empty without a state file.
  std::string latest;
  double last_preserved = 0;
  // With a record for each entry of the state file, also those in other directories.
  Book book;

  // Every name in the directory, and the checkpoints that have any file among them.
  std::vector<std::string> files;
  absl::flat_hash_set<std::string> present;

  const CheckpointRecord* find(std::string_view name) const;
  CheckpointRecord* find(std::string_view name);
};

// Reads, and changes nothing. Fails only if something cannot be read.
absl::StatusOr<Run> load_run(const RunDirectory& directory);

// A record for a checkpoint that has none, timed by its files.
CheckpointRecord new_record(const RunDirectory& directory, const std::string& name);

// Gives a checkpoint that the run never named a record, placed by its number. It was nobody's
// garbage before, so it is kept for good.
void adopt(const RunDirectory& directory, const std::string& name, Book& book);

// FailedPrecondition if a newer version wrote the ledger: rewriting it could drop what that
// version relies on.
absl::Status check_ledger_writable(const Run& run);

// Makes `name`, which has a record, the newest: those of its stem after it are abandoned.
void rewind_book(Book& book, const std::string& name);

inline void abandon(CheckpointRecord& record) {
  record.abandoned = true;
  record.listed = false;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_RUN_H_
