// A FileSystem that a user wrote against release 0.1 still compiles, and still holds a run.
//
// The three classes have only the methods that 0.1's header required. Never add to them or change
// a signature: if the library needs that, it has broken every such file system.

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

struct MemoryNode {
  bool is_directory = false;
  std::mutex mutex;
  std::vector<uint8_t> bytes;

  FileInfo info() {
    const std::lock_guard lock(mutex);
    return {bytes.size(), is_directory, 0, 0, 0};
  }
};

class MemoryReader : public ReadableFile {
 public:
  explicit MemoryReader(std::shared_ptr<MemoryNode> node)
      : node_(std::move(node)), info_(node_->info()) {}

  FileInfo info() const override { return info_; }

  absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const override {
    const std::lock_guard lock(node_->mutex);
    if (offset >= node_->bytes.size()) return 0;
    const size_t count = std::min<size_t>(out.size(), node_->bytes.size() - offset);
    std::copy_n(node_->bytes.data() + offset, count, out.data());
    return count;
  }

 private:
  const std::shared_ptr<MemoryNode> node_;
  const FileInfo info_;
};

class MemoryWriter : public WritableFile {
 public:
  explicit MemoryWriter(std::shared_ptr<MemoryNode> node) : node_(std::move(node)) {}

  absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) override {
    const std::lock_guard lock(node_->mutex);
    node_->bytes.resize(std::max<size_t>(node_->bytes.size(), offset + data.size()));
    std::copy(data.begin(), data.end(), node_->bytes.data() + offset);
    return data.size();
  }

  absl::Status sync() override { return absl::OkStatus(); }
  absl::Status close() override { return absl::OkStatus(); }

 private:
  const std::shared_ptr<MemoryNode> node_;
};

class MemoryFileSystem : public FileSystem {
 public:
  explicit MemoryFileSystem(const std::filesystem::path& root) {
    add(root, /*is_directory=*/true).IgnoreError();
  }

  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(auto node, find(path));
    if (node->is_directory) return absl::FailedPreconditionError(path + " is a directory");
    return std::make_unique<MemoryReader>(std::move(node));
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(auto node, add(path, /*is_directory=*/false));
    return std::make_unique<MemoryWriter>(std::move(node));
  }

  absl::StatusOr<FileInfo> stat(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const auto node, find(path));
    return node->info();
  }

  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override {
    const std::lock_guard lock(mutex_);
    TFCKPT_RETURN_IF_ERROR(find(directory).status());
    std::vector<std::string> names;
    for (const auto& [path, node] : nodes_) {
      if (path.has_filename() && path.parent_path() == directory)
        names.push_back(path.filename().string());
    }
    return names;
  }

  absl::Status make_directory(const std::string& path) override {
    return add(path, /*is_directory=*/true).status();
  }

  // A Saver renames files only.
  absl::Status rename(const std::string& from, const std::string& to) override {
    const std::lock_guard lock(mutex_);
    TFCKPT_ASSIGN_OR_RETURN(auto node, find(from));
    nodes_.erase(from);
    nodes_[to] = std::move(node);
    return absl::OkStatus();
  }

  absl::Status remove(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    TFCKPT_ASSIGN_OR_RETURN(const auto inside, list(path));
    if (!inside.empty()) return absl::FailedPreconditionError(path + " is not empty");
    nodes_.erase(path);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::shared_ptr<MemoryNode>> find(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const auto found = nodes_.find(path);
    if (found == nodes_.end()) return absl::NotFoundError("there is no " + path);
    return found->second;
  }

  absl::StatusOr<std::shared_ptr<MemoryNode>> add(const std::filesystem::path& path,
                                                  bool is_directory) {
    const std::lock_guard lock(mutex_);
    if (nodes_.count(path) != 0) return absl::AlreadyExistsError(path.string() + " exists");
    if (path.has_relative_path())
      TFCKPT_RETURN_IF_ERROR(find(path.parent_path().string()).status());
    const auto node = nodes_[path] = std::make_shared<MemoryNode>();
    node->is_directory = is_directory;
    return node;
  }

  std::recursive_mutex mutex_;
  std::map<std::filesystem::path, std::shared_ptr<MemoryNode>> nodes_;
};

TEST(ReleasedFileSystemTest, ASaverSavesPrunesAndResumesThroughIt) {
  const LogCapture log;
  const TempDir untouched;
  const std::string run = untouched / "run";
  const auto fs = std::make_shared<MemoryFileSystem>(std::filesystem::path(run).root_path());
  SaverOptions options;
  options.file_system = fs;
  options.max_to_keep = 2;
  // Large enough for the library to try direct I/O and reservation, and to do without.
  std::vector<float> weights(1 << 19);
  Variables variables;
  variables.add("weights", weights);

  for (const int64_t first : {1, 3}) {
    std::fill(weights.begin(), weights.end(), 0.0F);
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, run + "/model.ckpt", options));
    ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, saver.restore_latest());
    ASSERT_EQ(resumed.step, first - 1);
    ASSERT_TRUE(weights == std::vector<float>(weights.size(), static_cast<float>(first - 1)));

    std::fill(weights.begin(), weights.end(), static_cast<float>(first));
    ASSERT_OK(saver.save(first));
    std::fill(weights.begin(), weights.end(), static_cast<float>(first + 1));
    ASSERT_OK(saver.save_async(first + 1));
    ASSERT_OK(saver.wait());
  }

  EXPECT_EQ(latest_checkpoint(run, {"checkpoint", fs}).value(), run + "/model.ckpt-4");
  EXPECT_TRUE(checkpoint_exists(run + "/model.ckpt-3", fs));
  EXPECT_FALSE(checkpoint_exists(run + "/model.ckpt-2", fs));
  EXPECT_TRUE(std::filesystem::is_empty(untouched.path()));
}

}  // namespace
}  // namespace tfckpt::test
