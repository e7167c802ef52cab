#include "cli/rewrite/replacement.h"

#include "checkpoint/file_names.h"
#include "cli/text.h"
#include "format/safetensors/index.h"
#include "io/files.h"
#include "io/path.h"
#include "publish/model_writer.h"
#include "publish/removal.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

absl::Status check_not_pinned(const Destination& to, const internal::Mention& mention) {
  const std::string& prefix = to.path;
  if (to.force && !mention.ledger_status.ok()) {
    return absl::FailedPreconditionError(internal::cat(
        mention.ledger_status.message(), "; ", prefix,
        " may be pinned there. Delete that file, and lose the run's pins and metrics, or write "
        "under another name"));
  }
  if (!mention.pinned) return absl::OkStatus();
  const std::string& state = mention.place.latest_filename;
  return absl::FailedPreconditionError(internal::cat(
      prefix, " is pinned; `tfckpt unpin` it first",
      state == kDefaultLatestFilename ? "" : ", with --latest-filename " + quote(state)));
}

}  // namespace

Replacement::Replacement(const Destination& to)
    : to_(to),
      fs_(internal::file_system_for(to.path)),
      main_file_(to.format() == Format::kCheckpoint ? internal::index_path(to.path) : to.path) {}

absl::StatusOr<Replacement> Replacement::prepare(const Destination& to) {
  Replacement self(to);
  if (to.format() == Format::kCheckpoint) {
    if (to.force) {
      TFCKPT_ASSIGN_OR_RETURN(self.locks_, internal::keep_savers_off(self.fs_, to.path));
    }
    TFCKPT_ASSIGN_OR_RETURN(self.mentions_, internal::find_mentions(self.fs_, to.path));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, self.files());
  if (files.empty()) return self;
  for (const internal::Mention& mention : self.mentions_) {
    TFCKPT_RETURN_IF_ERROR(check_not_pinned(to, mention));
  }
  if (!to.force) {
    return absl::AlreadyExistsError((files[0] == self.main_file_ ? to.path : files[0]) +
                                    " exists; --force replaces it");
  }
  TFCKPT_RETURN_IF_ERROR(self.look_at(files));
  return self;
}

absl::StatusOr<std::vector<std::string>> Replacement::files() const {
  if (to_.is_folder()) return internal::exported_files(*fs_, to_.path);
  std::vector<std::string> files;
  const absl::Status found = fs_->stat(main_file_).status();
  if (!found.ok() && !absl::IsNotFound(found)) return found;
  if (found.ok() || os::is_symbolic_link(main_file_)) files.push_back(main_file_);
  if (to_.format() != Format::kCheckpoint) return files;

  // Data counts even without its index, which may still be on its way.
  const auto shards = internal::shards_on_disk(*fs_, to_.path);
  if (absl::IsNotFound(shards.status())) return files;
  TFCKPT_RETURN_IF_ERROR(shards.status());
  for (const internal::ShardName& shard : *shards) files.push_back(shard.path);
  return files;
}

absl::Status Replacement::look_at(const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    const std::optional<os::FileAccess> access = os::file_access(file);
    if (access && !access->is_regular) {
      return absl::FailedPreconditionError(file + " is not a regular file, so it is not replaced");
    }
    if (os::is_symbolic_link(file)) {
      warning_of_links_ = file + " was a symbolic link; what it led to keeps the old content";
    } else if (access && access->has_hard_links && file == main_file_) {
      // Data files do not count, because a run's checkpoints share those of frozen variables.
      warning_of_links_ = file + " had hard links; its other names keep the old content";
    }
    if (access && !access_) access_ = access;
    if (access) access_->permissions &= access->permissions;
  }
  return absl::OkStatus();
}

bool Replacement::replaces(const std::string& file) const {
  const absl::StatusOr<bool> same_place = internal::is_same_directory(
      *fs_, internal::directory_name(file), internal::directory_name(main_file_));
  const std::string name = internal::base_name(file);
  return same_place.value_or(false) &&
         (to_.is_folder() ? name == internal::kModelFile || name == internal::kModelIndexFile
                          : name == internal::base_name(main_file_));
}

uint32_t Replacement::allowed_permissions(const Origin& origin) const {
  constexpr uint32_t kOwnerOnly = 0700;
  if (access_) return kOwnerOnly;
  uint32_t allowed = 0777;
  for (const std::string& file : origin.files) {
    const std::optional<os::FileAccess> access = os::file_access(file);
    if (!access) continue;
    // Whoever may read the source gets what the umask gives.
    if ((access->permissions & 0040) == 0) allowed &= ~0070U;
    if ((access->permissions & 0004) == 0) allowed &= ~0007U;
  }
  return allowed;
}

absl::Status Replacement::update_runs() const {
  for (const internal::Mention& mention : mentions_) {
    if (mention.metrics.empty() && !mention.to_delete) continue;
    TFCKPT_RETURN_IF_ERROR(internal::forget_content(mention.place, internal::base_name(to_.path)));
    if (mention.metrics.empty()) continue;
    internal::warn("dropping the metrics that were recorded for the old ", to_.path, ": ",
                   quote_list(mention.metrics));
  }
  return absl::OkStatus();
}

void Replacement::finish() const {
  if (!warning_of_links_.empty()) internal::warn(warning_of_links_);
  if (!access_) return;
  const absl::StatusOr<std::vector<std::string>> written = files();
  absl::Status status = written.status();
  for (const std::string& file : written.value_or(std::vector<std::string>())) {
    if (!os::is_symbolic_link(file)) status.Update(os::set_file_access(file, *access_));
  }
  if (status.ok()) return;
  internal::warn(to_.path,
                 " does not have the permissions of what it replaced: ", status.message());
}

}  // namespace tfckpt::cli
