// Looks at a directory, and tries the candidates of latest.h in turn.

#ifndef TFCKPT_LOCATE_FIND_LATEST_H_
#define TFCKPT_LOCATE_FIND_LATEST_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

absl::StatusOr<Scan> scan_run(const RunDirectory& directory, const Run& run);

// What makes a checkpoint good enough to be taken.
enum class Usable {
  // All its files are there at full length.
  kIfComplete,
  // Its index is there. A reader then reports damage rather than pass over it.
  kIfIndexed,
};

// The prefix of the first usable candidate. See latest_checkpoint(). Safe beside a trainer that is
// pruning.
absl::StatusOr<std::string> find_latest(FileSystem& fs, const std::string& directory,
                                        std::string_view latest_filename,
                                        Usable usable = Usable::kIfComplete);

// The start of a message that says why the state file did not settle the choice.
std::string explain_state_file(const RunDirectory& directory, const Run& run);

// For a caller that has found none of the candidates usable. FailedPrecondition if the next are
// tied, and otherwise OK.
absl::Status refuse_tie(const RunDirectory& directory, const Run& run,
                        const Candidates& candidates);

// For the same caller: a clause, starting with "; ", on the abandoned checkpoints, or nothing.
std::string hint_at_abandoned(const RunDirectory& directory, const Candidates& candidates);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_FIND_LATEST_H_
