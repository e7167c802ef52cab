#include "train/export_files.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/names.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/saved_model.h"
#include "tfckpt/status_macros.h"
#include "train/paths.h"
#include "train/values.h"

namespace tfckpt::internal {
namespace {

constexpr char kUnfinishedExport[] = "-tmp";

std::optional<int64_t> exported_step(absl::string_view name) {
  int64_t step = 0;
  if (absl::SimpleAtoi(name, &step) && step >= 0 && name == export_name(step)) return step;
  return std::nullopt;
}

// Trying the name itself first keeps this from following a symbolic link.
absl::Status remove_export_tree(FileSystem& fs, const std::string& path) {
  const absl::Status status = fs.remove(path);
  if (status.ok() || absl::IsNotFound(status)) return absl::OkStatus();
  if (!absl::IsAlreadyExists(status) && !absl::IsFailedPrecondition(status)) return status;
  const auto names = fs.list(path);
  if (!names.ok()) return status;
  for (const std::string& name : *names) {
    TFCKPT_RETURN_IF_ERROR(remove_export_tree(fs, path_in(path, name)));
  }
  return fs.remove(path);
}

// Removes what an export to `target` has left. If it had moved the earlier export aside and put
// none in its place, that goes back first.
absl::Status clear_unfinished_export(FileSystem& fs, const std::string& target) {
  const std::string unfinished = target + kUnfinishedExport;
  const absl::Status found = fs.stat(target).status();
  if (!found.ok() && !absl::IsNotFound(found)) return found;
  if (!found.ok()) {
    const absl::Status back = fs.rename(path_in(unfinished, "old"), target);
    if (!back.ok() && !absl::IsNotFound(back)) return back;
  }
  return remove_export_tree(fs, unfinished);
}

absl::Status sync_export_parent(FileSystem& fs, const std::string& path) {
  const absl::Status status = fs.sync_directory(path.substr(0, path.rfind('/') + 1));
  return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
}

std::vector<StoredTensor> exported_tensors(const CheckpointReader& reader,
                                           const ExportOptions& options) {
  std::vector<StoredTensor> tensors = reader.tensors();
  const auto left_out = [&](const StoredTensor& tensor) {
    const std::string name = bound_name(tensor.name);
    const bool counts_saves = name == "save_counter" && name != tensor.name;
    return name == kObjectGraphKey || counts_saves || is_bookkeeping_variable(name) ||
           std::any_of(options.exclude.begin(), options.exclude.end(),
                       [&](const std::string& pattern) { return name_matches(pattern, name); });
  };
  tensors.erase(std::remove_if(tensors.begin(), tensors.end(), left_out), tensors.end());
  return tensors;
}

// Reads its tensors when it is listed.
class ExportedSource final : public Source {
 public:
  ExportedSource(CheckpointReader reader, std::vector<StoredTensor> tensors)
      : reader_(std::move(reader)), tensors_(std::move(tensors)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    for (const StoredTensor& stored : tensors_) {
      TFCKPT_ASSIGN_OR_RETURN(Tensor read, reader_.get_tensor(stored.name));
      const auto tensor = std::make_shared<const Tensor>(std::move(read));
      const void* data = tensor->bytes().data();
      if (holds_strings(stored.dtype)) data = tensor->values<std::string>()->data();
      TensorView& view = views.emplace_back();
      view.name = stored.name;
      view.dtype = stored.dtype;
      view.shape = stored.shape;
      view.data = const_cast<void*>(data);
      view.read_only = true;
      view.keep_alive = tensor;
    }
    return absl::OkStatus();
  }

 private:
  CheckpointReader reader_;
  std::vector<StoredTensor> tensors_;
};

absl::Status write_exported_checkpoint(const CheckpointReader& reader, const std::string& directory,
                                       const ExportOptions& options) {
  const std::string prefix = path_in(directory, "export");
  WriterOptions writing;
  writing.file_system = options.file_system;
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open(prefix, writing));
  for (const StoredTensor& stored : exported_tensors(reader, options)) {
    const std::string name = bound_name(stored.name);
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

absl::Status write_unfinished_export(const std::string& prefix, const std::string& directory,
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

std::string export_name(int64_t step) { return absl::StrFormat("%08d", step); }

absl::Status write_export(const std::string& prefix, const std::string& target,
                          const ExportOptions& options) {
  FileSystem& fs = *options.file_system;
  const std::string unfinished = target + kUnfinishedExport;
  TFCKPT_RETURN_IF_ERROR(clear_unfinished_export(fs, target));
  // One level down, so that every leftover, and the export that it replaces, are in there too.
  const std::string made = path_in(unfinished, "new");
  absl::Status status = write_unfinished_export(prefix, made, options);
  if (status.ok() && fs.stat(target).ok()) status = fs.rename(target, path_in(unfinished, "old"));
  if (status.ok()) status = fs.rename(made, target);
  // The old export goes only once the new one is durable.
  if (status.ok()) TFCKPT_RETURN_IF_ERROR(sync_export_parent(fs, target));
  status.Update(clear_unfinished_export(fs, target));
  return status;
}

absl::Status prune_exports(FileSystem& fs, const std::string& directory, int64_t newest, int keep) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, fs.list(directory));
  std::vector<int64_t> others;
  for (const std::string& name : names) {
    absl::string_view stem = name;
    const bool unfinished = absl::ConsumeSuffix(&stem, kUnfinishedExport);
    const std::optional<int64_t> step = exported_step(stem);
    if (step && unfinished) {
      TFCKPT_RETURN_IF_ERROR(clear_unfinished_export(fs, path_in(directory, export_name(*step))));
    }
    if (step && !unfinished && step != newest) others.push_back(*step);
  }
  if (keep == 0) return absl::OkStatus();
  std::sort(others.begin(), others.end(), std::greater<>());
  for (size_t i = static_cast<size_t>(keep) - 1; i < others.size(); ++i) {
    // The export is gone at once, also across a power cut, before its files go.
    const std::string path = path_in(directory, export_name(others[i]));
    TFCKPT_RETURN_IF_ERROR(fs.rename(path, path + kUnfinishedExport));
    TFCKPT_RETURN_IF_ERROR(sync_export_parent(fs, path));
    TFCKPT_RETURN_IF_ERROR(remove_export_tree(fs, path + kUnfinishedExport));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
