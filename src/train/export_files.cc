#include "train/export_files.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/erase.h"
#include "base/format_text.h"
#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "format/graph/object_keys.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "tensor/patterns.h"
#include "tensor/views.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/names.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/saved_model.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

std::optional<int64_t> exported_step(std::string_view name) {
  int64_t step = 0;
  if (absl::SimpleAtoi(to_absl(name), &step) && step >= 0 && name == export_name(step)) return step;
  return std::nullopt;
}

// The export that a temporary folder belongs to, or "" for any other name. Release 0.1 named
// such a folder "<export>-tmp".
std::string_view export_of_temporary(std::string_view name) {
  const std::string_view stem =
      ends_with(name, "-tmp") ? name.substr(0, name.rfind('-')) : temporary_stem(name);
  return exported_step(stem) ? stem : std::string_view();
}

// Removes a temporary folder of the export `target`. If that holds an earlier export which
// nothing has replaced, the export goes back first.
absl::Status clear_temporary_export(FileSystem& fs, const std::string& temporary,
                                    const std::string& target) {
  const absl::Status found = fs.stat(target).status();
  if (!found.ok() && !absl::IsNotFound(found)) return found;
  if (!found.ok()) {
    const absl::Status back = fs.rename(join_path(temporary, "old"), target);
    if (!back.ok() && !absl::IsNotFound(back)) return back;
  }
  return remove_tree(fs, temporary);
}

// What makes it an export goes first, and each index before its data.
absl::Status remove_export_from_bucket(FileSystem& fs, const std::string& target) {
  for (const char* name :
       {"saved_model.pb", "checkpoint", "variables/variables.index", "export.index"}) {
    TFCKPT_RETURN_IF_ERROR(remove_if_present(fs, join_path(target, name)));
  }
  return remove_tree(fs, target);
}

std::vector<StoredTensor> exported_tensors(const CheckpointReader& reader,
                                           const ExportOptions& options) {
  std::vector<StoredTensor> tensors = reader.tensors();
  const auto left_out = [&](const StoredTensor& tensor) {
    const std::string_view name = without_variable_suffix(tensor.name);
    const bool counts_saves = name == kSaveCounter && name != tensor.name;
    return name == kObjectGraphKey || counts_saves || in_bookkeeping_scope(name) ||
           matches_any(options.exclude, name);
  };
  erase_where(tensors, left_out);
  return tensors;
}

// Offers tensors of a checkpoint as variables. It reads them when it is listed.
class ExportedSource final : public Source {
 public:
  ExportedSource(CheckpointReader reader, std::vector<StoredTensor> tensors)
      : reader_(std::move(reader)), tensors_(std::move(tensors)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    for (const StoredTensor& stored : tensors_) {
      TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, reader_.get_tensor(stored.name));
      views.push_back(view_of(stored.name, tensor));
    }
    return absl::OkStatus();
  }

 private:
  CheckpointReader reader_;
  std::vector<StoredTensor> tensors_;
};

absl::Status write_exported_checkpoint(const CheckpointReader& reader, const std::string& directory,
                                       const ExportOptions& options) {
  const std::string prefix = join_path(directory, "export");
  WriterOptions writing;
  writing.file_system = options.file_system;
  TFCKPT_ASSIGN_OR_RETURN(writing.metadata, reader.metadata());
  const std::vector<StoredTensor> tensors = exported_tensors(reader, options);
  for (const StoredTensor& stored : tensors) writing.expected_bytes += stored.bytes;
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open(prefix, writing));
  for (const StoredTensor& stored : tensors) {
    const std::string_view name = without_variable_suffix(stored.name);
    if (holds_strings(stored.dtype)) {
      TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, reader.get_tensor(stored.name));
      TFCKPT_RETURN_IF_ERROR(writer.add(name, tensor));
    } else {
      TFCKPT_ASSIGN_OR_RETURN(const auto stream, reader.open_stream(stored.name));
      TFCKPT_RETURN_IF_ERROR(
          writer.add_streamed(name, stored.dtype, stored.shape,
                              [&](absl::Span<uint8_t> out) { return stream->read(out); }));
    }
  }
  TFCKPT_RETURN_IF_ERROR(writer.finish());

  ReaderOptions reading;
  reading.file_system = options.file_system;
  TFCKPT_RETURN_IF_ERROR(write_meta_graph(prefix, reading));
  CheckpointState state;
  state.model_checkpoint_path = prefix;
  return update_checkpoint_state(directory, state,
                                 {std::string(kDefaultLatestFilename), options.file_system});
}

absl::Status write_export_files(const std::string& prefix, const std::string& directory,
                                const ExportOptions& options) {
  ReaderOptions reading;
  reading.file_system = options.file_system;
  TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::open(prefix, reading));
  if (!options.saved_model) return write_exported_checkpoint(reader, directory, options);
  Variables variables;
  variables.add(std::make_shared<ExportedSource>(reader, exported_tensors(reader, options)));
  SavedModelOptions saving;
  saving.file_system = options.file_system;
  return export_saved_model(variables, directory, saving);
}

}  // namespace

std::string export_name(int64_t step) { return format_text("%08d", step); }

absl::StatusOr<bool> has_export(FileSystem& fs, const std::string& target) {
  if (!is_bucket(fs)) return exists(fs, target);
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, list_made_directory(fs, target));
  return std::any_of(names.begin(), names.end(), [](const std::string& name) {
    return name == "saved_model.pb" || name == kDefaultLatestFilename;
  });
}

absl::Status write_export(const std::string& prefix, const std::string& target,
                          const ExportOptions& options) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(target, options.file_system);
  FileSystem& fs = *file_system;
  if (is_bucket(fs)) {
    TFCKPT_RETURN_IF_ERROR(remove_export_from_bucket(fs, target));
    return write_export_files(prefix, target, options);
  }
  const std::string directory = directory_name(target);
  TFCKPT_RETURN_IF_ERROR(check_place_to_write(fs, target));
  TFCKPT_RETURN_IF_ERROR(make_directories(fs, directory));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, fs.list(directory));
  for (const std::string& name : names) {
    if (export_of_temporary(name) != base_name(target)) continue;
    TFCKPT_RETURN_IF_ERROR(clear_temporary_export(fs, join_path(directory, name), target));
  }

  const std::string temporary = temporary_path(target);
  const std::string made = join_path(temporary, "new");
  absl::Status status = write_export_files(prefix, made, options);
  if (status.ok() && fs.stat(target).ok()) status = fs.rename(target, join_path(temporary, "old"));
  if (status.ok()) status = fs.rename(made, target);
  // The old export is deleted only once the new one is durable.
  if (status.ok()) TFCKPT_RETURN_IF_ERROR(sync_directory(fs, directory));
  status.Update(clear_temporary_export(fs, temporary, target));
  return status;
}

absl::Status prune_exports(FileSystem& fs, const std::string& directory, int64_t newest, int keep) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, fs.list(directory));
  std::vector<int64_t> others;
  for (const std::string& name : names) {
    if (const std::string_view owner = export_of_temporary(name); !owner.empty()) {
      TFCKPT_RETURN_IF_ERROR(
          clear_temporary_export(fs, join_path(directory, name), join_path(directory, owner)));
    } else if (const std::optional<int64_t> step = exported_step(name); step && step != newest) {
      const std::string path = join_path(directory, name);
      TFCKPT_ASSIGN_OR_RETURN(const bool finished, is_bucket(fs) ? has_export(fs, path) : true);
      if (finished) others.push_back(*step);
      if (!finished && keep != 0) TFCKPT_RETURN_IF_ERROR(remove_export_from_bucket(fs, path));
    }
  }
  if (keep == 0) return absl::OkStatus();
  std::sort(others.begin(), others.end(), std::greater<>());
  absl::Status failure;
  for (size_t i = static_cast<size_t>(keep) - 1; i < others.size(); ++i) {
    const std::string path = join_path(directory, export_name(others[i]));
    if (is_bucket(fs)) {
      TFCKPT_RETURN_IF_ERROR(remove_export_from_bucket(fs, path));
      continue;
    }
    // The export loses its name, durably, before its files go, so nobody finds a part of it.
    const std::string temporary = temporary_path(path);
    // Windows renames no folder in which a file is open. That must not keep the older ones too.
    const absl::Status renamed = fs.rename(path, temporary);
    failure.Update(renamed);
    if (!renamed.ok()) continue;
    TFCKPT_RETURN_IF_ERROR(sync_directory(fs, directory));
    TFCKPT_RETURN_IF_ERROR(remove_tree(fs, temporary));
  }
  return failure;
}

}  // namespace tfckpt::internal
