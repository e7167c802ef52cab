#include "tfckpt/object_graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/hash_table.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/object_lookup.h"
#include "format/graph/object_keys.h"
#include "format/graph/object_nodes.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

// Finds the nodes of an object graph by name. The keys of its maps are views of `nodes_`.
class TFCKPT_HIDDEN ObjectGraph::Impl {
 public:
  explicit Impl(std::vector<ObjectNode> nodes) : nodes_(std::move(nodes)) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const ObjectNode::Child& child : nodes_[i].children) {
        children_.try_emplace({i, child.name}, child.node);
      }
      for (const ObjectNode::Slot& slot : nodes_[i].slots) {
        slots_[{slot.variable, slot.name}].push_back({i, slot.node});
      }
      const ObjectNode::Attribute* value = value_of(i);
      if (value != nullptr && !value->full_name.empty()) named_[value->full_name].push_back(i);
    }
  }

  const std::vector<ObjectNode>& nodes() const { return nodes_; }

  absl::StatusOr<std::string> key_of(const absl::StatusOr<size_t>& node,
                                     std::string_view sought) const {
    if (!node.ok()) return node.status();
    if (const ObjectNode::Attribute* value = value_of(*node)) return value->checkpoint_key;
    return absl::NotFoundError(internal::cat(
        internal::quote(sought), " is an object but no variable", describe_children(*node)));
  }

  absl::StatusOr<size_t> at_path(std::string_view path) const {
    const std::optional<internal::SlotPath> slot = internal::split_slot_path(path);
    if (!slot) return walk(path);
    TFCKPT_ASSIGN_OR_RETURN(const size_t variable, variable_at(slot->variable));
    TFCKPT_ASSIGN_OR_RETURN(const size_t optimizer, walk(slot->optimizer));
    return slot_of(variable, slot->variable, slot->slot, optimizer);
  }

  absl::StatusOr<size_t> with_name(std::string_view name) const {
    auto found = named_.find(name);
    if (found == named_.end() && internal::ends_with(name, ":0")) {
      found = named_.find(name.substr(0, name.size() - 2));
    }
    if (found == named_.end()) {
      return absl::NotFoundError(
          internal::cat("no variable has the own name ", internal::quote(name)));
    }
    return only(found->second, internal::cat("have the own name ", internal::quote(name)));
  }

  absl::StatusOr<size_t> variable_at(std::string_view path_or_name) const {
    absl::StatusOr<size_t> by_path = walk(path_or_name);
    if (by_path.ok() && value_of(*by_path) != nullptr) return by_path;
    absl::StatusOr<size_t> by_name = with_name(path_or_name);
    return absl::IsNotFound(by_name.status()) ? by_path : by_name;
  }

  absl::StatusOr<size_t> slot_of(size_t variable, std::string_view variable_name,
                                 std::string_view slot, std::optional<size_t> optimizer) const {
    auto found = slots_.find({variable, internal::unescape_path_part(slot)});
    if (found == slots_.end()) found = slots_.find({variable, slot});
    Nodes matches;
    if (found != slots_.end()) {
      for (const auto& [owner, node] : found->second) {
        if (optimizer.value_or(owner) == owner) matches.push_back(node);
      }
    }
    const std::string what =
        internal::cat("slot ", internal::quote(slot), " of ", internal::quote(variable_name));
    if (matches.empty()) return absl::NotFoundError(internal::cat("there is no ", what));
    return only(matches, internal::cat("are a ", what));
  }

 private:
  using Nodes = absl::InlinedVector<size_t, 1>;
  using Edge = std::pair<size_t, std::string_view>;

  static constexpr size_t kMostListed = 8;

  const ObjectNode::Attribute* value_of(size_t node) const {
    for (const ObjectNode::Attribute& attribute : nodes_[node].attributes) {
      if (attribute.name == internal::kVariableAttribute) return &attribute;
    }
    return nullptr;
  }

  absl::StatusOr<size_t> walk(std::string_view path) const {
    size_t node = 0;
    for (size_t start = 0; !path.empty() && start <= path.size();) {
      const size_t end = std::min(path.find('/', start), path.size());
      const std::string_view part = path.substr(start, end - start);
      auto child = children_.find({node, internal::unescape_path_part(part)});
      if (child == children_.end()) child = children_.find({node, part});
      if (child == children_.end()) {
        return absl::NotFoundError(
            internal::cat(start == 0 ? "the root" : internal::quote(path.substr(0, start - 1)),
                          " has no child ", internal::quote(part), describe_children(node)));
      }
      node = child->second;
      start = end + 1;
    }
    return node;
  }

  std::string describe_children(size_t node) const {
    const std::vector<ObjectNode::Child>& children = nodes_[node].children;
    if (children.empty()) return "";
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(children.size(), kMostListed); ++i)
      names.push_back(children[i].name);
    return internal::cat("; it has ", internal::quote_list(names),
                         children.size() > kMostListed ? " and more" : "");
  }

  absl::StatusOr<size_t> only(const Nodes& matches, std::string_view relation) const {
    if (matches.size() == 1) return matches.front();
    std::vector<std::string> paths;
    for (size_t i = 0; i < std::min(matches.size(), kMostListed); ++i) {
      const ObjectNode::Attribute* value = value_of(matches[i]);
      if (value != nullptr)
        paths.emplace_back(internal::without_variable_suffix(value->checkpoint_key));
    }
    return absl::FailedPreconditionError(internal::cat(matches.size(), " variables ", relation,
                                                       "; use a path, such as ",
                                                       internal::quote_list(paths)));
  }

  const std::vector<ObjectNode> nodes_;
  internal::HashMap<Edge, size_t> children_;
  internal::HashMap<std::string_view, Nodes> named_;
  // From a variable and a slot's name to each optimizer that has one, and that slot.
  internal::HashMap<Edge, absl::InlinedVector<std::pair<size_t, size_t>, 1>> slots_;
};

ObjectGraph::ObjectGraph(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<ObjectGraph> ObjectGraph::read(const CheckpointReader& reader) try {
  TFCKPT_RETURN_IF_ERROR(internal::Checkpoint::check_open(reader));
  return internal::read_object_graph(internal::Checkpoint::of(reader));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<ObjectGraph> ObjectGraph::parse(std::string_view bytes) try {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<ObjectNode> nodes, internal::parse_object_nodes(bytes));
  absl::StatusOr<ObjectGraph> graph = from_nodes(std::move(nodes));
  if (absl::IsInvalidArgument(graph.status())) return absl::DataLossError(graph.status().message());
  return graph;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<ObjectGraph> ObjectGraph::from_nodes(std::vector<ObjectNode> nodes) try {
  TFCKPT_RETURN_IF_ERROR(internal::check_object_nodes(nodes));
  return ObjectGraph(std::make_shared<const Impl>(std::move(nodes)));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

const std::vector<ObjectNode>& ObjectGraph::nodes() const { return impl_->nodes(); }

std::string ObjectGraph::serialize() const { return internal::serialize_object_nodes(nodes()); }

absl::StatusOr<std::string> ObjectGraph::find_by_path(std::string_view path) const try {
  return impl_->key_of(impl_->at_path(internal::without_variable_suffix(path)), path);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::string> ObjectGraph::find_by_name(std::string_view name) const try {
  return impl_->key_of(impl_->with_name(name), name);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::string> ObjectGraph::find_slot(std::string_view variable,
                                                   std::string_view slot) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t node,
                          impl_->variable_at(internal::without_variable_suffix(variable)));
  return impl_->key_of(impl_->slot_of(node, variable, slot, std::nullopt), slot);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

std::string slot_path(std::string_view variable, std::string_view optimizer,
                      std::string_view slot) {
  return internal::cat(internal::without_variable_suffix(variable), internal::kSlotInfix, optimizer,
                       "/", slot);
}

}  // namespace tfckpt
