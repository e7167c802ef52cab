// Makes the graph of objects that a list of names implies.

#include <algorithm>
#include <optional>
#include <utility>

#include "base/hash_table.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/graph/object_keys.h"
#include "format/graph/object_nodes.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A name taken apart.
struct ObjectName {
  std::string_view whole;
  std::string_view path;
  std::string_view attribute;
  // Only a key has escapes.
  bool is_key = false;
};

ObjectName split_object_name(std::string_view name) {
  const size_t infix = name.rfind(kAttributeInfix);
  if (infix == std::string_view::npos) return {name, name, kVariableAttribute, false};
  return {name, name.substr(0, infix), name.substr(infix + kAttributeInfix.size()), true};
}

class ObjectNodesBuilder {
 public:
  explicit ObjectNodesBuilder(ObjectLayout layout) : layout_(layout) { add_node(); }

  absl::StatusOr<std::vector<ObjectNode>> build(absl::Span<const std::string_view> names) && {
    for (const std::string_view name : names) {
      if (!is_utf8(name)) {
        return absl::InvalidArgumentError(cat("the name ", quote(name),
                                              " is not UTF-8, so TensorFlow ",
                                              "could not read an object graph that has it"));
      }
      // The 0 is a placeholder until the node of this path is made.
      by_path_.emplace(split_object_name(name).path, 0);
    }
    std::vector<std::pair<ObjectName, SlotPath>> slots;
    for (const std::string_view whole : names) {
      const ObjectName name = split_object_name(whole);
      const std::optional<SlotPath> slot = split_slot_path(name.path);
      if (slot && layout_ == ObjectLayout::kCheckpoint) {
        slots.emplace_back(name, *slot);
      } else {
        TFCKPT_RETURN_IF_ERROR(attach(name, walk(name.path, name.is_key)));
      }
    }
    for (const auto& [name, slot] : slots) TFCKPT_RETURN_IF_ERROR(add_slot(name, slot));
    TFCKPT_RETURN_IF_ERROR(check_object_nodes(nodes_));
    return std::move(nodes_);
  }

 private:
  size_t add_node() {
    nodes_.emplace_back().has_checkpoint_values = true;
    return nodes_.size() - 1;
  }

  // The node at `path`, which is made with its ancestors if need be.
  size_t walk(std::string_view path, bool escaped) {
    size_t node = 0;
    for (size_t start = 0; !path.empty() && start <= path.size();) {
      size_t end = std::min(path.find('/', start), path.size());
      if (layout_ == ObjectLayout::kSavedModel && by_path_.contains(path.substr(0, end))) {
        end = path.size();
      }
      const std::string_view part = path.substr(start, end - start);
      std::string name = escaped ? unescape_path_part(part) : std::string(part);
      const auto [edge, is_new] = edges_.try_emplace({node, name}, nodes_.size());
      if (is_new) {
        add_node();
        nodes_[node].children.push_back({std::move(name), edge->second});
      }
      node = edge->second;
      start = end + 1;
    }
    return node;
  }

  absl::Status attach(const ObjectName& name, size_t node) {
    // A key and a plain name can be spelled alike and still lead to different nodes.
    const size_t namesake = by_path_[name.path];
    for (const ObjectNode::Attribute& other : nodes_[namesake != 0 ? namesake : node].attributes) {
      if (other.name != name.attribute) continue;
      return absl::InvalidArgumentError(
          cat(quote(name.whole), " is the same object as ", quote(other.checkpoint_key)));
    }
    by_path_[name.path] = node;
    // Recording the variable's plain name lets a tf.compat.v1.train.Saver restore it too.
    const std::string_view own = name.attribute == kVariableAttribute ? name.path : "";
    nodes_[node].attributes.push_back(
        {std::string(name.attribute), std::string(own), object_key(name.whole)});
    return absl::OkStatus();
  }

  absl::Status add_slot(const ObjectName& name, const SlotPath& slot) {
    const auto variable = by_path_.find(slot.variable);
    if (variable == by_path_.end() || variable->second == 0) {
      return absl::InvalidArgumentError(cat(quote(name.whole), " is a slot of ",
                                            quote(slot.variable),
                                            ", but no variable has that name"));
    }
    size_t node = by_path_[name.path];
    if (node == 0) {
      const size_t optimizer = walk(slot.optimizer, name.is_key);
      node = add_node();
      nodes_[optimizer].slots.push_back(
          {variable->second, name.is_key ? unescape_path_part(slot.slot) : std::string(slot.slot),
           node});
    }
    return attach(name, node);
  }

  const ObjectLayout layout_;
  std::vector<ObjectNode> nodes_;
  HashMap<std::pair<size_t, std::string>, size_t> edges_;
  HashMap<std::string_view, size_t> by_path_;
};

}  // namespace

std::string object_key(std::string_view name) {
  return split_object_name(name).is_key ? std::string(name) : cat(name, kVariableSuffix);
}

absl::StatusOr<std::vector<ObjectNode>> build_object_nodes(absl::Span<const std::string_view> names,
                                                           ObjectLayout layout) {
  return ObjectNodesBuilder(layout).build(names);
}

}  // namespace tfckpt::internal
