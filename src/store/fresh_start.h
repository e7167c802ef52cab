// When a Saver that finds nothing to resume may begin at step 0. Starting afresh by mistake would
// go on to prune the run that was there.

#ifndef TFCKPT_STORE_FRESH_START_H_
#define TFCKPT_STORE_FRESH_START_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "locate/run_directory.h"

namespace tfckpt::internal {

// FailedPrecondition if there is a state file, and it lists nothing of `stem`.
absl::Status check_state_is_for(const RunDirectory& directory, const Run& run,
                                const std::string& stem);

// For a run with no candidates. An error if there are traces of one all the same. Otherwise it
// warns of whatever the user may have hoped to resume.
absl::Status check_fresh_start(const RunDirectory& directory, const Run& run,
                               const Candidates& candidates, const std::string& stem);

// The checkpoints of `stem` that have data files, but neither an index nor a place in the ledger.
std::vector<std::string> data_without_index(const Run& run, const std::string& stem);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_FRESH_START_H_
