#include "format/graph/object_nodes.h"

#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/text.h"
#include "format/message.h"
#include "format/table/table.h"
#include "format/wire.h"

namespace tfckpt::internal {

// TensorFlow's TrackableObjectGraph is a list of nodes. Text is not checked for UTF-8.

template <>
inline constexpr auto wire::kFields<ObjectNode::Child> = [](auto& child, auto& field) {
  field(1, child.node, wire::Form::kLow32Bits);
  field(2, child.name);
};

template <>
inline constexpr auto wire::kFields<ObjectNode::Attribute> = [](auto& attribute, auto& field) {
  field(1, attribute.name);
  field(2, attribute.full_name);
  field(3, attribute.checkpoint_key);
};

template <>
inline constexpr auto wire::kFields<ObjectNode::Slot> = [](auto& slot, auto& field) {
  field(1, slot.variable, wire::Form::kLow32Bits);
  field(2, slot.name);
  field(3, slot.node, wire::Form::kLow32Bits);
};

// Two small messages inside a node, which ObjectNode keeps as members of its own.
template <typename Node>
struct RegisteredSaverOf {
  Node& node;
};

template <typename Node>
inline constexpr auto wire::kFields<RegisteredSaverOf<Node>> = [](auto& saver, auto& field) {
  field(1, saver.node.registered_saver);
  field(2, saver.node.registered_name);
};

struct BoolValue {
  bool value = false;
};

template <>
inline constexpr auto wire::kFields<BoolValue> =
    [](auto& flag, auto& field) { field(1, flag.value); };

template <>
inline constexpr auto wire::kFields<ObjectNode> = [](auto& node, auto& field) {
  constexpr bool kEncoding = wire::kEncoding<decltype(field)>;
  field(1, node.children);
  field(2, node.attributes);
  field(3, node.slots);
  RegisteredSaverOf<std::remove_reference_t<decltype(node)>> saver{node};
  if (!kEncoding || !node.registered_saver.empty() || !node.registered_name.empty()) {
    field(4, saver);
  }
  std::optional<BoolValue> has_values;
  if (node.has_checkpoint_values) has_values = {*node.has_checkpoint_values};
  field(5, has_values);
  if constexpr (!kEncoding) {
    if (has_values) node.has_checkpoint_values = has_values->value;
  }
};

namespace {

absl::Status object_graph_too_large() {
  return absl::ResourceExhaustedError("the object graph is larger than the limit of 1 GiB");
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
  std::vector<ObjectNode> nodes;
  if (is_padded_graph(bytes) || !wire::decode(bytes, nodes)) {
    return absl::DataLossError("the object graph is malformed");
  }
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
  return wire::encode(nodes);
}

}  // namespace tfckpt::internal
