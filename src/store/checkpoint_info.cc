#include "store/checkpoint_info.h"

#include <string>

#include "base/statuses.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/url.h"
#include "store/retention.h"

namespace tfckpt::internal {

absl::StatusOr<CheckpointInfo> describe_checkpoint(const RunDirectory& directory, const Run& run,
                                                   const TimelineEntry& entry, Footprint& earlier) {
  const CheckpointRecord record = entry.record ? *entry.record : new_record(directory, entry.name);
  CheckpointInfo info;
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
  // A bucket has no links, and each question would be a request.
  const bool may_share = url_root_length(directory.path) == 0;
  for (const StoredFile& file : (*opened)->files()) {
    const FileInfo alone{file.size};
    info.bytes += file.size;
    info.added_bytes +=
        earlier.add(may_share ? directory.fs->stat(file.path).value_or(alone) : alone);
  }
  if (!record.step) info.step = (*opened)->step().value_or(info.step);
  return info;
}

}  // namespace tfckpt::internal
