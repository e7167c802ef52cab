// The files behind a SimulatedFileSystem, and what a power cut may make of them.
//
// The model grants only what POSIX promises:
//
//  - Bytes written since a file's last sync may be kept, lost, cut short, torn or
//    zero-filled. A failed sync forgets them for good: a later one does not help.
//  - A creation, link, rename or removal is atomic. Until its directory is synced it
//    may survive or not, whatever becomes of the others.
//  - Syncing a file does nothing for its name, nor a directory for its own.

#ifndef TFCKPT_TESTS_SUPPORT_SIMULATED_DISK_H_
#define TFCKPT_TESTS_SUPPORT_SIMULATED_DISK_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tfckpt::test {

// A copy is a separate disk, with the same unsynced changes. Not thread-safe.
class SimulatedDisk {
 public:
  struct Node;
  using NodePtr = std::shared_ptr<Node>;

  // A file or a directory.
  struct Node {
    uint64_t inode = 0;
    bool is_directory = false;
    double modified = 0;

    std::map<std::string, NodePtr> entries;
    std::map<std::string, NodePtr> synced_entries;

    std::shared_ptr<const std::string> synced_bytes = std::make_shared<const std::string>();
    // What a reader sees, while that may differ from `synced_bytes`.
    std::optional<std::string> cached_bytes;
    // The offsets and lengths that the next sync will store.
    std::vector<std::pair<size_t, size_t>> dirty;

    const std::string& bytes() const { return cached_bytes ? *cached_bytes : *synced_bytes; }
  };

  // Points a name at a node, or removes it if that is null.
  struct Edit {
    NodePtr directory;
    std::string name;
    NodePtr node;
  };

  SimulatedDisk();
  SimulatedDisk(const SimulatedDisk& other);
  SimulatedDisk& operator=(const SimulatedDisk& other) { return *this = SimulatedDisk(other); }
  SimulatedDisk(SimulatedDisk&&) noexcept = default;
  SimulatedDisk& operator=(SimulatedDisk&&) noexcept = default;

  const NodePtr& root() const { return root_; }
  NodePtr new_node(bool is_directory);

  // The edits survive a power cut together or not at all.
  void change(std::vector<Edit> edits);
  void write(Node& file, size_t offset, std::string_view data);

  void sync(Node& node);
  // As `sync(1)`.
  void sync_all();

  // Makes directory changes reach the disk in the order made, as a journal does.
  void keep_changes_in_order() { in_order_ = true; }

  // One outcome of a power cut now, chosen by `seed`.
  SimulatedDisk after_power_cut(uint64_t seed) const;
  // Every distinct outcome, or a sample of them if there are over `limit` to try.
  std::vector<SimulatedDisk> power_cut_outcomes(size_t limit = 4096) const;

  // Equal for disks whose readers see the same names and bytes.
  uint64_t fingerprint() const;
  // One line per file, with its size.
  std::string to_string() const;

 private:
  double tick();
  std::vector<NodePtr> nodes() const;
  // How many ways each open question of a power cut can go, and the disk for one set of answers.
  std::vector<size_t> questions() const;
  SimulatedDisk outcome(const std::vector<size_t>& answers) const;

  NodePtr root_;
  std::vector<std::vector<Edit>> unsynced_;
  uint64_t ticks_ = 0;
  bool in_order_ = false;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_SIMULATED_DISK_H_
