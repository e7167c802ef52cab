// A SavedModel is built and synced in a directory with a temporary name, whose rename is
// the commit. A server that watches the parent for numbered versions never sees a part.
//
// A bucket cannot rename a folder. There the files get their final names at once, and the commit is
// saved_model.pb, which comes last. Until then an empty object with a temporary name marks the
// folder as an unfinished export, which the next one may clear.

#include "tfckpt/saved_model.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/erase.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/file_names.h"
#include "checkpoint/v2/part.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "publish/graphs.h"
#include "publish/staged_bundle.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

constexpr std::string_view kSavedGraphName = "saved_model.pb";

// Clears what killed exports to `directory` have left. Each is renamed first, so that one
// which is still at work fails rather than commit a part.
void remove_abandoned_exports(FileSystem& fs, const std::string& directory) {
  const std::string parent = directory_name(directory);
  for (const std::string& name : fs.list(or_current(parent)).value_or(std::vector<std::string>())) {
    if (temporary_stem(name) != base_name(directory)) continue;
    const std::string claimed = temporary_path(directory);
    if (fs.rename(join_path(parent, name), claimed).ok()) remove_tree(fs, claimed).IgnoreError();
  }
}

// Whether there is an empty directory in the way.
absl::StatusOr<bool> check_export_target(FileSystem& fs, const std::string& directory) {
  const absl::StatusOr<FileInfo> info = fs.stat(directory);
  if (absl::IsNotFound(info.status())) return false;
  TFCKPT_RETURN_IF_ERROR(info.status());
  if (info->is_directory) {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, fs.list(directory));
    if (names.empty()) return true;
  }
  return absl::AlreadyExistsError("it exists and is not an empty directory; choose a new one");
}

absl::Status write_saved_variables(FileSystem& fs, const std::string& directory,
                                   const std::vector<TensorView>& views,
                                   const TransferOptions& transfer) {
  PartOptions options;
  options.prefix = join_path(directory, "variables/variables");
  options.transfer = transfer;
  if (is_bucket(fs)) options.data_files = {shard_path(options.prefix, 0, 1)};
  TFCKPT_RETURN_IF_ERROR(fs.make_directory(directory_name(options.prefix)));
  TFCKPT_ASSIGN_OR_RETURN(Part part, write_part(fs, refs_to(views), options));
  TFCKPT_ASSIGN_OR_RETURN(StagedBundle bundle,
                          StagedBundle::stage(fs, options.prefix, std::move(part), 1));
  return bundle.publish();
}

absl::Status export_to_bucket(FileSystem& fs, const std::string& directory,
                              const std::vector<TensorView>& views, std::string_view graph,
                              const TransferOptions& transfer) {
  constexpr std::string_view kMarkStem = ".export";
  const std::string variables = join_path(directory, "variables");
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> marks, list_made_directory(fs, directory));
  erase_equal(marks, std::string("variables"));
  const bool unfinished =
      !marks.empty() && std::all_of(marks.begin(), marks.end(), [&](const std::string& name) {
        return temporary_stem(name) == kMarkStem;
      });
  if (!unfinished) TFCKPT_RETURN_IF_ERROR(check_export_target(fs, directory).status());

  const std::string mark = temporary_path(join_path(directory, kMarkStem));
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, mark, ""));
  for (const std::string& name : marks) {
    TFCKPT_RETURN_IF_ERROR(remove_if_present(fs, join_path(directory, name)));
  }
  if (unfinished) TFCKPT_RETURN_IF_ERROR(remove_tree(fs, variables));
  TFCKPT_RETURN_IF_ERROR(write_saved_variables(fs, directory, views, transfer));
  TFCKPT_ASSIGN_OR_RETURN(const bool still_ours, exists(fs, mark));
  if (!still_ours) return absl::AbortedError("another export to it has begun meanwhile");
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, join_path(directory, kSavedGraphName), graph));
  remove_quietly(fs, mark);
  return absl::OkStatus();
}

absl::Status export_variables(FileSystem& fs, const Variables& variables,
                              const std::string& directory, const SavedModelOptions& options) {
  const std::string name = base_name(directory);
  if ((name.empty() && !is_bucket(fs)) || name == "." || name == "..") {
    return absl::InvalidArgumentError("the path must end in the name of a new directory");
  }
  for (const std::string& tag : options.tags) {
    if (is_utf8(tag)) continue;
    return absl::InvalidArgumentError(cat("the tag ", quote(tag), " is not UTF-8"));
  }
  TFCKPT_ASSIGN_OR_RETURN(std::vector<TensorView> views, variables.views());
  TFCKPT_ASSIGN_OR_RETURN(const std::string graph, make_saved_model(views, options.tags));
  if (is_bucket(fs)) return export_to_bucket(fs, directory, views, graph, options.transfer);

  TFCKPT_RETURN_IF_ERROR(check_place_to_write(fs, join_path(directory, "")));
  const std::string parent = directory_name(directory);
  TFCKPT_ASSIGN_OR_RETURN(const bool replaces_empty, check_export_target(fs, directory));
  TFCKPT_RETURN_IF_ERROR(make_directories(fs, parent));
  remove_abandoned_exports(fs, directory);
  const std::string staging = temporary_path(directory);
  TFCKPT_RETURN_IF_ERROR(fs.make_directory(staging));
  absl::Cleanup discard = [&] {
    ignoring_out_of_memory([&] { remove_tree(fs, staging).IgnoreError(); });
  };
  TFCKPT_RETURN_IF_ERROR(write_saved_variables(fs, staging, views, options.transfer));
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, join_path(staging, kSavedGraphName), graph));
  TFCKPT_RETURN_IF_ERROR(sync_directory(fs, staging));
  // A FileSystem need not be able to rename over a directory.
  if (replaces_empty) TFCKPT_RETURN_IF_ERROR(fs.remove(directory));
  TFCKPT_RETURN_IF_ERROR(fs.rename(staging, directory));
  std::move(discard).Cancel();
  TFCKPT_RETURN_IF_ERROR(sync_directory(fs, parent));
  return sync_ancestors(fs, parent);
}

}  // namespace
}  // namespace internal

absl::Status export_saved_model(const Variables& variables, PathView directory,
                                const SavedModelOptions& options) try {
  const std::string path = internal::without_final_slashes(directory);
  return internal::annotate(
      internal::export_variables(*internal::file_system_for(path, options.file_system), variables,
                                 path, options),
      internal::cat("cannot export the SavedModel ", directory));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
