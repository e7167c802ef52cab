// Pins and unpins while no Saver owns the run.

#include <utility>

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/files.h"
#include "locate/resolve_prefix.h"
#include "locate/run.h"
#include "store/committer.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// A pin counts only in the ledger of the run that may prune the checkpoint.
absl::Status check_no_other_run_has(const RunDirectory& place, const Run& run,
                                    const std::string& name) {
  for (const std::string& file : run.files) {
    RunDirectory other = place;
    other.latest_filename = state_file_of_ledger(file);
    if (other.latest_filename.empty() || other.latest_filename == place.latest_filename) continue;
    TFCKPT_ASSIGN_OR_RETURN(const Run theirs, load_run(other));
    if (theirs.find(name) == nullptr) continue;
    return absl::FailedPreconditionError(
        cat(place.path_of(name), " belongs to the run whose state file is ",
            quote(other.latest_filename), "; give that as latest_filename"));
  }
  return absl::OkStatus();
}

absl::Status set_pin(std::string_view path, const DirectoryOptions& options, bool pinned) {
  TFCKPT_ASSIGN_OR_RETURN(
      const std::string prefix,
      resolve_prefix(*file_system_for(path, options.file_system), path, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(
      const RunDirectory place,
      RunDirectory::at(options.file_system, directory_name(prefix), options.latest_filename));
  const std::string name = base_name(prefix);
  const std::unique_ptr<Committer> committer = committer_for(place);
  TFCKPT_RETURN_IF_ERROR(committer->take_ownership(split_number(name).stem));
  return retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(Run run, committer->load());
    if (run.find(name) == nullptr) TFCKPT_RETURN_IF_ERROR(check_no_other_run_has(place, run, name));
    return commit_pin(*committer, std::move(run), name, pinned);
  });
}

}  // namespace
}  // namespace internal

absl::Status pin_checkpoint(PathView path, const DirectoryOptions& options) try {
  return internal::printable_status(internal::set_pin(path, options, true));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status unpin_checkpoint(PathView path, const DirectoryOptions& options) try {
  return internal::printable_status(internal::set_pin(path, options, false));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
