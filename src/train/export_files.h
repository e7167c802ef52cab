// The directory of an ExportMonitor. Each export is a folder in it, named after its step.
//
// An export is made in "new" inside a folder with a temporary name. An earlier export of that
// step moves to "old" beside it, and "new" is then renamed into place. So if a process dies
// between those two renames, "old" is the only copy, and the next process puts it back.
//
// A bucket cannot rename a folder. There an export is written in place, and counts once it has its
// last file: the state file, or saved_model.pb. An earlier one of that step is deleted first.

#ifndef TFCKPT_TRAIN_EXPORT_FILES_H_
#define TFCKPT_TRAIN_EXPORT_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export_monitor.h"

namespace tfckpt::internal {

std::string export_name(int64_t step);

// Whether the folder `target` holds a finished export.
absl::StatusOr<bool> has_export(FileSystem& fs, const std::string& target);

// Copies the checkpoint `prefix` to the folder `target`, durably, in place of any export there.
// At every moment `target` is whole or absent.
absl::Status write_export(const std::string& prefix, const std::string& target,
                          const ExportOptions& options);

// Deletes temporary folders, and all exports but `newest` and those with the highest steps, so
// that `keep` remain. If `keep` is 0 it deletes no export.
absl::Status prune_exports(FileSystem& fs, const std::string& directory, int64_t newest, int keep);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_EXPORT_FILES_H_
