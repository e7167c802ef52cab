#include "store/outside_change.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/path.h"
#include "locate/run.h"
#include "store/committer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Another outside change may hold the lock for a moment, and is no Saver.
absl::StatusOr<std::unique_ptr<FileLock>> lock_patiently(FileSystem& fs, const std::string& path) {
  constexpr int kAttempts = 10;
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<std::unique_ptr<FileLock>> lock = fs.lock(path);
    if (!absl::IsAborted(lock.status()) || attempt == kAttempts) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(2 * attempt));
  }
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<FileLock>>> keep_savers_off(
    const std::shared_ptr<FileSystem>& fs, const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const RunDirectory place,
                          RunDirectory::at(fs, directory_name(prefix), kDefaultLatestFilename));
  const std::string name = base_name(prefix);
  std::vector<std::unique_ptr<FileLock>> locks;
  // A Saver's own prefix may end like a step.
  for (const std::string& stem : std::set<std::string>{name, split_number(name).stem}) {
    const std::string path = place.prefix_lock_path(stem);
    // A Saver leaves this file behind. A name may be too long to have one.
    const absl::Status found = fs->stat(path).status();
    if (absl::IsNotFound(found) || absl::IsInvalidArgument(found)) continue;
    TFCKPT_RETURN_IF_ERROR(found);
    absl::StatusOr<std::unique_ptr<FileLock>> lock = lock_patiently(*fs, path);
    if (absl::IsUnimplemented(lock.status())) continue;
    if (absl::IsAborted(lock.status())) {
      return absl::FailedPreconditionError(cat(
          "a running Saver, in this process or another, owns ", prefix, " (it has locked ", path,
          "); stop that one first. If it is certainly gone, as when a machine dies and an NFS "
          "server keeps its locks, delete that file"));
    }
    TFCKPT_ASSIGN_OR_RETURN(locks.emplace_back(), std::move(lock));
  }
  return locks;
}

absl::StatusOr<std::vector<Mention>> find_mentions(const std::shared_ptr<FileSystem>& fs,
                                                   const std::string& prefix) {
  const std::string directory = or_current(directory_name(prefix));
  const std::string name = base_name(prefix);
  std::vector<Mention> mentions;
  const absl::StatusOr<std::vector<std::string>> files = fs->list(directory);
  if (absl::IsNotFound(files.status())) return mentions;
  TFCKPT_RETURN_IF_ERROR(files.status());
  for (const std::string& file : *files) {
    Mention mention{{fs, directory, std::string(state_file_of_ledger(file))}, false, {}, false, {}};
    if (mention.place.latest_filename.empty()) continue;
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load_run(mention.place));
    mention.ledger_status = run.ledger_status;
    const std::vector<std::string>& to_delete = run.inventory.to_delete;
    mention.to_delete = std::count(to_delete.begin(), to_delete.end(), name) > 0;
    const CheckpointRecord* const record = run.find(name);
    if (record != nullptr) {
      mention.pinned = record->pinned;
      for (const auto& [metric, value] : record->metrics) mention.metrics.push_back(metric);
    }
    if (record != nullptr || mention.to_delete || !run.ledger_status.ok()) {
      mentions.push_back(std::move(mention));
    }
  }
  return mentions;
}

absl::Status forget_content(const RunDirectory& place, const std::string& name) {
  const std::unique_ptr<Committer> committer = committer_for(place);
  TFCKPT_RETURN_IF_ERROR(committer->take_ownership(""));
  return retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(Run run, committer->load());
    erase_equal(run.inventory.to_delete, name);
    if (CheckpointRecord* const record = run.find(name)) {
      record->metrics.clear();
      record->permanent |= !record->best_for.empty();
      record->best_for.clear();
    }
    return committer->commit_ledger(std::move(run));
  });
}

}  // namespace tfckpt::internal
