#include "saver/context.h"

#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/format_text.h"
#include "base/text.h"
#include "checkpoint/metadata.h"
#include "checkpoint/v2/part_writer.h"
#include "io/files.h"
#include "saver/due/save_rule.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

RetentionPolicy policy_of(const SaverOptions& options) {
  return {options.max_to_keep,
          options.keep_checkpoint_every_n_hours,
          options.keep_checkpoint_every_n_steps,
          options.keep_best,
          options.hold_until_metric,
          options.max_held};
}

// What is wrong with the options, or "".
std::string options_fault(const SaverOptions& options, const std::string& stem) {
  if (std::string fault = policy_fault(policy_of(options)); !fault.empty()) return fault;
  if (options.transfer.max_threads < 0) return "transfer.max_threads is negative";
  if (!(options.mirror_timeout_secs > 0)) return "mirror_timeout_secs must be above 0";
  if (const absl::Status size = check_metadata(options.metadata); !size.ok()) {
    return cat("metadata: ", size.message());
  }
  if (options.latest_filename != stem && has_stem(options.latest_filename, stem)) {
    return cat("latest_filename ", quote(options.latest_filename), " is also a checkpoint's name");
  }
  return schedule_fault(options.schedule);
}

StoreOptions store_options(const SaverOptions& options, std::string_view prefix) {
  StoreOptions result;
  result.retention = policy_of(options);
  result.absolute_paths = !options.save_relative_paths && is_absolute(prefix);
  result.allow_earlier_step = options.allow_earlier_step;
  result.has_mirror = !options.mirror.empty();
  result.now = [clock = options.clock] {
    const double now = time_of_day(clock);
    return std::isfinite(now) ? now : 0;
  };
  return result;
}

// All of opening that one rank can do alone.
absl::Status locate(std::string_view prefix, SaverContext& context) {
  const SaverOptions& options = context.options;
  TFCKPT_RETURN_IF_ERROR(context.variables->status());
  context.given_directory = directory_name(prefix);
  context.stem = base_name(prefix);
  if (context.stem.empty() || context.stem == "." || context.stem == ".." ||
      prefix.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(
        cat("the prefix ", quote(prefix), " must end in a file name, as \"run/model.ckpt\" does"));
  }
  if (const std::string fault = options_fault(options, context.stem); !fault.empty()) {
    return absl::InvalidArgumentError(cat("cannot save to ", prefix, ": SaverOptions::", fault));
  }
  TFCKPT_RETURN_IF_ERROR(check_alignment(options.alignment));

  const std::shared_ptr<FileSystem> fs = file_system_for(prefix, options.file_system);
  TFCKPT_RETURN_IF_ERROR(check_place_to_write(*fs, prefix));
  TFCKPT_ASSIGN_OR_RETURN(const std::string absolute,
                          fs->absolute(or_current(context.given_directory)));
  TFCKPT_ASSIGN_OR_RETURN(context.directory,
                          RunDirectory::at(fs, absolute, options.latest_filename));
  return absl::OkStatus();
}

absl::Status join_group(SaverContext& context) {
  const std::shared_ptr<ProcessGroup>& group = context.options.group;
  TFCKPT_ASSIGN_OR_RETURN(context.ranks, Ranks::join(group));
  TFCKPT_ASSIGN_OR_RETURN(context.background_ranks, Ranks::join(group));
  TFCKPT_ASSIGN_OR_RETURN(
      const bool restricted,
      context.ranks.any(!context.ranks.alone() && !group->allows_background_calls()));
  context.can_exchange_in_background = !restricted;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SaverContext> SaverContext::open(const Variables& variables, std::string_view prefix,
                                                SaverOptions options) {
  SaverContext context;
  context.variables = VariableSet::of(variables);
  context.options = std::move(options);
  TFCKPT_RETURN_IF_ERROR(join_group(context));
  TFCKPT_RETURN_IF_ERROR(context.ranks.all([&] { return locate(prefix, context); }));
  TFCKPT_ASSIGN_OR_RETURN(context.has_mirror, context.ranks.any(!context.options.mirror.empty()));
  TFCKPT_RETURN_IF_ERROR(context.ranks.on_chief([&]() -> absl::Status {
    const StoreOptions settings = store_options(context.options, prefix);
    if (context.has_mirror && !settings.has_mirror) {
      return absl::InvalidArgumentError(
          "SaverOptions::mirror is set on another rank, but not on rank 0, which does the copying");
    }
    TFCKPT_ASSIGN_OR_RETURN(context.store, Store::open(context.directory, context.stem, settings));
    if (!settings.has_mirror) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(context.mirror,
                            Mirror::open(*context.store, context.directory, context.stem,
                                         settings.retention, context.options));
    return absl::OkStatus();
  }));
  TFCKPT_RETURN_IF_ERROR(context.ranks.all([&] {
    if (context.ranks.is_chief()) return absl::OkStatus();
    return annotate(context.directory.fs->stat(context.directory.path).status(),
                    "all ranks must share the directory");
  }));
  return context;
}

std::string SaverContext::name_of(int64_t step) const {
  return format_text("%s-%0*d", stem, options.pad_step_number ? 8 : 1, step);
}

}  // namespace tfckpt::internal
