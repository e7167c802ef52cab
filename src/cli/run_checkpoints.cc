#include "cli/run_checkpoints.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "checkpoint/file_names.h"
#include "cli/metadata_report.h"
#include "cli/text.h"
#include "io/path.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {

absl::StatusOr<std::string> checkpoint_of_step(const std::string& directory, int64_t step,
                                               const DirectoryOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(const internal::Run run, internal::load_run(place));
  const std::string stem = internal::split_number(run.latest).stem;
  // What the ledger knows needs no checkpoint to be opened, and is not a second run's.
  std::vector<std::string> matches;
  for (const internal::CheckpointRecord& record : run.inventory.records) {
    if (record.step == step && internal::has_stem(record.name, stem))
      matches.push_back(internal::join_path(directory, record.name));
  }
  if (matches.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(const auto checkpoints, list_checkpoints(directory, options));
    for (const CheckpointInfo& info : checkpoints) {
      if (info.step == step) matches.push_back(info.prefix);
    }
  }
  if (matches.size() == 1) return matches[0];
  return absl::NotFoundError(
      matches.empty()
          ? absl::StrCat(directory, " has no checkpoint of step ", step, "; see `tfckpt history`")
          : absl::StrCat("name one of the checkpoints of step ", step, ": ", quote_list(matches)));
}

Json checkpoint_json(const CheckpointInfo& info) {
  Json metrics = Json::object();
  for (const auto& [name, value] : info.metrics) metrics.set(name, value);
  return Json::object()
      .set("prefix", info.prefix)
      .set("step", info.step)
      .set("timestamp", info.timestamp > 0 ? Json(info.timestamp) : Json())
      .set("bytes", info.bytes)
      .set("metrics", std::move(metrics))
      .set("metadata", metadata_json(info.metadata))
      .set("nan", Json::array_of(info.nan))
      .set("latest", info.latest)
      .set("pinned", info.pinned)
      .set("listed", info.listed)
      .set("kept_because", Json::array_of(info.kept_because))
      .set("added_bytes", info.added_bytes)
      .set("error", info.status.ok() ? Json() : Json(std::string(info.status.message())));
}

}  // namespace tfckpt::cli
