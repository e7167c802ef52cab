// What saving and resuming share in one Saver.

#ifndef TFCKPT_SAVER_CONTEXT_H_
#define TFCKPT_SAVER_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "checkpoint/incremental/incremental_save.h"
#include "locate/run_directory.h"
#include "saver/mirror/mirror.h"
#include "saver/ranks/ranks.h"
#include "saver/save/nan_guard.h"
#include "store/store.h"
#include "tensor/variable_set.h"
#include "tfckpt/saver.h"

namespace tfckpt::internal {

struct SaverContext {
  // Checks the options, and opens the store. Collective.
  static absl::StatusOr<SaverContext> open(const Variables& variables, std::string_view prefix,
                                           SaverOptions options);

  // The base name of a step's checkpoint.
  std::string name_of(int64_t step) const;

  // A checkpoint's prefix as the user would spell it.
  std::string shown(std::string_view name) const { return join_path(given_directory, name); }

  // Why the variables are not fit to be saved, since a restore failed halfway; else OK.
  absl::Status half_restored() const { return variables->spoiled_since(opened_at); }

  std::shared_ptr<VariableSet> variables;
  SaverOptions options;
  // The prefix as the user gave it, split at its last slash.
  std::string given_directory;
  std::string stem;
  // With an absolute path, so that the run survives a change of working directory.
  RunDirectory directory;
  // Null except on the chief, which is rank 0.
  std::unique_ptr<Store> store;
  // Null also if there is no mirror. It comes after the store, so that it is flushed under its
  // locks.
  std::unique_ptr<Mirror> mirror;
  NanGuard nan_guard;
  // The same on every rank, whatever its own options say.
  bool has_mirror = false;

  // One channel for the caller's thread, and one for whichever thread prepares and commits a save.
  Ranks ranks;
  Ranks background_ranks;
  // Whether a background thread may talk to the other ranks. If not, it only transfers.
  bool can_exchange_in_background = true;

  // Of the frozen and incremental variables that this rank writes.
  RowTracker rows;

  // The dtype of `global_step` in the checkpoint that the run resumed.
  DType step_dtype = DType::kInt64;
  // What became of the variables before the Saver was opened is not held against them.
  uint64_t opened_at = VariableSet::next_moment();
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_CONTEXT_H_
