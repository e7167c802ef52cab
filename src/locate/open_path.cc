#include "locate/open_path.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/npz/npz_checkpoint.h"
#include "checkpoint/open.h"
#include "checkpoint/safetensors/safetensors_checkpoint.h"
#include "checkpoint/safetensors/sharded_model.h"
#include "checkpoint/single_file.h"
#include "format/safetensors/index.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/model_folder.h"
#include "locate/resolve_prefix.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// The extension decides, unless the path is also a prefix, a directory or a V1 checkpoint, which
// can have any name.
absl::StatusOr<Format> format_at(FileSystem& fs, const std::string& path) {
  const Format format = is_model_index(base_name(path)) ? Format::kSafetensors : format_of(path);
  if (format == Format::kCheckpoint) return format;
  const absl::StatusOr<FileInfo> info = fs.stat(path);
  if (info.ok() && info->is_directory) return Format::kCheckpoint;
  const absl::StatusOr<bool> found = has_checkpoint(fs, path);
  // A name may be too long only once ".index" is added.
  if (!found.ok() && !absl::IsInvalidArgument(found.status())) return found.status();
  return found.value_or(false) ? Format::kCheckpoint : format;
}

absl::StatusOr<std::shared_ptr<const Checkpoint>> open_model(FileSystem& fs,
                                                             const std::string& path) {
  const std::string name = base_name(path);
  if (is_model_index(name)) return printable_status(open_sharded_model(fs, path));
  absl::StatusOr<std::shared_ptr<const Checkpoint>> model = open_safetensors(fs, path);
  if (model.ok() && is_model_shard(name)) {
    warn(path, " is one shard, and so only a part of a model; for the whole, name its folder or ",
         "the .index.json file there");
  }
  return model;
}

// For a path that leads to no checkpoint, as `not_found` explains. A folder with a state file is a
// run that has lost its checkpoints, and weights that it once exported must not pass for them.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_model_folder(
    FileSystem& fs, const std::string& path, std::string_view latest_filename,
    const absl::Status& not_found) {
  const absl::StatusOr<FileInfo> info = fs.stat(path);
  if (is_store_failure(path, info.status())) return info.status();
  if (!info.ok() || !info->is_directory) return not_found;
  const absl::StatusOr<FileInfo> state = fs.stat(join_path(path, latest_filename));
  if (!state.ok() && !absl::IsNotFound(state.status())) return state.status();
  if (state.ok() && !state->is_directory) return not_found;
  TFCKPT_ASSIGN_OR_RETURN(const std::optional<std::string> file, find_model(fs, path));
  if (!file) return not_found;
  return open_model(fs, *file);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Checkpoint>> open_path(FileSystem& fs, std::string_view path,
                                                            std::string_view latest_filename) {
  const std::string file(path);
  TFCKPT_ASSIGN_OR_RETURN(const Format format,
                          retry_if_aborted([&] { return format_at(fs, file); }));
  if (format == Format::kSafetensors) return open_model(fs, file);
  if (format == Format::kNpz) return open_npz(fs, file);

  // A trainer may prune the checkpoint that the path led to. The path then leads to a
  // newer one, or has its own explanation of what is there now.
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<std::string> prefix = printable_status(
        retry_if_aborted([&] { return resolve_prefix(fs, path, latest_filename); }));
    if (attempt > 1 && absl::IsNotFound(prefix.status())) {
      return absl::AbortedError(
          cat(path, " was deleted while it was being opened: ", prefix.status().message()));
    }
    if (absl::IsNotFound(prefix.status())) {
      return printable_status(open_model_folder(fs, file, latest_filename, prefix.status()));
    }
    if (!prefix.ok()) return prefix.status();
    absl::StatusOr<std::shared_ptr<const Checkpoint>> checkpoint =
        printable_status(open_checkpoint(fs, *prefix));
    if (!absl::IsNotFound(checkpoint.status()) && !absl::IsAborted(checkpoint.status())) {
      return checkpoint;
    }
    if (attempt == kAttempts) {
      return absl::AbortedError(
          cat("the checkpoints at ", path,
              " kept being deleted or replaced while they were being opened: ",
              checkpoint.status().message()));
    }
  }
}

}  // namespace internal

absl::StatusOr<CheckpointReader> CheckpointReader::open(PathView path,
                                                        const ReaderOptions& options) try {
  // Open files may depend on their file system, so it lives as long as they do.
  struct Opened {
    std::shared_ptr<FileSystem> file_system;
    std::shared_ptr<const internal::Checkpoint> checkpoint;
  };
  const auto opened = std::make_shared<Opened>();
  opened->file_system = internal::file_system_for(path, options.file_system);
  TFCKPT_ASSIGN_OR_RETURN(opened->checkpoint,
                          internal::open_path(*opened->file_system, path, options.latest_filename));
  return CheckpointReader({opened, opened->checkpoint.get()}, options.transfer);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::vector<std::pair<std::string, Shape>>> list_variables(PathView path) try {
  TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::open(path));
  const internal::Checkpoint& checkpoint = internal::Checkpoint::of(reader);
  std::vector<std::pair<std::string, Shape>> variables;
  variables.reserve(checkpoint.tensor_count());
  for (size_t i = 0; i < checkpoint.tensor_count(); ++i) {
    variables.emplace_back(checkpoint.name(i), checkpoint.shape(i));
  }
  return variables;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> load_variable(PathView path, std::string_view name) try {
  TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::open(path));
  return reader.get_tensor(name);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
