// The FileSystem interface over a SimulatedDisk.

#include "support/simulated_file_system.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <new>
#include <utility>

#include "support/simulated_machine.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

FileInfo info_of_node(const SimulatedDisk::Node& node) {
  return {node.bytes().size(), node.is_directory, node.modified, 1, node.inode};
}

bool aligned_for_direct_io(uint64_t offset, absl::Span<const uint8_t> buffer) {
  return (offset | buffer.size() | reinterpret_cast<uintptr_t>(buffer.data())) %
             kDirectIoAlignment ==
         0;
}

}  // namespace

// An open file or a lock. It is made under the machine's mutex.
class SimulatedFileSystem::Handle : public ReadableFile, public WritableFile, public FileLock {
 public:
  Handle(std::shared_ptr<Machine> machine, std::string path, SimulatedDisk::NodePtr node,
         std::optional<uint64_t> locked_in = std::nullopt)
      : machine_(std::move(machine)),
        path_(std::move(path)),
        node_(std::move(node)),
        info_(info_of_node(*node_)),
        life_(machine_->life),
        locked_in_(locked_in) {
    ++machine_->open_handles;
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  ~Handle() override {
    const std::lock_guard guard(machine_->mutex);
    if (life_ != machine_->life) return;
    --machine_->open_handles;
    if (locked_in_) machine_->locked_inodes.erase({*locked_in_, node_->inode});
  }

  FileInfo info() const override { return info_; }

  absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const override {
    size_t count = 0;
    TFCKPT_RETURN_IF_ERROR(run(FileOperation::kRead, [&] {
      const std::string& bytes = node_->bytes();
      if (offset >= bytes.size()) return;
      count = bytes.copy(reinterpret_cast<char*>(out.data()), clamp(out.size()), offset);
    }));
    return count;
  }

  absl::StatusOr<size_t> read_direct(uint64_t offset, absl::Span<uint8_t> out) const override {
    TFCKPT_RETURN_IF_ERROR(check_direct(offset, out));
    return read(offset, out);
  }

  bool is_cached(uint64_t /*offset*/, uint64_t /*size*/) const override {
    return machine_->features.all_cached;
  }

  absl::StatusOr<std::shared_ptr<const uint8_t>> map() const override {
    if (!machine_->features.mapping) return ReadableFile::map();
    static constexpr std::align_val_t kPage{kDirectIoAlignment};
    std::shared_ptr<uint8_t> pages;
    TFCKPT_RETURN_IF_ERROR(run(FileOperation::kMap, [&] {
      const std::string& bytes = node_->bytes();
      const size_t size = (bytes.size() / kDirectIoAlignment + 1) * kDirectIoAlignment;
      pages.reset(static_cast<uint8_t*>(operator new(size, kPage)),
                  [](uint8_t* start) { operator delete(start, kPage); });
      bytes.copy(reinterpret_cast<char*>(pages.get()), bytes.size());
    }));
    return std::shared_ptr<const uint8_t>(pages);
  }

  absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) override {
    const size_t count = clamp(data.size());
    if (needs_writes_in_order() && offset != end_of_writes_) return illegal_seek();
    TFCKPT_RETURN_IF_ERROR(run(FileOperation::kWrite, [&] {
      machine_->disk.write(*node_, offset, {reinterpret_cast<const char*>(data.data()), count});
      machine_->bytes_written += count;
    }));
    end_of_writes_ = offset + count;
    return count;
  }

  absl::StatusOr<size_t> write_direct(uint64_t offset, absl::Span<const uint8_t> data) override {
    if (needs_writes_in_order()) return illegal_seek();
    TFCKPT_RETURN_IF_ERROR(check_direct(offset, data));
    return write(offset, data);
  }

  absl::Status reserve(uint64_t size) override {
    if (!machine_->features.reservation) return WritableFile::reserve(size);
    return run(FileOperation::kReserve, [&] { machine_->disk.write(*node_, size, ""); });
  }

  absl::Status sync() override { return std::as_const(*this).sync(); }
  absl::Status sync() const override {
    return run(
        FileOperation::kSync, [&] { machine_->disk.sync(*node_); }, [&] { node_->dirty.clear(); });
  }

  absl::Status close() override {
    absl::Status status = run(FileOperation::kClose, [] {});
    closed_ = true;
    return status;
  }

  bool needs_writes_in_order() const override { return !machine_->features.writes_in_any_order; }

 private:
  absl::Status illegal_seek() const {
    return machine_->run(FileOperation::kWrite, path_, [] { return ESPIPE; });
  }

  size_t clamp(size_t size) const { return std::min(size, machine_->features.max_transfer); }

  absl::Status check_direct(uint64_t offset, absl::Span<const uint8_t> buffer) const {
    if (!machine_->features.direct_io) return absl::UnimplementedError("no direct I/O");
    if (aligned_for_direct_io(offset, buffer)) return absl::OkStatus();
    return absl::InvalidArgumentError("unaligned direct I/O on " + path_);
  }

  absl::Status run(FileOperation::Kind kind, const std::function<void()>& effect,
                   const std::function<void()>& on_fault = {}) const {
    const auto if_alive = [&] {
      if (closed_ || life_ != machine_->life) return EBADF;
      effect();
      return 0;
    };
    return machine_->run(kind, path_, if_alive, on_fault);
  }

  std::shared_ptr<Machine> machine_;
  std::string path_;
  SimulatedDisk::NodePtr node_;
  FileInfo info_;
  int64_t life_;
  // For a lock, the inode of its directory.
  std::optional<uint64_t> locked_in_;
  bool closed_ = false;
  std::atomic<uint64_t> end_of_writes_{0};
};

absl::StatusOr<std::unique_ptr<ReadableFile>> SimulatedFileSystem::open(const std::string& path) {
  std::unique_ptr<ReadableFile> file;
  TFCKPT_RETURN_IF_ERROR(machine_->run(FileOperation::kOpen, path, [&] {
    const Machine::Place place = machine_->find(path);
    if (!place.node) return place.absent();
    if (place.node->is_directory) return EISDIR;
    file = std::make_unique<Handle>(machine_, path, place.node);
    if (!machine_->features.steady_times) place.node->modified += 1;
    return 0;
  }));
  return file;
}

absl::StatusOr<std::unique_ptr<WritableFile>> SimulatedFileSystem::create(const std::string& path) {
  std::unique_ptr<WritableFile> file;
  TFCKPT_RETURN_IF_ERROR(machine_->run(FileOperation::kCreate, path, [&] {
    const Machine::Place place = machine_->find(path);
    if (place.node || place.error != 0) return place.node ? EEXIST : place.error;
    const SimulatedDisk::NodePtr node = machine_->disk.new_node(false);
    machine_->disk.change({{place.directory, place.name, node}});
    file = std::make_unique<Handle>(machine_, path, node);
    return 0;
  }));
  return file;
}

absl::StatusOr<FileInfo> SimulatedFileSystem::stat(const std::string& path) {
  FileInfo info;
  TFCKPT_RETURN_IF_ERROR(machine_->run(FileOperation::kStat, path, [&] {
    const Machine::Place place = machine_->find(path);
    if (place.node) info = info_of_node(*place.node);
    return place.absent();
  }));
  return info;
}

absl::StatusOr<std::vector<std::string>> SimulatedFileSystem::list(const std::string& directory) {
  std::vector<std::string> found;
  TFCKPT_RETURN_IF_ERROR(machine_->run(FileOperation::kList, directory, [&] {
    const Machine::Place place = machine_->find(directory);
    if (!place.node) return place.absent();
    for (const auto& [name, node] : place.node->entries) found.push_back(name);
    return place.node->is_directory ? 0 : ENOTDIR;
  }));
  // No order is promised, so give the one that is least likely to be relied on.
  std::reverse(found.begin(), found.end());
  return found;
}

absl::Status SimulatedFileSystem::make_directory(const std::string& path) {
  return machine_->run(FileOperation::kMakeDirectory, path, [&] {
    const Machine::Place place = machine_->find(path);
    if (place.node || place.error != 0) return place.node ? EEXIST : place.error;
    machine_->disk.change({{place.directory, place.name, machine_->disk.new_node(true)}});
    return 0;
  });
}

absl::Status SimulatedFileSystem::rename(const std::string& from, const std::string& to) {
  return machine_->run(FileOperation::kRename, to, [&] {
    const Machine::Place source = machine_->find(from);
    const Machine::Place target = machine_->find(to);
    if (!source.node || target.error != 0) return source.node ? target.error : source.absent();
    if (source.node == target.node) return 0;
    if (target.node && target.node->is_directory) return EISDIR;
    if (!source.directory) return EINVAL;
    machine_->disk.change(
        {{target.directory, target.name, source.node}, {source.directory, source.name, nullptr}});
    return 0;
  });
}

absl::Status SimulatedFileSystem::remove(const std::string& path) {
  return machine_->run(FileOperation::kRemove, path, [&] {
    const Machine::Place place = machine_->find(path);
    if (!place.node) return place.absent();
    if (!place.directory || !place.node->entries.empty()) return ENOTEMPTY;
    machine_->disk.change({{place.directory, place.name, nullptr}});
    return 0;
  });
}

absl::Status SimulatedFileSystem::sync_directory(const std::string& directory) {
  if (!machine_->features.directory_sync) return absl::UnimplementedError("no directory sync");
  return machine_->run(FileOperation::kSyncDirectory, directory, [&] {
    const Machine::Place place = machine_->find(directory);
    if (!place.node) return place.absent();
    if (!place.node->is_directory) return ENOTDIR;
    machine_->disk.sync(*place.node);
    return 0;
  });
}

absl::Status SimulatedFileSystem::link(const std::string& existing, const std::string& name) {
  if (!machine_->features.links) return FileSystem::link(existing, name);
  return machine_->run(FileOperation::kLink, name, [&] {
    const Machine::Place source = machine_->find(existing);
    const Machine::Place target = machine_->find(name);
    if (!source.node || target.error != 0) return source.node ? target.error : source.absent();
    if (target.node || source.node->is_directory) return target.node ? EEXIST : EPERM;
    machine_->disk.change({{target.directory, target.name, source.node}});
    return 0;
  });
}

absl::StatusOr<std::unique_ptr<FileLock>> SimulatedFileSystem::lock(const std::string& path) {
  if (!machine_->features.locks) return FileSystem::lock(path);
  std::unique_ptr<FileLock> held;
  TFCKPT_RETURN_IF_ERROR(machine_->run(FileOperation::kLock, path, [&] {
    Machine::Place place = machine_->find(path);
    if (place.error != 0) return place.error;
    if (!place.node) {
      place.node = machine_->disk.new_node(false);
      machine_->disk.change({{place.directory, place.name, place.node}});
    }
    if (!machine_->locked_inodes.emplace(place.directory->inode, place.node->inode).second)
      return EAGAIN;
    held = std::make_unique<Handle>(machine_, path, place.node, place.directory->inode);
    return 0;
  }));
  return held;
}

absl::StatusOr<std::string> SimulatedFileSystem::absolute(const std::string& path) {
  return !path.empty() && path.front() == '/' ? path : "/" + path;
}

}  // namespace tfckpt::test
