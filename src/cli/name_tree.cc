#include "cli/name_tree.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"

namespace tfckpt::cli {
namespace {

// Pads the numbers, so that "layer2" sorts before "layer10".
std::string natural_key(std::string_view name) {
  constexpr size_t kDigits = 20;
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0 && digits < kDigits) key.append(kDigits - digits, '0');
    key += name.substr(0, digits + 1);
    name.remove_prefix(std::min(digits + 1, name.size()));
  }
  return key;
}

class TreeBuilder {
 public:
  TreeBuilder(char separator, size_t depth, bool by_size)
      : separator_(separator), depth_(depth), by_size_(by_size) {}

  // Adds the lines for `tensors`, whose names agree in their first `start` bytes.
  void add(const std::vector<const LazyTensor*>& tensors, size_t start, size_t level,
           const std::string& indent) {
    const std::vector<Group> groups = group(tensors, start);
    for (const Group& entry : groups) {
      const bool last = &entry == &groups.back();
      const std::string branch = level == 0 ? "" : last ? "└─ " : "├─ ";
      const std::string& name = entry.tensors[0]->name;
      const bool is_scope = entry.tensors.size() > 1;
      const size_t end = is_scope ? common_scope_end(entry.tensors) : name.size();
      lines_.push_back(
          {indent + branch + name.substr(start, end - start), is_scope, entry.tensors});
      if (is_scope && level + 1 < depth_) {
        add(entry.tensors, end, level + 1, indent + (level == 0 ? "" : last ? "   " : "│  "));
      }
    }
  }

  std::vector<TreeLine> take() { return std::move(lines_); }

 private:
  struct Group {
    std::vector<const LazyTensor*> tensors;
    uint64_t bytes = 0;
  };

  std::vector<Group> group(const std::vector<const LazyTensor*>& tensors, size_t start) const {
    std::map<std::pair<std::string, std::string_view>, Group> by_part;
    for (const LazyTensor* tensor : tensors) {
      const std::string_view rest = std::string_view(tensor->name).substr(start);
      const std::string_view part =
          rest.substr(0, std::min(rest.find(separator_), rest.size()) + 1);
      Group& entry = by_part[{natural_key(part), part}];
      entry.tensors.push_back(tensor);
      entry.bytes = saturating_add(entry.bytes, tensor->bytes);
    }
    std::vector<Group> groups;
    groups.reserve(by_part.size());
    for (auto& [part, entry] : by_part) groups.push_back(std::move(entry));
    if (by_size_) {
      std::stable_sort(groups.begin(), groups.end(),
                       [](const Group& a, const Group& b) { return a.bytes > b.bytes; });
    }
    return groups;
  }

  size_t common_scope_end(const std::vector<const LazyTensor*>& tensors) const {
    std::string_view common = tensors[0]->name;
    for (const LazyTensor* tensor : tensors) {
      const auto ends =
          std::mismatch(common.begin(), common.end(), tensor->name.begin(), tensor->name.end());
      common = common.substr(0, static_cast<size_t>(ends.first - common.begin()));
    }
    return common.rfind(separator_) + 1;
  }

  const char separator_;
  const size_t depth_;
  const bool by_size_;
  std::vector<TreeLine> lines_;
};

}  // namespace

std::vector<TreeLine> name_tree(const std::vector<const LazyTensor*>& tensors, size_t depth,
                                bool by_size) {
  // Bounds the recursion, whatever the names are.
  constexpr size_t kDeepest = 100;
  const bool has_slash = std::any_of(tensors.begin(), tensors.end(), [](const LazyTensor* tensor) {
    return absl::StrContains(tensor->name, '/');
  });
  TreeBuilder builder(has_slash ? '/' : '.', std::min(depth, kDeepest), by_size);
  builder.add(tensors, 0, 0, "");
  return builder.take();
}

}  // namespace tfckpt::cli
