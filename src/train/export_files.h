// The directory of an ExportMonitor. An export is "<eight or more digits>". Anything
// half made or half deleted has "-tmp" after that.

#ifndef TFCKPT_TRAIN_EXPORT_FILES_H_
#define TFCKPT_TRAIN_EXPORT_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tfckpt/export_monitor.h"

namespace tfckpt::internal {

std::string export_name(int64_t step);

// Copies a checkpoint to the directory `target`, durably, in place of any there. At
// every moment `target` is whole or absent.
// `options.file_system` is not null.
absl::Status write_export(const std::string& prefix, const std::string& target,
                          const ExportOptions& options);

// Deletes leftovers, and all exports but `newest` and the highest others, so that
// `keep` remain. With 0 it deletes no export.
absl::Status prune_exports(FileSystem& fs, const std::string& directory, int64_t newest, int keep);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_EXPORT_FILES_H_
