// Faults, restarts, and the tests' own access to a SimulatedFileSystem.

#include "support/simulated_machine.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "os/file_system.h"

namespace tfckpt::test {
namespace {

absl::Status status_from_errno(int error, const FileOperation& operation) {
  absl::StatusCode code = absl::StatusCode::kUnavailable;
  switch (error) {
    case 0:
      return absl::OkStatus();
    case ENOENT:
    case ENOTDIR:
      code = absl::StatusCode::kNotFound;
      break;
    case EEXIST:
      code = absl::StatusCode::kAlreadyExists;
      break;
    case EACCES:
    case EPERM:
    case EROFS:
      code = absl::StatusCode::kPermissionDenied;
      break;
    case ENOSPC:
    case EMFILE:
      code = absl::StatusCode::kResourceExhausted;
      break;
    case EISDIR:
    case ENOTEMPTY:
      code = absl::StatusCode::kFailedPrecondition;
      break;
    case EINVAL:
      code = absl::StatusCode::kInvalidArgument;
      break;
    case EAGAIN:
      code = absl::StatusCode::kAborted;
      break;
#ifdef ESTALE  // Windows has none.
    case ESTALE:
      if (!operation.changes_disk()) code = absl::StatusCode::kAborted;
      break;
#endif
    default:
      break;
  }
  return {code, "cannot " + operation.to_string() + ": " + std::generic_category().message(error) +
                    (error == ENOSPC ? os::kNoSpaceRemedy : "")};
}

}  // namespace

std::string FileOperation::to_string() const {
  static constexpr const char* kVerbs[] = {
      "open",      "read",  "map",     "stat", "list",           "close",
      "create",    "write", "reserve", "sync", "sync directory", "mkdir",
      "rename to", "link",  "remove",  "lock"};
  return kVerbs[kind] + (" " + path);
}

int SimulatedFileSystem::Machine::Place::absent() const {
  if (error != 0) return error;
  return node ? 0 : ENOENT;
}

std::vector<std::string> SimulatedFileSystem::Machine::split(const std::string& path) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    std::string part = path.substr(start, end - start);
    if (part == "..") {
      if (!parts.empty()) parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.push_back(std::move(part));
    }
    start = end + 1;
  }
  return parts;
}

SimulatedFileSystem::Machine::Place SimulatedFileSystem::Machine::find(
    const std::string& path) const {
  if (path.empty()) return {nullptr, "", nullptr, ENOENT};
  Place place{nullptr, "", disk.root(), 0};
  for (std::string& part : split(path)) {
    if (!place.node) return {nullptr, "", nullptr, ENOENT};
    if (!place.node->is_directory) return {nullptr, "", nullptr, ENOTDIR};
    place.directory = place.node;
    const auto entry = place.directory->entries.find(part);
    place.node = entry == place.directory->entries.end() ? nullptr : entry->second;
    place.name = std::move(part);
  }
  return place;
}

absl::Status SimulatedFileSystem::Machine::run(FileOperation::Kind kind, const std::string& path,
                                               const std::function<int()>& effect,
                                               const std::function<void()>& on_fault) {
  std::unique_lock guard(mutex);
  const FileOperation operation{kind, path, operations++};
  if (stop_at && operation.number >= *stop_at) return status_from_errno(ECANCELED, operation);
  std::optional<Fault> fault;
  if (const std::shared_ptr<const Hook> current = hook) {
    guard.unlock();
    fault = (*current)(operation);
    guard.lock();
  }
  if (!fault) return status_from_errno(effect(), operation);
  if (fault->takes_effect) {
    effect();
  } else if (fault->error != 0 && on_fault) {
    on_fault();
  }
  return status_from_errno(fault->error, operation);
}

SimulatedFileSystem::SimulatedFileSystem(FileSystemFeatures features, SimulatedDisk disk)
    : machine_(std::make_shared<Machine>()) {
  machine_->features = features;
  machine_->disk = std::move(disk);
  if (!features.directory_sync) machine_->disk.keep_changes_in_order();
}

void SimulatedFileSystem::set_hook(Hook hook) {
  const std::lock_guard guard(machine_->mutex);
  machine_->hook = hook ? std::make_shared<const Hook>(std::move(hook)) : nullptr;
}

void SimulatedFileSystem::fail_if(std::function<bool(const FileOperation&)> matches, int error) {
  set_hook([matches = std::move(matches), error](const FileOperation& operation) {
    return matches(operation) ? std::optional(Fault{error}) : std::nullopt;
  });
}

void SimulatedFileSystem::fail_after(int64_t count, int error) {
  const int64_t number = operations() + count;
  fail_if([number](const FileOperation& operation) { return operation.number == number; }, error);
}

void SimulatedFileSystem::drop_sync_after(int64_t count) {
  auto left = std::make_shared<std::atomic<int64_t>>(count);
  fail_if([left](const FileOperation& operation) { return operation.is_sync() && (*left)-- == 0; },
          0);
}

int64_t SimulatedFileSystem::operations() const {
  const std::lock_guard guard(machine_->mutex);
  return machine_->operations;
}

uint64_t SimulatedFileSystem::bytes_written() const {
  const std::lock_guard guard(machine_->mutex);
  return machine_->bytes_written;
}

int SimulatedFileSystem::open_handles() const {
  const std::lock_guard guard(machine_->mutex);
  return machine_->open_handles;
}

void SimulatedFileSystem::stop_after(int64_t count) {
  const std::lock_guard guard(machine_->mutex);
  machine_->stop_at = machine_->operations + count;
}

bool SimulatedFileSystem::stopped() const {
  const std::lock_guard guard(machine_->mutex);
  return machine_->stop_at && machine_->operations > *machine_->stop_at;
}

void SimulatedFileSystem::restart() {
  const std::lock_guard guard(machine_->mutex);
  ++machine_->life;
  machine_->hook = nullptr;
  machine_->locked_inodes.clear();
  machine_->stop_at.reset();
  machine_->open_handles = 0;
}

void SimulatedFileSystem::reboot(uint64_t seed) {
  restart();
  const std::lock_guard guard(machine_->mutex);
  machine_->disk = machine_->disk.after_power_cut(seed);
}

SimulatedDisk SimulatedFileSystem::disk() const {
  const std::lock_guard guard(machine_->mutex);
  return machine_->disk;
}

void SimulatedFileSystem::put(const std::string& path, std::string_view contents) {
  const std::lock_guard guard(machine_->mutex);
  SimulatedDisk& disk = machine_->disk;
  const std::vector<std::string> parts = Machine::split(path);
  SimulatedDisk::NodePtr node = disk.root();
  for (size_t i = 0; i < parts.size(); ++i) {
    const bool last = i + 1 == parts.size();
    if (last || node->entries.count(parts[i]) == 0) {
      disk.change({{node, parts[i], disk.new_node(!last)}});
    }
    node = node->entries[parts[i]];
  }
  disk.write(*node, 0, contents);
  disk.sync_all();
}

bool SimulatedFileSystem::overwrite(const std::string& path, size_t offset,
                                    std::string_view bytes) {
  const std::lock_guard guard(machine_->mutex);
  const SimulatedDisk::NodePtr node = machine_->find(path).node;
  if (!node || node->is_directory) return false;
  machine_->disk.write(*node, offset, bytes);
  machine_->disk.sync(*node);
  return true;
}

bool SimulatedFileSystem::erase(const std::string& path) {
  const std::lock_guard guard(machine_->mutex);
  const Machine::Place place = machine_->find(path);
  if (!place.node || !place.directory) return false;
  machine_->disk.change({{place.directory, place.name, nullptr}});
  machine_->disk.sync_all();
  return true;
}

std::optional<std::string> SimulatedFileSystem::get(const std::string& path) const {
  const std::lock_guard guard(machine_->mutex);
  const SimulatedDisk::NodePtr node = machine_->find(path).node;
  if (!node || node->is_directory) return std::nullopt;
  return node->bytes();
}

std::vector<std::string> SimulatedFileSystem::names(const std::string& directory) const {
  const std::lock_guard guard(machine_->mutex);
  std::vector<std::string> found;
  if (const SimulatedDisk::NodePtr node = machine_->find(directory).node) {
    for (const auto& [name, child] : node->entries) found.push_back(name);
  }
  return found;
}

}  // namespace tfckpt::test
