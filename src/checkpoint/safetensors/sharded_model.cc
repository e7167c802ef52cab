#include "checkpoint/safetensors/sharded_model.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/text_file.h"
#include "checkpoint/safetensors/safetensors_checkpoint.h"
#include "checkpoint/single_file.h"
#include "io/chunks.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class ShardedModel final : public Checkpoint {
 public:
  ShardedModel(std::string index_path, uint64_t index_size)
      : index_{std::move(index_path), index_size} {}

  absl::Status open_shards(FileSystem& fs, const ModelIndex& index) {
    std::set<std::string> files;
    for (const auto& [name, file] : index.weight_map) files.insert(file);
    metadata_ = index.metadata;
    std::vector<std::string> missing;
    for (const std::string& file : files) {
      const auto shard = open_safetensors(fs, join_path(directory_name(prefix()), file));
      if (absl::IsNotFound(shard.status())) {
        missing.push_back(file);
      } else {
        TFCKPT_RETURN_IF_ERROR(shard.status());
        add_shard(*shard, file, index);
      }
    }
    if (!missing.empty()) {
      return absl::NotFoundError(cat("the model ", prefix(), " lacks ", missing.size(), " of its ",
                                     files.size(), " shards; copy or download ",
                                     quote_list(missing), " into its folder"));
    }
    return check_places(index);
  }

  const std::string& prefix() const override { return index_.path; }
  int format_version() const override { return 0; }
  std::string format_name() const override { return "safetensors"; }
  std::map<std::string, std::string> metadata() const override { return metadata_; }

  size_t tensor_count() const override { return places_.size(); }
  std::string_view name(size_t i) const override { return places_[i].name; }
  DType dtype(size_t i) const override { return shard_of(i).dtype(places_[i].tensor); }
  Shape shape(size_t i) const override { return shard_of(i).shape(places_[i].tensor); }
  StoredTensor describe(size_t i) const override { return shard_of(i).describe(places_[i].tensor); }
  absl::Status readable(size_t i) const override { return shard_of(i).readable(places_[i].tensor); }

  std::vector<StoredFile> files() const override {
    std::vector<StoredFile> all = {index_};
    for (const auto& shard : shards_) all.push_back(shard->files().front());
    return all;
  }

  absl::Status check_backed(size_t i, const std::optional<Box>& box) const override {
    return shard_of(i).check_backed(places_[i].tensor, box);
  }

  // One shard after another, since each is large enough to keep all threads busy.
  absl::Status read(absl::Span<const ReadTarget> targets,
                    const TransferOptions& options) const override {
    std::vector<std::vector<ReadTarget>> by_shard(shards_.size());
    uint64_t total = 0;
    for (const ReadTarget& target : targets) {
      TFCKPT_RETURN_IF_ERROR(check_backed(target.tensor, std::nullopt));
      by_shard[places_[target.tensor].shard].push_back(
          {places_[target.tensor].tensor, target.view});
      total += describe(target.tensor).bytes;
    }
    Progress progress(options, total);
    for (size_t shard = 0; shard < shards_.size(); ++shard) {
      TransferOptions part{options.max_threads, options.direct_io, nullptr};
      if (options.progress) {
        part.progress = [&progress, before = uint64_t{0}](uint64_t done, uint64_t) mutable {
          progress.advance(done - std::exchange(before, done));
        };
      }
      TFCKPT_RETURN_IF_ERROR(shards_[shard]->read(by_shard[shard], part));
    }
    progress.finish();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<TensorStream>> stream(
      size_t i, const TransferOptions& options) const override {
    return shard_of(i).stream(places_[i].tensor, options);
  }

  absl::StatusOr<Tensor> map(size_t i, const TransferOptions& options) const override {
    return shard_of(i).map(places_[i].tensor, options);
  }

 private:
  struct Place {
    std::string_view name;
    size_t shard = 0;
    // The tensor's number in that shard.
    size_t tensor = 0;
  };

  const Checkpoint& shard_of(size_t i) const { return *shards_[places_[i].shard]; }

  // As in transformers, a tensor counts even if the index does not list it.
  void add_shard(const std::shared_ptr<const Checkpoint>& shard, const std::string& file,
                 const ModelIndex& index) {
    for (size_t tensor = 0; tensor < shard->tensor_count(); ++tensor) {
      const auto listed = index.weight_map.find(std::string(shard->name(tensor)));
      if (listed != index.weight_map.end() && listed->second != file) continue;
      places_.push_back({shard->name(tensor), shards_.size(), tensor});
    }
    metadata_.merge(shard->metadata());
    shards_.push_back(shard);
  }

  absl::Status check_places(const ModelIndex& index) {
    std::sort(places_.begin(), places_.end(),
              [](const Place& a, const Place& b) { return a.name < b.name; });
    for (size_t i = 1; i < places_.size(); ++i) {
      if (name(i) != name(i - 1)) continue;
      return file_is_damaged(prefix(), cat("it does not say whether ", quote(name(i)), " is in ",
                                           shard_of(i - 1).prefix(), " or ", shard_of(i).prefix()));
    }
    for (const auto& [tensor, file] : index.weight_map) {
      if (find_exact(tensor)) continue;
      return absl::DataLossError(cat(prefix(), " puts ", quote(tensor), " in ", quote(file),
                                     ", which has no such tensor; they may be of two models"));
    }
    return absl::OkStatus();
  }

  const StoredFile index_;
  std::map<std::string, std::string> metadata_;
  std::vector<std::shared_ptr<const Checkpoint>> shards_;
  // In the order of their names.
  std::vector<Place> places_;
};

}  // namespace

absl::StatusOr<ModelIndex> read_model_index(const ReadableFile& file, const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string bytes, read_file(file, path, kMaxModelIndexBytes));
  const absl::StatusOr<std::string> text = decode_text_file(bytes);
  absl::StatusOr<ModelIndex> index = text.ok() ? parse_model_index(*text) : text.status();
  if (index.ok()) return index;
  const std::string_view cause = to_std(index.status().message());
  const bool is_json = text.ok() && starts_with(*text, "{");
  return is_json ? file_is_damaged(path, cause) : file_is_not(file, path, "a model's index", cause);
}

// An export may replace the shards meanwhile, but only after it has replaced the index. Some mounts
// make every file look changed, so the last attempt stands.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_sharded_model(
    FileSystem& fs, const std::string& index_path) {
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    TFCKPT_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, fs.open(index_path));
    TFCKPT_ASSIGN_OR_RETURN(const ModelIndex index, read_model_index(*file, index_path));
    auto model = std::make_shared<ShardedModel>(index_path, file->info().size);
    const absl::Status opened = model->open_shards(fs, index);
    TFCKPT_ASSIGN_OR_RETURN(const FileInfo now, fs.stat(index_path));
    if (!is_unchanged(now, file->info()) && attempt < kAttempts) continue;
    TFCKPT_RETURN_IF_ERROR(opened);
    return model;
  }
}

}  // namespace tfckpt::internal
