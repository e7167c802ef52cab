#include "support/simulated_disk.h"

#include <algorithm>
#include <functional>
#include <random>
#include <set>

namespace tfckpt::test {
namespace {

using DiskNode = SimulatedDisk::Node;
using DiskEntries = std::map<std::string, SimulatedDisk::NodePtr>;

enum class Fate : size_t { kLost, kKept, kCutShort, kTorn, kZeroFilled };
constexpr size_t kFates = 5;

std::string surviving_bytes(const DiskNode& file, Fate fate) {
  std::string bytes = *file.synced_bytes;
  if (fate == Fate::kLost) return bytes;
  const size_t old_size = bytes.size();
  bytes.resize(file.bytes().size());
  if (fate == Fate::kZeroFilled) return bytes;
  for (auto [offset, size] : file.dirty) {
    // A torn write is the one whose end, where formats keep their footers, looks fine.
    const size_t skipped = fate == Fate::kTorn ? (size + 1) / 2 : 0;
    bytes.replace(offset + skipped, size - skipped, file.bytes(), offset + skipped, size - skipped);
  }
  if (fate == Fate::kCutShort) bytes.resize((old_size + bytes.size()) / 2);
  return bytes;
}

void apply_edit(DiskEntries& entries, const SimulatedDisk::Edit& edit) {
  if (edit.node) {
    entries[edit.name] = edit.node;
  } else {
    entries.erase(edit.name);
  }
}

void visit_tree(const DiskNode& directory, const std::string& path,
                const std::function<void(const std::string&, const DiskNode&)>& visit) {
  for (const auto& [name, node] : directory.entries) {
    std::string child = path;
    child.append("/").append(name);
    visit(child, *node);
    if (node->is_directory) visit_tree(*node, child, visit);
  }
}

std::vector<size_t> random_answers(std::vector<size_t> questions, std::mt19937_64& random) {
  for (size_t& ways : questions) ways = random() % ways;
  return questions;
}

}  // namespace

SimulatedDisk::SimulatedDisk() { root_ = new_node(true); }

SimulatedDisk::SimulatedDisk(const SimulatedDisk& other)
    : unsynced_(other.unsynced_), ticks_(other.ticks_), in_order_(other.in_order_) {
  std::map<uint64_t, NodePtr> copies;
  for (const NodePtr& node : other.nodes()) copies[node->inode] = std::make_shared<Node>(*node);
  const auto redirect = [&](NodePtr& node) {
    if (node) node = copies[node->inode];
  };
  for (const auto& [inode, copy] : copies) {
    for (auto& [name, node] : copy->entries) redirect(node);
    for (auto& [name, node] : copy->synced_entries) redirect(node);
  }
  for (std::vector<Edit>& edits : unsynced_) {
    for (Edit& edit : edits) {
      redirect(edit.directory);
      redirect(edit.node);
    }
  }
  root_ = copies[other.root_->inode];
}

double SimulatedDisk::tick() { return 1.7e9 + static_cast<double>(++ticks_) / 1024; }

SimulatedDisk::NodePtr SimulatedDisk::new_node(bool is_directory) {
  auto node = std::make_shared<Node>();
  node->modified = tick();
  node->inode = ticks_;
  node->is_directory = is_directory;
  return node;
}

void SimulatedDisk::change(std::vector<Edit> edits) {
  for (const Edit& edit : edits) {
    apply_edit(edit.directory->entries, edit);
    edit.directory->modified = tick();
  }
  unsynced_.push_back(std::move(edits));
}

void SimulatedDisk::write(Node& file, size_t offset, std::string_view data) {
  if (!file.cached_bytes) file.cached_bytes = *file.synced_bytes;
  std::string& bytes = *file.cached_bytes;
  bytes.resize(std::max(bytes.size(), offset + data.size()));
  bytes.replace(offset, data.size(), data);
  file.dirty.emplace_back(offset, data.size());
  file.modified = tick();
}

void SimulatedDisk::sync(Node& node) {
  if (!node.is_directory) {
    node.synced_bytes = std::make_shared<const std::string>(surviving_bytes(node, Fate::kKept));
    node.dirty.clear();
    if (node.bytes() == *node.synced_bytes) node.cached_bytes.reset();
    return;
  }
  std::vector<std::vector<Edit>> remaining;
  for (std::vector<Edit>& edits : unsynced_) {
    if (std::any_of(edits.begin(), edits.end(),
                    [&](const Edit& edit) { return edit.directory.get() == &node; })) {
      for (const Edit& edit : edits) apply_edit(edit.directory->synced_entries, edit);
    } else {
      remaining.push_back(std::move(edits));
    }
  }
  unsynced_ = std::move(remaining);
}

void SimulatedDisk::sync_all() {
  unsynced_.clear();
  for (const NodePtr& node : nodes()) {
    node->synced_entries = node->entries;
    if (node->cached_bytes) sync(*node);
  }
}

// Those that have a name, or may have one after a power cut, in a fixed order.
std::vector<SimulatedDisk::NodePtr> SimulatedDisk::nodes() const {
  std::vector<NodePtr> found;
  std::set<const Node*> seen;
  const auto add = [&](const NodePtr& node) {
    if (node && seen.insert(node.get()).second) found.push_back(node);
  };
  add(root_);
  for (const std::vector<Edit>& edits : unsynced_) {
    for (const Edit& edit : edits) {
      add(edit.directory);
      add(edit.node);
    }
  }
  for (size_t i = 0; i < found.size(); ++i) {
    const Node& node = *found[i];
    for (const auto& [name, child] : node.entries) add(child);
    for (const auto& [name, child] : node.synced_entries) add(child);
  }
  return found;
}

std::vector<size_t> SimulatedDisk::questions() const {
  std::vector<size_t> ways = in_order_ ? std::vector<size_t>{unsynced_.size() + 1}
                                       : std::vector<size_t>(unsynced_.size(), 2);
  for (const NodePtr& node : nodes()) {
    if (node->cached_bytes) ways.push_back(kFates);
  }
  return ways;
}

SimulatedDisk SimulatedDisk::outcome(const std::vector<size_t>& answers) const {
  SimulatedDisk disk = *this;
  const std::vector<NodePtr> all = disk.nodes();
  for (size_t i = 0; i < disk.unsynced_.size(); ++i) {
    if (in_order_ ? i >= answers[0] : answers[i] == 0) continue;
    for (const Edit& edit : disk.unsynced_[i]) apply_edit(edit.directory->synced_entries, edit);
  }
  size_t next = in_order_ ? 1 : disk.unsynced_.size();
  disk.unsynced_.clear();
  for (const NodePtr& node : all) {
    node->entries = node->synced_entries;
    if (!node->cached_bytes) continue;
    node->synced_bytes = std::make_shared<const std::string>(
        surviving_bytes(*node, static_cast<Fate>(answers[next++])));
    node->cached_bytes.reset();
    node->dirty.clear();
  }
  return disk;
}

SimulatedDisk SimulatedDisk::after_power_cut(uint64_t seed) const {
  std::mt19937_64 random(seed);
  return outcome(random_answers(questions(), random));
}

std::vector<SimulatedDisk> SimulatedDisk::power_cut_outcomes(size_t limit) const {
  const std::vector<size_t> ways = questions();
  size_t total = 1;
  for (const size_t count : ways) total = std::min(total * count, limit + 1);

  std::vector<SimulatedDisk> outcomes;
  std::set<uint64_t> seen;
  std::mt19937_64 random(ticks_);
  for (size_t i = 0; i < std::min(total, limit); ++i) {
    std::vector<size_t> answers = ways;
    // A sample still starts with the outcome in which everything is lost.
    if (total > limit && i > 0) {
      answers = random_answers(ways, random);
    } else {
      size_t rest = i;
      for (size_t q = 0; q < ways.size(); rest /= ways[q++]) answers[q] = rest % ways[q];
    }
    SimulatedDisk disk = outcome(answers);
    if (seen.insert(disk.fingerprint()).second) outcomes.push_back(std::move(disk));
  }
  return outcomes;
}

uint64_t SimulatedDisk::fingerprint() const {
  uint64_t sum = 0;
  visit_tree(*root_, "", [&](const std::string& path, const Node& node) {
    const std::hash<std::string> hash;
    sum = (sum * 1000003 ^ hash(path)) * 1000003 ^ hash(node.bytes());
  });
  return sum;
}

std::string SimulatedDisk::to_string() const {
  std::string text;
  visit_tree(*root_, "", [&](const std::string& path, const Node& node) {
    if (!node.is_directory) text += path + " (" + std::to_string(node.bytes().size()) + ")\n";
  });
  return text;
}

}  // namespace tfckpt::test
