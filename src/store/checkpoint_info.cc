#include "store/checkpoint_info.h"

#include <string>

#include "base/parallel.h"
#include "base/statuses.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "store/footprint.h"
#include "store/health.h"
#include "store/retention.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// `earlier` has the files of the checkpoints before it, and gets this one's.
absl::StatusOr<CheckpointInfo> describe_checkpoint(const RunDirectory& directory, const Run& run,
                                                   const TimelineEntry& entry, Footprint& earlier) {
  const CheckpointRecord record = entry.record ? *entry.record : new_record(directory, entry.name);
  CheckpointInfo info;
  info.prefix = entry.name;
  info.step = record.step ? record.step : split_number(record.name).number;
  info.timestamp = record.timestamp;
  info.metrics = record.metrics;
  info.pinned = record.pinned;
  info.listed = record.listed && run.state.ok();
  info.latest = record.name == run.latest;
  info.kept_because = reasons_to_keep(record, info.latest);
  if (entry.record == nullptr) info.kept_because = {"not in the run's record"};

  const auto opened = open_checkpoint(*directory.fs, directory.path_of(record.name));
  info.status = printable_status(opened.ok() ? (*opened)->check_complete() : opened.status());
  if (is_store_failure(directory.path, info.status)) return info.status;
  if (!opened.ok()) return info;
  info.metadata = (*opened)->metadata();
  if (const auto& mark = (*opened)->notes().nan) info.nan = mark->names();
  for (const StoredFile& file : (*opened)->files()) {
    info.bytes += file.size;
    // A bucket has no links, and each question would be a request.
    info.added_bytes +=
        directory.in_bucket
            ? file.size
            : earlier.add(directory.fs->stat(file.path).value_or(FileInfo{file.size}));
  }
  if (!record.step) info.step = (*opened)->step().value_or(info.step);
  return info;
}

}  // namespace

absl::StatusOr<std::vector<CheckpointInfo>> describe_checkpoints(
    const RunDirectory& directory, const Run& run, const std::vector<TimelineEntry>& entries) {
  std::vector<CheckpointInfo> infos(entries.size());
  // Only a disk uses this, and there they are opened one at a time, in order.
  Footprint footprint;
  TFCKPT_RETURN_IF_ERROR(
      parallel_for(entries.size(), checkpoints_to_open_at_once(directory),
                   [&](size_t i, int /*worker*/) -> absl::Status {
                     TFCKPT_ASSIGN_OR_RETURN(
                         infos[i], describe_checkpoint(directory, run, entries[i], footprint));
                     return absl::OkStatus();
                   }));
  return infos;
}

}  // namespace tfckpt::internal
