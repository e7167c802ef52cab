#include "locate/model_folder.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "checkpoint/single_file.h"
#include "format/safetensors/index.h"
#include "io/files.h"
#include "io/path.h"
#include "os/native_path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

using FileNames = std::vector<std::string>;

// Sorted, and without the hidden ones, such as the "._" twins that macOS leaves.
absl::StatusOr<FileNames> list_visible(FileSystem& fs, const std::string& folder) {
  TFCKPT_ASSIGN_OR_RETURN(FileNames names, fs.list(folder));
  const auto is_hidden = [](const std::string& name) { return starts_with(name, "."); };
  names.erase(std::remove_if(names.begin(), names.end(), is_hidden), names.end());
  std::sort(names.begin(), names.end());
  return names;
}

bool has_name(const FileNames& sorted, std::string_view name) {
  return std::binary_search(sorted.begin(), sorted.end(), name);
}

// The cache keeps each revision in snapshots/<commit>, and the main branch's commit in refs/main.
absl::StatusOr<std::string> main_snapshot(FileSystem& fs, const std::string& repository) {
  const std::string snapshots = join_path(repository, "snapshots");
  TFCKPT_ASSIGN_OR_RETURN(const FileNames revisions, list_visible(fs, snapshots));
  const absl::StatusOr<std::string> ref = read_file(fs, join_path(repository, "refs/main"), 1024);
  if (!ref.ok() && !absl::IsNotFound(ref.status())) return ref.status();
  if (!ref.ok() && revisions.size() == 1) return join_path(snapshots, revisions[0]);
  const std::string commit(absl::StripAsciiWhitespace(ref.value_or("")));
  if (has_name(revisions, commit)) return join_path(snapshots, commit);
  return absl::NotFoundError(
      cat(repository, " does not have its main revision; ",
          revisions.empty() ? "download the model again"
                            : cat("name one of ", quote_list(revisions), " in ", snapshots)));
}

absl::StatusOr<std::optional<std::string>> choose_model(const std::string& folder,
                                                        FileNames models) {
  // In the order in which transformers, diffusers and peft look for them.
  for (const std::string_view stem : {"model", "diffusion_pytorch_model", "adapter_model"}) {
    for (const std::string& name :
         {cat(stem, ".safetensors"), cat(stem, ".safetensors.index.json")}) {
      const auto found = std::find(models.begin(), models.end(), name);
      if (found == models.end()) continue;
      models.erase(found);
      if (!models.empty()) {
        warn("taking ", quote(name), " from ", folder, ", which also has ", quote_list(models),
             "; name a file to choose");
      }
      return std::optional(join_path(folder, name));
    }
  }
  if (models.size() == 1) return std::optional(join_path(folder, models[0]));
  return absl::FailedPreconditionError(cat(folder, " has several models or variants, ",
                                           quote_list(models), "; name one of them, as in ",
                                           join_path(folder, models[0])));
}

// For a folder without a model that can be read. OK if nothing in it looks like one.
absl::Status explain_no_model(const std::string& folder, const FileNames& names) {
  for (const std::string& name : names) {
    if (!is_model_shard(name)) continue;
    return absl::NotFoundError(cat(folder, " has shards such as ", quote(name),
                                   ", but not their index; copy or download ", kModelIndexFile,
                                   " too"));
  }
  for (const std::string& name : names) {
    for (const char* stem : {"pytorch_model", "adapter_model", "diffusion_pytorch_model"}) {
      if (!starts_with(name, stem) || !ends_with(name, ".bin")) continue;
      return absl::NotFoundError(
          cat(folder, " has its weights only as a PyTorch pickle, ", quote(name),
              "; download the model's .safetensors files, or make them in Python with "
              "from_pretrained() and save_pretrained()"));
    }
  }
  if (has_name(names, "model_index.json")) {
    return absl::NotFoundError(
        cat(folder, " is a pipeline of several models; name the folder of one of them"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<std::string>> find_model(FileSystem& fs, const std::string& folder) {
  std::string place = folder;
  TFCKPT_ASSIGN_OR_RETURN(FileNames names, list_visible(fs, place));
  if (has_name(names, "snapshots") && (has_name(names, "refs") || has_name(names, "blobs"))) {
    TFCKPT_ASSIGN_OR_RETURN(place, main_snapshot(fs, folder));
    TFCKPT_ASSIGN_OR_RETURN(names, list_visible(fs, place));
  }
  FileNames models;
  for (const std::string& name : names) {
    // PyTorch's pickles have an index too, "pytorch_model.bin.index.json".
    if (is_model_index(name) ? name.find(".safetensors.") != std::string::npos
                             : format_of(name) == Format::kSafetensors && !is_model_shard(name)) {
      models.push_back(name);
    }
  }
  if (!models.empty()) return choose_model(place, std::move(models));
  TFCKPT_RETURN_IF_ERROR(explain_no_model(place, names));
  return std::optional<std::string>();
}

absl::Status check_outside_hub_cache(const FileSystem& fs, const std::string& folder) {
  if (&fs != posix_file_system().get()) return absl::OkStatus();
  // A path that cannot be followed cannot be written either, and that gives the better message.
  std::error_code ignored;
  std::filesystem::path place =
      std::filesystem::absolute(os::native_path(or_current(folder)), ignored);
  place = std::filesystem::weakly_canonical(place, ignored);
  for (; place.has_relative_path(); place = place.parent_path()) {
    if (!starts_with(os::path_text(place.filename()), "models--") ||
        !std::filesystem::is_directory(place / "snapshots", ignored)) {
      continue;
    }
    return absl::FailedPreconditionError(
        cat("cannot export to ", or_current(folder), ": it is in the Hub's cache, ",
            os::path_text(place),
            ", where the result would pass for the published model; name another folder"));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
