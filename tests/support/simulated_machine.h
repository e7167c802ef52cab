// The insides of a SimulatedFileSystem.

#ifndef TFCKPT_TESTS_SUPPORT_SIMULATED_MACHINE_H_
#define TFCKPT_TESTS_SUPPORT_SIMULATED_MACHINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "support/simulated_disk.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {

struct SimulatedFileSystem::Machine {
  // Where a path leads. `directory` is null for the root, and if there is an error.
  struct Place {
    SimulatedDisk::NodePtr directory;
    std::string name;
    SimulatedDisk::NodePtr node;
    // The errno if the path's directory cannot be reached.
    int error = 0;

    // The errno of an operation that needs the node.
    int absent() const;
  };

  // The components of a path, without "." and "..".
  static std::vector<std::string> split(const std::string& path);
  Place find(const std::string& path) const;

  // Counts an operation, consults the hook, and runs `effect`, which gives an errno,
  // under the mutex. `on_fault` runs in its place when it is made to fail.
  absl::Status run(FileOperation::Kind kind, const std::string& path,
                   const std::function<int()>& effect, const std::function<void()>& on_fault = {});

  FileSystemFeatures features;

  std::mutex mutex;
  SimulatedDisk disk;
  std::shared_ptr<const Hook> hook;
  // By the directory's inode and the file's, since hard links in two directories lock apart.
  std::set<std::pair<uint64_t, uint64_t>> locked_inodes;
  // Goes up at each restart, which kills the handles of the one before.
  int64_t life = 0;
  int64_t operations = 0;
  std::optional<int64_t> stop_at;
  uint64_t bytes_written = 0;
  int open_handles = 0;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_SIMULATED_MACHINE_H_
