// The calls of Store that a mirror copies checkpoints with.

#include <algorithm>
#include <utility>

#include "store/store.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<DataFiles> Store::prepare_copy(const std::string& name, size_t fingerprint,
                                              int data_files) {
  TFCKPT_ASSIGN_OR_RETURN(Run run, load());
  TFCKPT_RETURN_IF_ERROR(committer_->clear_leftovers(run, stem_));
  if (prepared_copy_ && prepared_copy_->name == name &&
      prepared_copy_->fingerprint == fingerprint) {
    const std::vector<std::string>& names = prepared_copy_->files.to_write;
    if (names.size() == static_cast<size_t>(data_files) &&
        std::find_first_of(run.files.begin(), run.files.end(), names.begin(), names.end()) ==
            run.files.end())
      return prepared_copy_->files;
  }
  TFCKPT_ASSIGN_OR_RETURN(DataFiles files, committer_->name_data_files(run, name, data_files));
  prepared_copy_ = PreparedCopy{name, fingerprint, files};
  return files;
}

absl::Status Store::commit_copy(absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan,
                                const std::string& name, WrittenCheckpoint* written) {
  return retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
    TFCKPT_ASSIGN_OR_RETURN(Change change, plan(run));
    if (written != nullptr) change.name = name;
    if (change.inventory.latest != run.latest) position_.reset();
    return apply(run, std::move(change), written);
  });
}

}  // namespace tfckpt::internal
