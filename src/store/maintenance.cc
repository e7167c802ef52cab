// The calls that change a run's directory while no Saver owns it.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "bundle/file_names.h"
#include "bundle/find.h"
#include "bundle/publish.h"
#include "format/state_file.h"
#include "io/files.h"
#include "store/commit.h"
#include "store/health.h"
#include "store/run.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

absl::Status set_pin(std::string_view path, const DirectoryOptions& options, bool pinned) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, resolve_prefix(*or_posix(options.file_system),
                                                                   path, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(
      const RunDirectory place,
      RunDirectory::at(options.file_system, directory_name(prefix), options.latest_filename));
  const std::string name = base_name(prefix);
  TFCKPT_ASSIGN_OR_RETURN(const auto state_lock, place.lock_state());
  TFCKPT_ASSIGN_OR_RETURN(const auto prefix_lock, place.lock_prefix(split_number(name).stem));
  TFCKPT_ASSIGN_OR_RETURN(Run run, load_run(place));
  TFCKPT_RETURN_IF_ERROR(check_ledger_writable(run));
  return commit_pin(place, std::move(run), name, pinned);
}

// A path as the state file should record it: relative to the directory if it is inside.
absl::StatusOr<std::string> recorded_path(const RunDirectory& place, const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string directory, place.fs->absolute(place.path));
  TFCKPT_ASSIGN_OR_RETURN(std::string absolute, place.fs->absolute(path));
  const std::string inside = join_path(directory, "");
  if (starts_with(absolute, inside)) return absolute.substr(inside.size());
  // A relative path that leads nowhere from here was meant from the directory.
  return is_absolute(path) || has_checkpoint(*place.fs, path).value_or(false) ? absolute : path;
}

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

absl::Status replace_state(const RunDirectory& place, CheckpointState state) {
  std::vector<std::string>& paths = state.all_model_checkpoint_paths;
  if (state.model_checkpoint_path.empty() || std::count(paths.begin(), paths.end(), "") > 0) {
    return absl::InvalidArgumentError(cat("cannot record an empty path in ", place.state_path()));
  }
  TFCKPT_ASSIGN_OR_RETURN(state.model_checkpoint_path,
                          recorded_path(place, state.model_checkpoint_path));
  for (std::string& path : paths) {
    TFCKPT_ASSIGN_OR_RETURN(path, recorded_path(place, path));
  }
  if (paths.empty() || paths.back() != state.model_checkpoint_path) {
    paths.push_back(state.model_checkpoint_path);
  }
  const size_t times = state.all_model_checkpoint_timestamps.size();
  if (times != 0 && times != paths.size()) {
    return absl::InvalidArgumentError(cat("cannot record ", times, " timestamps for ", paths.size(),
                                          " paths in ", place.state_path()));
  }
  if (state.model_checkpoint_path == place.latest_filename) {
    return absl::InvalidArgumentError(
        cat("a checkpoint cannot have the name of its state file, ", place.state_path()));
  }

  FileSystem& fs = *place.fs;
  TFCKPT_ASSIGN_OR_RETURN(const auto lock, place.lock_state());
  const std::string temporary = temporary_path(place.new_state_path());
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, temporary, print_state_file(state)));
  if (absl::Status renamed = fs.rename(temporary, place.state_path()); !renamed.ok()) {
    fs.remove(temporary).IgnoreError();
    return renamed;
  }
  return sync_directory(fs, place.path);
}

}  // namespace
}  // namespace internal

absl::Status pin_checkpoint(std::string_view path, const DirectoryOptions& options) {
  return internal::set_pin(path, options, true);
}

absl::Status unpin_checkpoint(std::string_view path, const DirectoryOptions& options) {
  return internal::set_pin(path, options, false);
}

absl::StatusOr<std::string> repair_checkpoint_state(std::string_view directory,
                                                    const DirectoryOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(const std::string latest, internal::repair(place));
  return internal::join_path(directory, latest);
}

absl::Status update_checkpoint_state(std::string_view directory, const CheckpointState& state,
                                     std::string_view latest_filename,
                                     const std::shared_ptr<FileSystem>& file_system) {
  TFCKPT_ASSIGN_OR_RETURN(const auto place,
                          internal::RunDirectory::at(file_system, directory, latest_filename));
  return internal::replace_state(place, state);
}

absl::Status remove_checkpoint(std::string_view prefix,
                               const std::shared_ptr<FileSystem>& file_system) {
  const std::string name = internal::base_name(prefix);
  size_t removed = 0;
  if (!name.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(removed,
                            internal::delete_checkpoints(*internal::or_posix(file_system),
                                                         internal::directory_name(prefix), {name}));
  }
  if (removed > 0) return absl::OkStatus();
  return absl::NotFoundError(internal::cat("there is no checkpoint with the prefix ", prefix));
}

}  // namespace tfckpt
