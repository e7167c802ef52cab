#include "format/graph/object_nodes.h"

#include <cstdint>
#include <utility>

#include "base/text.h"
#include "format/arena_message.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "tfckpt/object_graph.pb.h"

namespace tfckpt::internal {
namespace {

absl::Status object_graph_too_large() {
  return absl::ResourceExhaustedError("the object graph is larger than the limit of 1 GiB");
}

// A negative id becomes one that no graph has.
size_t node_index(int32_t id) { return static_cast<uint32_t>(id); }

ObjectNode node_from_message(const proto::objects::Node& message) {
  ObjectNode node;
  for (const auto& child : message.children()) {
    node.children.push_back({child.local_name(), node_index(child.node_id())});
  }
  for (const auto& attribute : message.attributes()) {
    node.attributes.push_back(
        {attribute.name(), attribute.full_name(), attribute.checkpoint_key()});
  }
  for (const auto& slot : message.slot_variables()) {
    node.slots.push_back({node_index(slot.original_variable_node_id()), slot.slot_name(),
                          node_index(slot.slot_variable_node_id())});
  }
  node.registered_saver = message.registered_saver().name();
  node.registered_name = message.registered_saver().object_name();
  if (message.has_has_checkpoint_values()) {
    node.has_checkpoint_values = message.has_checkpoint_values().value();
  }
  return node;
}

void node_to_message(const ObjectNode& node, proto::objects::Node& message) {
  for (const ObjectNode::Child& child : node.children) {
    auto& out = *message.add_children();
    out.set_node_id(static_cast<int32_t>(child.node));
    out.set_local_name(child.name);
  }
  for (const ObjectNode::Attribute& attribute : node.attributes) {
    auto& out = *message.add_attributes();
    out.set_name(attribute.name);
    out.set_full_name(attribute.full_name);
    out.set_checkpoint_key(attribute.checkpoint_key);
  }
  for (const ObjectNode::Slot& slot : node.slots) {
    auto& out = *message.add_slot_variables();
    out.set_original_variable_node_id(static_cast<int32_t>(slot.variable));
    out.set_slot_name(slot.name);
    out.set_slot_variable_node_id(static_cast<int32_t>(slot.node));
  }
  if (!node.registered_saver.empty() || !node.registered_name.empty()) {
    message.mutable_registered_saver()->set_name(node.registered_saver);
    message.mutable_registered_saver()->set_object_name(node.registered_name);
  }
  if (node.has_checkpoint_values) {
    message.mutable_has_checkpoint_values()->set_value(*node.has_checkpoint_values);
  }
}

// Every node and edge takes about 100 bytes in memory, but may take only 2 in the message.
// In a real graph each has a name or is named by another, which takes more.
bool is_padded_graph(std::string_view bytes) {
  uint64_t items = 0;
  for (wire::Fields nodes(bytes); nodes.next(); ++items) {
    if (nodes.tag() != wire::tag(1, wire::kBytes)) continue;
    for (wire::Fields parts(nodes.bytes()); parts.next();) ++items;
  }
  return items > 65536 + bytes.size() / 3;
}

}  // namespace

absl::StatusOr<std::vector<ObjectNode>> parse_object_nodes(std::string_view bytes) {
  if (bytes.size() > kMaxIndexBytes) return object_graph_too_large();
  const ArenaMessage<proto::objects::Graph> arena;
  proto::objects::Graph& graph = *arena;
  if (is_padded_graph(bytes) ||
      !graph.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::DataLossError("the object graph is malformed");
  }
  std::vector<ObjectNode> nodes;
  nodes.reserve(static_cast<size_t>(graph.nodes_size()));
  for (const auto& message : graph.nodes()) nodes.push_back(node_from_message(message));
  return nodes;
}

absl::Status check_object_nodes(const std::vector<ObjectNode>& nodes) {
  if (nodes.empty()) return absl::InvalidArgumentError("the object graph has no root");
  // An upper bound on the bytes of tags, lengths and ids around each name.
  constexpr uint64_t kFraming = 24;
  uint64_t bytes = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto dangling = [&](std::string_view name) {
      return absl::InvalidArgumentError(cat(quote(name), " of node ", i, " leads outside the ",
                                            nodes.size(), " nodes of the object graph"));
    };
    bytes += kFraming + nodes[i].registered_saver.size() + nodes[i].registered_name.size();
    for (const ObjectNode::Child& child : nodes[i].children) {
      if (child.node >= nodes.size()) return dangling(child.name);
      bytes += kFraming + child.name.size();
    }
    for (const ObjectNode::Slot& slot : nodes[i].slots) {
      if (slot.variable >= nodes.size() || slot.node >= nodes.size()) return dangling(slot.name);
      bytes += kFraming + slot.name.size();
    }
    for (const ObjectNode::Attribute& attribute : nodes[i].attributes) {
      bytes += kFraming + attribute.name.size() + attribute.full_name.size() +
               attribute.checkpoint_key.size();
    }
  }
  return bytes <= kMaxIndexBytes ? absl::OkStatus() : object_graph_too_large();
}

std::string serialize_object_nodes(const std::vector<ObjectNode>& nodes) {
  const ArenaMessage<proto::objects::Graph> arena;
  proto::objects::Graph& graph = *arena;
  for (const ObjectNode& node : nodes) node_to_message(node, *graph.add_nodes());
  return graph.SerializeAsString();
}

}  // namespace tfckpt::internal
