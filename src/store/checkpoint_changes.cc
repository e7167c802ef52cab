// The calls of history.h that change what a run makes of one checkpoint.

#include <memory>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/resolve_prefix.h"
#include "locate/run.h"
#include "store/annotations.h"
#include "store/new_records.h"
#include "store/store.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// Runs `change(directory, base name)` for the checkpoint that a user's `path` leads to.
template <typename Call>
absl::Status change_checkpoint(std::string_view path, const DirectoryOptions& options,
                               const Call& change) {
  return unless_out_of_memory([&]() -> absl::Status {
    const absl::StatusOr<std::string> prefix =
        resolve_prefix(*file_system_for(path, options.file_system), path, options.latest_filename);
    TFCKPT_RETURN_IF_ERROR(printable_status(prefix.status()));
    TFCKPT_ASSIGN_OR_RETURN(
        const RunDirectory place,
        RunDirectory::at(options.file_system, directory_name(*prefix), options.latest_filename));
    return printable_status(change(place, base_name(*prefix)));
  });
}

absl::Status add_annotation(const RunDirectory& place, const std::string& name,
                            const Annotation& annotation) {
  if (annotation.metrics.count("") != 0) {
    return absl::InvalidArgumentError(
        cat("cannot annotate ", place.path_of(name), ": a metric needs a name"));
  }
  return edit_beside_saver(place, name, /*adopts=*/true,
                           [&](CheckpointRecord& record, Lineage& lineage) {
                             for (const auto& [metric, value] : annotation.metrics)
                               record.metrics[metric] = value;
                             if (!annotation.metrics.empty()) ++record.revision;
                             if (annotation.pin) set_pin(record, lineage, true);
                           });
}

absl::Status remove_pin(const RunDirectory& place, const std::string& name) {
  return edit_beside_saver(
      place, name, /*adopts=*/false,
      [](CheckpointRecord& record, Lineage& lineage) { set_pin(record, lineage, false); });
}

// It opens the run as a Saver does. In a bucket a visitor's rewind would last only until the
// running Saver's next save.
absl::Status rewind_run(const RunDirectory& place, const std::string& name) {
  const std::string context = cat("cannot rewind to ", place.path_of(name));
  TFCKPT_RETURN_IF_ERROR(annotate(check_files(*place.fs, place.path_of(name)), context));
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load_run(place));
  TFCKPT_RETURN_IF_ERROR(check_no_other_run_has(place, run, name));
  StoreOptions options;
  options.now = [] { return time_of_day({}); };
  const absl::StatusOr<std::unique_ptr<Store>> store =
      Store::open(place, split_number(name).stem, std::move(options));
  TFCKPT_RETURN_IF_ERROR(annotate(store.status(), context));
  // A Saver that was at work until now may have pruned it.
  TFCKPT_RETURN_IF_ERROR(annotate(check_files(*place.fs, place.path_of(name)), context));
  return (*store)->rewind(name, stored_step(place, name, run.find(name)));
}

}  // namespace
}  // namespace internal

absl::Status annotate_checkpoint(PathView path, const Annotation& annotation,
                                 const DirectoryOptions& options) {
  return internal::change_checkpoint(path, options, [&](const auto& place, const auto& name) {
    return internal::add_annotation(place, name, annotation);
  });
}

absl::Status pin_checkpoint(PathView path, const DirectoryOptions& options) {
  return annotate_checkpoint(path, {{}, /*pin=*/true}, options);
}

absl::Status unpin_checkpoint(PathView path, const DirectoryOptions& options) {
  return internal::change_checkpoint(path, options, internal::remove_pin);
}

absl::Status rewind_to_checkpoint(PathView path, const DirectoryOptions& options) {
  return internal::change_checkpoint(path, options, internal::rewind_run);
}

}  // namespace tfckpt
