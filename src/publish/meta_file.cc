// Gives an existing checkpoint a `.meta`.

#include <memory>
#include <string>
#include <vector>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/open_path.h"
#include "publish/graphs.h"
#include "tfckpt/saved_model.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

absl::Status write_meta_graph(PathView path, const ReaderOptions& options) try {
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(path, options.file_system);
  TFCKPT_ASSIGN_OR_RETURN(const auto checkpoint,
                          internal::open_path(*fs, path, options.latest_filename));
  if (checkpoint->format_version() == 0) {
    return absl::FailedPreconditionError(
        internal::cat(path, " is not one of TensorFlow's checkpoints, so it can have no .meta"));
  }
  const std::string target = internal::meta_path(checkpoint->prefix());
  const absl::Status existing = fs->stat(target).status();
  if (existing.ok()) {
    return absl::AlreadyExistsError(
        internal::cat(target, " exists; remove it to have it replaced"));
  }
  if (!absl::IsNotFound(existing)) return existing;

  std::vector<TensorView> views(checkpoint->tensor_count());
  for (size_t i = 0; i < views.size(); ++i) {
    views[i].name = checkpoint->name(i);
    views[i].dtype = checkpoint->dtype(i);
    views[i].shape = checkpoint->shape(i);
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string graph, internal::make_meta_graph(views));
  TFCKPT_RETURN_IF_ERROR(
      internal::replace_file(*fs, target, internal::temporary_path(target), graph));
  return internal::sync_directory(*fs, internal::directory_name(target));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
