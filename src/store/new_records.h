// What a save or a rewind adds to the records of a run, before retention has its say.

#ifndef TFCKPT_STORE_NEW_RECORDS_H_
#define TFCKPT_STORE_NEW_RECORDS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "locate/run.h"
#include "locate/run_directory.h"

namespace tfckpt::internal {

// What the ledger is to say of a new checkpoint.
struct SaveFacts {
  int64_t step = 0;
  std::map<std::string, double> metrics;
  bool pin = false;
  std::optional<int64_t> nan_since = {};
  // The checkpoint that is to get kBeforeMoreNan (store/finite.h), or "".
  std::string before_more_nan = {};
};

// The step in the record, which may be null; or else in the checkpoint; or else in its name.
std::optional<int64_t> stored_step(const RunDirectory& view, const std::string& name,
                                   const CheckpointRecord* record);

// Records, as abandoned, for the checkpoints beyond `step` that the ledger has never heard of.
// Without them, a lost state file would make the highest of those the latest.
std::vector<CheckpointRecord> unrecorded_beyond(const RunDirectory& view, const Run& run,
                                                std::string_view stem, std::optional<int64_t> step);

// The run's records with the new checkpoint last, and with those ahead of it abandoned.
// `is_own_again` says that this process restored or saved that very checkpoint last.
std::vector<CheckpointRecord> records_with(const RunDirectory& view, const Run& run,
                                           const std::string& name, const SaveFacts& facts,
                                           bool is_own_again);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_NEW_RECORDS_H_
