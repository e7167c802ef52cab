// Rebuilds a state file from the checkpoints on disk.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "locate/find.h"
#include "store/commit.h"
#include "store/run.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// Unlists what is incomplete or elsewhere, and says whether there was any.
absl::StatusOr<bool> unlist_incomplete(const RunDirectory& place, Book& book) {
  bool changed = false;
  for (CheckpointRecord& record : book.records) {
    if (!record.listed) continue;
    const absl::Status status = check_files(*place.fs, place.path_of(record.name));
    if (status.ok()) continue;
    if (!is_damage(status)) return status;
    abandon(record);
    changed = true;
  }
  return changed;
}

// Lists the complete checkpoints on disk that have the run's stem, and gives the highest. With
// no hint of the stem, it is that of the one written last.
absl::StatusOr<std::string> list_from_disk(const RunDirectory& place, const Run& run, Book& book) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          scan_checkpoints(*place.fs, place.path, run.files));
  std::vector<CheckpointRecord> complete;
  for (const std::string& name : names) {
    const absl::Status status = check_files(*place.fs, place.path_of(name));
    if (status.ok()) complete.push_back(new_record(place, name));
    if (!status.ok() && !is_damage(status)) return status;
  }
  if (complete.empty()) {
    return absl::NotFoundError(cat(place.path, " has no complete checkpoint to list"));
  }
  const std::string hint =
      split_number(base_name(run.latest.empty() ? book.head : run.latest)).stem;
  const auto likeliest = std::max_element(complete.begin(), complete.end(), [&](auto& a, auto& b) {
    return std::pair(has_stem(a.name, hint), a.timestamp) <
           std::pair(has_stem(b.name, hint), b.timestamp);
  });
  const std::string stem = split_number(likeliest->name).stem;

  std::string highest;
  for (const CheckpointRecord& found : complete) {
    if (!has_stem(found.name, stem)) continue;
    highest = found.name;
    if (run.find(found.name) != nullptr) continue;
    adopt(place, found.name, book);
    for (CheckpointRecord& record : book.records) record.listed |= record.name == found.name;
  }
  return highest;
}

absl::StatusOr<std::string> repair(const RunDirectory& place) {
  TFCKPT_ASSIGN_OR_RETURN(const auto lock, place.lock_state());
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load_run(place));
  TFCKPT_RETURN_IF_ERROR(check_ledger_writable(run));

  Book book = run.book;
  book.doomed.clear();
  book.replaced.clear();
  TFCKPT_ASSIGN_OR_RETURN(const bool changed, unlist_incomplete(place, book));
  if (run.state_status.ok() && !changed) return run.latest;

  std::string head;
  for (const CheckpointRecord& record : book.records) {
    if (run.state_status.ok() && record.listed && !is_elsewhere(record.name)) head = record.name;
  }
  if (head.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(head, list_from_disk(place, run, book));
  }
  rewind_book(book, head);
  book.head = head;
  const double last_preserved =
      run.last_preserved != 0 ? run.last_preserved : new_record(place, head).timestamp - 1;
  TFCKPT_RETURN_IF_ERROR(commit_change(place, run, {std::move(book), last_preserved}));
  return head;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::string> repair_checkpoint_state(PathView directory,
                                                    const DirectoryOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(const std::string latest, internal::repair(place));
  return internal::join_path(directory, latest);
}

}  // namespace tfckpt
