#include "faults/trainer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <utility>

#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/restorer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

// Bytes that depend on `key`. They are a window on one pool, which is quick in any build.
const uint8_t* bytes_for(const std::string& key) {
  constexpr size_t kWindows = 65521;
  static const std::vector<uint64_t> pool = [] {
    std::vector<uint64_t> words(((4 << 20) + kWindows) / 8 + 1);
    std::generate(words.begin(), words.end(), std::mt19937_64());
    return words;
  }();
  return reinterpret_cast<const uint8_t*>(pool.data()) + std::hash<std::string>()(key) % kWindows;
}

std::string backbone_key(const std::string& version) {
  return "backbone" + version.substr(std::min(version.find('\''), version.size()));
}

size_t smallest_weights(SavePath path) {
  // Up to 64 KiB, an overlapped save would copy them at once.
  if (path == SavePath::kOverlapped) return 66000;
  if (path == SavePath::kIncremental) return Model::kTableBytes;
  return path == SavePath::kSmallBudget ? 20000 : 600;
}

}  // namespace

std::string name_of(SavePath path) {
  static constexpr const char* kNames[] = {"Sync",       "Async",  "SmallBudget",
                                           "Overlapped", "Frozen", "Incremental"};
  return kNames[static_cast<int>(path)];
}

bool exhaustive() { return std::getenv("TFCKPT_EXHAUSTIVE") != nullptr; }

std::string version_name(int64_t step, int attempt) {
  return std::to_string(step) + std::string(static_cast<size_t>(attempt), '\'');
}

Model::Model(size_t weight_bytes) : backbone_(300), weights_(weight_bytes) {
  variables_.add("backbone", backbone_).add("version", version_).add("weights", weights_);
}

std::vector<uint8_t> Model::weights_of(const std::string& version) const {
  std::vector<uint8_t> weights(bytes_for(version), bytes_for(version) + weights_.size());
  if (weights.size() != kTableBytes) return weights;
  const auto step = static_cast<size_t>(std::strtoull(version.c_str(), nullptr, 10));
  for (size_t unit = 0; unit < 3; ++unit) {
    if (unit == step % 3) continue;
    const uint8_t* const earlier = bytes_for(std::to_string(step - (step + 3 - unit) % 3));
    const size_t start = unit * 1024;
    std::memcpy(&weights[start], earlier + start, std::min<size_t>(1024, kTableBytes - start));
  }
  return weights;
}

void Model::set(int64_t step, int attempt) {
  version_ = version_name(step, attempt);
  std::memcpy(backbone_.data(), bytes_for(backbone_key(version_)), backbone_.size());
  std::memcpy(weights_.data(), weights_of(version_).data(), weights_.size());
}

void Model::scribble() {
  version_ = "scribble";
  std::memset(weights_.data(), 0xEE, weights_.size());
}

std::string Model::version() const {
  const bool agrees =
      std::memcmp(backbone_.data(), bytes_for(backbone_key(version_)), backbone_.size()) == 0 &&
      std::memcmp(weights_.data(), weights_of(version_).data(), weights_.size()) == 0;
  return agrees ? version_ : "mixture";
}

absl::StatusOr<std::string> stored_version(const std::shared_ptr<FileSystem>& fs,
                                           const std::string& path) {
  ReaderOptions options;
  options.file_system = fs;
  TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::open(path, options));
  TFCKPT_ASSIGN_OR_RETURN(const StoredTensor weights, reader.describe("weights"));
  Model model(weights.bytes);
  TFCKPT_ASSIGN_OR_RETURN(const RestoreReport report, Restorer(model.variables()).restore(reader));
  const std::string version = model.version();
  return std::strtoll(version.c_str(), nullptr, 10) == report.step ? version : "mixture";
}

Trainer::Trainer(std::shared_ptr<FileSystem> fs, std::string prefix, SavePath path,
                 size_t weight_bytes)
    : prefix_(std::move(prefix)),
      path_(path),
      model_(weight_bytes != 0 ? weight_bytes : smallest_weights(path)) {
  options.file_system = std::move(fs);
  if (path == SavePath::kSmallBudget) options.snapshot_budget_bytes = 8192;
  if (path == SavePath::kFrozen) model_.variables().mark_frozen("backbone");
  if (path == SavePath::kIncremental) model_.variables().mark_incremental("weights");
}

absl::Status Trainer::open() {
  stop();
  TFCKPT_ASSIGN_OR_RETURN(saver_, Saver::open(model_.variables(), prefix_, options));
  return absl::OkStatus();
}

absl::StatusOr<RestoreReport> Trainer::start() {
  TFCKPT_RETURN_IF_ERROR(open());
  model_.scribble();
  return saver_->restore_latest();
}

absl::Status Trainer::save(int64_t step, int attempt, const SaveOptions& save_options) {
  model_.set(step, attempt);
  if (path_ == SavePath::kSync || path_ == SavePath::kFrozen) {
    return saver_->save(step, save_options).status();
  }
  absl::Status status;
  if (path_ == SavePath::kOverlapped) {
    absl::StatusOr<OverlappedSave> copy = saver_->save_overlapped(step, save_options);
    if (copy.ok()) copy->before_update();
    status = copy.status();
  } else {
    status = saver_->save_async(step, save_options);
  }
  model_.scribble();
  status.Update(saver_->wait());
  return status;
}

absl::Status Trainer::train(int64_t first, int64_t last) {
  for (int64_t step = first; step <= last; ++step) TFCKPT_RETURN_IF_ERROR(save(step));
  return absl::OkStatus();
}

}  // namespace tfckpt::test
