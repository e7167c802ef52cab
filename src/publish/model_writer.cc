#include "publish/model_writer.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/safetensors/sharded_model.h"
#include "checkpoint/single_file.h"
#include "format/safetensors/index.h"
#include "io/chunks.h"
#include "io/files.h"
#include "io/output_file.h"
#include "io/path.h"
#include "locate/model_folder.h"
#include "locate/spelling.h"
#include "publish/safetensors_writer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kExportStem = ".model.safetensors";

std::string model_shard_name(bool spare, size_t index, size_t count) {
  return format_text("model-%s%05zu-of-%05zu.safetensors", spare ? "alt-" : "", index + 1, count);
}

bool is_exported_shard(std::string name) {
  std::replace_if(name.begin(), name.end(), absl::ascii_isdigit, '0');
  return name == "model-00000-of-00000.safetensors" ||
         name == "model-alt-00000-of-00000.safetensors";
}

absl::StatusOr<std::vector<std::vector<LazyTensor>>> cut_into_shards(
    std::vector<LazyTensor> tensors, uint64_t limit) {
  constexpr size_t kMostShards = 99'999;
  std::vector<std::vector<LazyTensor>> shards(1);
  uint64_t size = 0;
  for (LazyTensor& tensor : tensors) {
    if (limit != 0 && size != 0 && tensor.bytes != 0 && size + tensor.bytes > limit) {
      shards.emplace_back();
      size = 0;
    }
    size += tensor.bytes;
    shards.back().push_back(std::move(tensor));
  }
  if (shards.size() <= kMostShards) return shards;
  return absl::InvalidArgumentError(cat("shards of ", limit, " bytes would number ", shards.size(),
                                        "; the limit is ", kMostShards));
}

// Replaces the model in a folder. A loader takes model.safetensors if that is there, and otherwise
// what the index names. So one step changes the model that it sees, and each step is durable before
// the next:
//
//   one file  put it in place; remove any index; remove any shards
//   shards    put them in place; put the index in place; remove any single file and old shards
//
// If the old index names the new shards' names, those go in under spare ones. Once the old shards
// are gone they get the usual names by hard links, and another index. Without links they keep the
// spare names, which loaders take just as well.
class FolderExport {
 public:
  FolderExport(FileSystem& fs, const ModelOutput& to, Progress& progress)
      : fs_(fs), to_(to), progress_(progress) {}
  FolderExport(const FolderExport&) = delete;
  FolderExport& operator=(const FolderExport&) = delete;

  // The folder is one that people upload, so the lock's file does not stay.
  ~FolderExport() {
    if (lock_) remove_quietly(fs_, lock_path_);
  }

  absl::Status run(std::vector<std::vector<LazyTensor>> shards) {
    TFCKPT_RETURN_IF_ERROR(take_folder());
    if (shards.size() > 1) return replace_by_shards(std::move(shards));
    TFCKPT_ASSIGN_OR_RETURN(const auto file, stage(kModelFile, std::move(shards[0])));
    TFCKPT_RETURN_IF_ERROR(file->commit());
    return remove_all_but({std::string(kModelFile)});
  }

 private:
  std::string path_of(std::string_view name) const { return join_path(to_.path, name); }

  absl::Status take_folder() {
    TFCKPT_RETURN_IF_ERROR(check_place_to_write(fs_, path_of("")));
    TFCKPT_RETURN_IF_ERROR(make_directories(fs_, to_.path));
    absl::StatusOr<std::unique_ptr<FileLock>> lock = fs_.lock(lock_path_);
    if (absl::IsAborted(lock.status())) {
      return absl::AbortedError(
          cat("another export to ", to_.path, " is under way; with several ranks, let one export"));
    }
    if (!lock.ok() && !absl::IsUnimplemented(lock.status())) return lock.status();
    if (lock.ok()) lock_ = *std::move(lock);

    TFCKPT_ASSIGN_OR_RETURN(const auto names, list_made_directory(fs_, to_.path));
    for (const std::string& name : names) {
      if (lock_ && temporary_stem(name) == kExportStem) remove_quietly(fs_, path_of(name));
    }
    TFCKPT_ASSIGN_OR_RETURN(const auto earlier, exported_files(fs_, to_.path));
    if (earlier.empty()) return absl::OkStatus();
    if (!to_.replace) return absl::AlreadyExistsError(earlier[0] + " exists");
    // An export that was killed may have left its last step short of the disk.
    return sync_directory(fs_, to_.path);
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> create(std::string_view name) const {
    return OutputFile::create(fs_, path_of(name), /*replace=*/true, kExportStem);
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> stage(std::string_view name,
                                                    std::vector<LazyTensor> tensors) const {
    TFCKPT_ASSIGN_OR_RETURN(auto file, create(name));
    TFCKPT_RETURN_IF_ERROR(
        write_safetensors(std::move(tensors), to_.metadata, to_.transfer, progress_, *file));
    return file;
  }

  // Whether the present index needs a file with the usual name for one of `count` shards.
  absl::StatusOr<bool> usual_names_are_taken(size_t count) const {
    const std::string path = path_of(kModelIndexFile);
    const absl::StatusOr<std::unique_ptr<ReadableFile>> file = fs_.open(path);
    const absl::StatusOr<ModelIndex> index =
        file.ok() ? read_model_index(**file, path) : file.status();
    // A damaged index may be mended by hand, so its shards stay until the new model is whole.
    if (is_damage(index.status())) return file.ok();
    TFCKPT_RETURN_IF_ERROR(index.status());
    const std::string ending = model_shard_name(false, 0, count).substr(sizeof("model-00001") - 1);
    return std::any_of(index->weight_map.begin(), index->weight_map.end(), [&](const auto& pair) {
      return ends_with(pair.second, ending) && !starts_with(base_name(pair.second), "model-alt-");
    });
  }

  absl::Status replace_by_shards(std::vector<std::vector<LazyTensor>> shards) {
    const size_t count = shards.size();
    for (size_t i = 0; i < count; ++i) {
      for (const LazyTensor& tensor : shards[i]) {
        shard_of_.emplace(tensor.name, i);
        total_size_ += tensor.bytes;
      }
    }
    TFCKPT_ASSIGN_OR_RETURN(const bool spare, usual_names_are_taken(count));
    TFCKPT_RETURN_IF_ERROR(put_shards(spare, std::move(shards)));
    TFCKPT_RETURN_IF_ERROR(switch_to_shards(spare, count));
    if (!spare) return absl::OkStatus();

    for (size_t i = 0; i < count; ++i) {
      const absl::Status linked = fs_.link(path_of(model_shard_name(true, i, count)),
                                           path_of(model_shard_name(false, i, count)));
      if (!linked.ok()) return absl::IsUnimplemented(linked) ? absl::OkStatus() : linked;
    }
    TFCKPT_RETURN_IF_ERROR(sync_directory(fs_, to_.path));
    return switch_to_shards(false, count);
  }

  // All are written before the first appears, and a failure leaves none.
  absl::Status put_shards(bool spare, std::vector<std::vector<LazyTensor>> shards) const {
    const size_t count = shards.size();
    std::vector<std::unique_ptr<OutputFile>> files;
    absl::Cleanup undo = [&] {
      ignoring_out_of_memory([&] {
        for (size_t i = 0; i < files.size(); ++i) {
          remove_quietly(fs_, path_of(model_shard_name(spare, i, count)));
        }
      });
    };
    for (size_t i = 0; i < count; ++i) {
      TFCKPT_ASSIGN_OR_RETURN(auto file,
                              stage(model_shard_name(spare, i, count), std::move(shards[i])));
      files.push_back(std::move(file));
    }
    for (const auto& file : files) TFCKPT_RETURN_IF_ERROR(file->commit());
    std::move(undo).Cancel();
    return absl::OkStatus();
  }

  absl::Status switch_to_shards(bool spare, size_t count) const {
    std::map<std::string, std::string> weight_map;
    std::set<std::string> kept = {std::string(kModelIndexFile)};
    for (const auto& [name, shard] : shard_of_) {
      kept.insert(weight_map[name] = model_shard_name(spare, shard, count));
    }
    TFCKPT_ASSIGN_OR_RETURN(const auto index, create(kModelIndexFile));
    TFCKPT_RETURN_IF_ERROR(index->append(bytes_of(encode_model_index(weight_map, total_size_))));
    TFCKPT_RETURN_IF_ERROR(index->commit());
    return remove_all_but(kept);
  }

  absl::Status remove_all_but(const std::set<std::string>& kept) const {
    TFCKPT_ASSIGN_OR_RETURN(const auto paths, exported_files(fs_, to_.path));
    for (const std::string& path : paths) {
      const std::string name = base_name(path);
      if (kept.count(name) != 0) continue;
      TFCKPT_RETURN_IF_ERROR(remove_if_present(fs_, path));
      if (!is_exported_shard(name)) TFCKPT_RETURN_IF_ERROR(sync_directory(fs_, to_.path));
    }
    return absl::OkStatus();
  }

  FileSystem& fs_;
  const ModelOutput& to_;
  Progress& progress_;
  const std::string lock_path_ = path_of(cat(kExportStem, ".lock"));
  std::unique_ptr<FileLock> lock_;
  std::map<std::string, size_t> shard_of_;
  uint64_t total_size_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> exported_files(FileSystem& fs, const std::string& folder) {
  absl::StatusOr<std::vector<std::string>> names = fs.list(folder);
  std::vector<std::string> paths;
  if (absl::IsNotFound(names.status())) return paths;
  TFCKPT_RETURN_IF_ERROR(names.status());
  std::sort(names->begin(), names->end());
  for (const std::string_view name : {kModelFile, kModelIndexFile}) {
    TFCKPT_RETURN_IF_ERROR(check_spelling(fs, folder, *names, NameOf::kFile, name));
    if (std::binary_search(names->begin(), names->end(), name)) {
      paths.push_back(join_path(folder, name));
    }
  }
  for (const std::string& name : *names) {
    if (is_exported_shard(name)) paths.push_back(join_path(folder, name));
  }
  return paths;
}

absl::Status write_model(FileSystem& fs, std::vector<LazyTensor> tensors, ModelOutput to) {
  const bool is_file = format_of(to.path) == Format::kSafetensors;
  TFCKPT_RETURN_IF_ERROR(check_outside_hub_cache(fs, is_file ? directory_name(to.path) : to.path));
  to.metadata.emplace("format", "pt");
  uint64_t total = 0;
  for (const LazyTensor& tensor : tensors) total += tensor.bytes;
  Progress progress(to.transfer, total);
  if (is_file) {
    TFCKPT_ASSIGN_OR_RETURN(const auto file, OutputFile::create(fs, to.path, to.replace));
    TFCKPT_RETURN_IF_ERROR(
        write_safetensors(std::move(tensors), to.metadata, to.transfer, progress, *file));
    TFCKPT_RETURN_IF_ERROR(file->commit());
  } else {
    TFCKPT_ASSIGN_OR_RETURN(auto shards, cut_into_shards(std::move(tensors), to.max_shard_bytes));
    TFCKPT_RETURN_IF_ERROR(FolderExport(fs, to, progress).run(std::move(shards)));
  }
  progress.finish();
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
