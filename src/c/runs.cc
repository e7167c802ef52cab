// The calls that look at a run from outside.

#include <string>
#include <utility>

#include "c/calls.h"
#include "c/option_names.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::c {
namespace {

void add_checkpoint(const CheckpointInfo& info, Pairs& pairs) {
  pairs.add("prefix", info.prefix);
  if (info.step) pairs.add("step", std::to_string(*info.step));
  pairs.add_real("timestamp", info.timestamp);
  pairs.add("bytes", std::to_string(info.bytes));
  pairs.add("added_bytes", std::to_string(info.added_bytes));
  pairs.add("pinned", info.pinned ? "1" : "0");
  pairs.add("listed", info.listed ? "1" : "0");
  pairs.add("latest", info.latest ? "1" : "0");
  if (!info.status.ok()) pairs.add("error", std::string(info.status.message()));
  pairs.add_each("kept_because", info.kept_because);
  pairs.add_each("nan", info.nan);
  for (const auto& [name, value] : info.metrics) pairs.add_real("metric:" + name, value);
  for (const auto& [key, value] : info.metadata) pairs.add("metadata:" + key, value);
}

}  // namespace

TFCKPT_C_API int tfckpt_latest_checkpoint(const char* directory, const tfckpt_option* options,
                                          tfckpt_strings** prefix) {
  return call({{"directory", directory}, {"prefix", cleared(prefix)}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<DirectoryOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(const std::string latest, latest_checkpoint(directory, parsed));
    return give_strings({latest}, prefix);
  });
}

TFCKPT_C_API int tfckpt_best_checkpoint(const char* directory, const char* metric, int highest,
                                        const tfckpt_option* options, tfckpt_strings** prefix) {
  const auto find = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<DirectoryOptions>(options));
    const Best end = highest != 0 ? Best::kHighest : Best::kLowest;
    TFCKPT_ASSIGN_OR_RETURN(const std::string best,
                            best_checkpoint(directory, metric, end, parsed));
    return give_strings({best}, prefix);
  };
  return call({{"directory", directory}, {"metric", metric}, {"prefix", cleared(prefix)}}, find);
}

TFCKPT_C_API int tfckpt_get_checkpoint_state(const char* directory, const tfckpt_option* options,
                                             tfckpt_strings** state) {
  return call({{"directory", directory}, {"state", cleared(state)}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<DirectoryOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(const CheckpointState found, get_checkpoint_state(directory, parsed));
    Pairs pairs;
    pairs.add("model_checkpoint_path", found.model_checkpoint_path);
    pairs.add_each("all_model_checkpoint_paths", found.all_model_checkpoint_paths);
    for (const double timestamp : found.all_model_checkpoint_timestamps) {
      pairs.add_real("all_model_checkpoint_timestamps", timestamp);
    }
    pairs.add_real("last_preserved_timestamp", found.last_preserved_timestamp);
    return pairs.give(state);
  });
}

TFCKPT_C_API int tfckpt_list_checkpoints(const char* directory, const tfckpt_option* options,
                                         tfckpt_strings** history) {
  return call({{"directory", directory}, {"history", cleared(history)}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<DirectoryOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(const auto checkpoints, list_checkpoints(directory, parsed));
    Pairs pairs;
    for (const CheckpointInfo& info : checkpoints) add_checkpoint(info, pairs);
    return pairs.give(history);
  });
}

TFCKPT_C_API int tfckpt_annotate_checkpoint(const char* path, const tfckpt_option* options) {
  return call({{"path", path}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<AnnotateOptions>(options));
    if (parsed.annotation.pin && parsed.unpin)
      return absl::InvalidArgumentError("the options \"pin\" and \"unpin\" exclude each other");
    // The pin goes last, or a saver might prune the checkpoint before it has its metrics.
    TFCKPT_RETURN_IF_ERROR(annotate_checkpoint(path, parsed.annotation, parsed.directory));
    return parsed.unpin ? unpin_checkpoint(path, parsed.directory) : absl::OkStatus();
  });
}

}  // namespace tfckpt::c
