// A file system in memory that can lose power, fail, and lack features.
//
//   auto fs = std::make_shared<SimulatedFileSystem>();
//   for (int op = 0;; ++op) {
//     ...
//     fs->stop_after(op);
//     const bool acknowledged = saver.save(2).ok();
//     const bool interrupted = fs->stopped();
//     fs->reboot(seed);  // Or restart(), for a process that was killed.
//     ...
//     if (!interrupted) break;
//   }
//
// For every outcome of a power cut, take disk().power_cut_outcomes() and make a
// file system of each. simulated_disk.h says what may survive.

#ifndef TFCKPT_TESTS_SUPPORT_SIMULATED_FILE_SYSTEM_H_
#define TFCKPT_TESTS_SUPPORT_SIMULATED_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "support/simulated_disk.h"
#include "tfckpt/file_system.h"

namespace tfckpt::test {

// What is switched off answers Unimplemented.
struct FileSystemFeatures {
  bool locks = true;
  bool links = true;
  bool direct_io = true;
  bool mapping = true;
  bool reservation = true;
  // Without it, directory changes reach the disk in order, but at no known time.
  bool directory_sync = true;
  // The most bytes that one read or write moves.
  size_t max_transfer = std::numeric_limits<size_t>::max();
  // Otherwise nothing seems to be in the page cache, so that direct reads get their turn.
  bool all_cached = false;
  // Without it files need their writes in order. One that starts anywhere but where the last one
  // ended, or before that one is over, or that is direct, fails with ESPIPE.
  bool writes_in_any_order = true;
  // Without it a file's time changes whenever it is opened, as under rclone's write cache.
  bool steady_times = true;
};

struct FileOperation {
  // Those from kCreate on can change the disk.
  enum Kind {
    kOpen,
    kRead,
    kMap,
    kStat,
    kList,
    kClose,
    kCreate,
    kWrite,
    kReserve,
    kSync,
    kSyncDirectory,
    kMakeDirectory,
    kRename,
    kLink,
    kRemove,
    kLock,
  };
  Kind kind = kOpen;
  // For a rename or a link, the new name.
  std::string path;
  // How many came before it.
  int64_t number = 0;

  bool changes_disk() const { return kind >= kCreate; }
  bool is_sync() const { return kind == kSync || kind == kSyncDirectory; }
  // "rename /run/checkpoint".
  std::string to_string() const;
};

struct Fault {
  // The errno to report. With 0 the operation is dropped, and reports success.
  int error = 0;
  // It happens all the same, as when a server's reply is lost.
  bool takes_effect = false;
};

// Thread-safe. The working directory is "/", and there are no symbolic links.
class SimulatedFileSystem : public FileSystem {
 public:
  explicit SimulatedFileSystem(FileSystemFeatures features = {}, SimulatedDisk disk = {});

  // Called before each operation, on its thread and with no lock held, so it may
  // block or use the file system. Only syncs may be dropped.
  using Hook = std::function<std::optional<Fault>(const FileOperation&)>;
  void set_hook(Hook hook);

  // Hooks for the usual cases; each replaces the one before.
  void fail_if(std::function<bool(const FileOperation&)> matches, int error);
  // Fails the one operation that follows `count` more.
  void fail_after(int64_t count, int error);
  // Drops the one sync, of a file or directory, that follows `count` more.
  void drop_sync_after(int64_t count);
  void clear_faults() { set_hook(nullptr); }

  int64_t operations() const;
  // Of all writes so far.
  uint64_t bytes_written() const;
  // Open files and held locks.
  int open_handles() const;

  // After `count` more operations the machine stops: the rest fail with no effect.
  void stop_after(int64_t count);
  // Whether one has failed for that reason.
  bool stopped() const;

  // As after a kill: locks are released, open files are dead, and faults are cleared.
  // What was not synced is still there, and still at the mercy of a power cut.
  void restart();
  // As restart(), after a power cut whose outcome `seed` chooses.
  void reboot(uint64_t seed = 0);

  SimulatedDisk disk() const;

  // For setting up and looking on. These are no operations, and meet no faults.
  // put() makes the parents, replaces the file by a new one, and syncs everything.
  void put(const std::string& path, std::string_view contents);
  // Changes the file itself, durably, under all its names. False if there is none.
  bool overwrite(const std::string& path, size_t offset, std::string_view bytes);
  bool erase(const std::string& path);
  std::optional<std::string> get(const std::string& path) const;
  // Sorted; none if there is no such directory.
  std::vector<std::string> names(const std::string& directory) const;

  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override;
  absl::StatusOr<FileInfo> stat(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override;
  absl::Status make_directory(const std::string& path) override;
  absl::Status rename(const std::string& from, const std::string& to) override;
  absl::Status remove(const std::string& path) override;
  absl::Status sync_directory(const std::string& directory) override;
  absl::Status link(const std::string& existing, const std::string& name) override;
  absl::StatusOr<std::unique_ptr<FileLock>> lock(const std::string& path) override;
  absl::StatusOr<std::string> absolute(const std::string& path) override;

 private:
  struct Machine;
  class Handle;

  // Shared with the open files, which may outlive this object.
  std::shared_ptr<Machine> machine_;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_SIMULATED_FILE_SYSTEM_H_
