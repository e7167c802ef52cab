// Which checkpoints a run may resume from, in the order to try them.

#ifndef TFCKPT_STORE_RESUME_H_
#define TFCKPT_STORE_RESUME_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "store/run.h"
#include "store/run_directory.h"

namespace tfckpt::internal {

struct ResumePlan {
  // As in Run: base names, or paths that lead elsewhere. None means a fresh start.
  std::vector<std::string> candidates;
  // What the user should hear about how they were found.
  std::vector<std::string> warnings;
};

// Fails where a fresh start would be wrong and there is nothing to try: the state file is
// another prefix's, or there are traces of a run but no checkpoint.
absl::StatusOr<ResumePlan> plan_resume(const RunDirectory& directory, const Run& run,
                                       const std::string& stem);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_RESUME_H_
