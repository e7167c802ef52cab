#include "cli/rewrite/graph_update.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/erase.h"
#include "base/text.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// The first tensor whose name starts with an attribute's key.
const PlannedTensor* planned_for_key(const std::vector<PlannedTensor>& plan,
                                     const std::string& key) {
  const auto planned =
      std::partition_point(plan.begin(), plan.end(),
                           [&](const PlannedTensor& other) { return other.source_name < key; });
  return planned != plan.end() && internal::starts_with(planned->source_name, key) ? &*planned
                                                                                   : nullptr;
}

// False if a new name cannot be an attribute's key.
bool update_attributes(const std::vector<PlannedTensor>& plan, ObjectNode& node) {
  std::vector<ObjectNode::Attribute> kept;
  for (ObjectNode::Attribute& attribute : node.attributes) {
    const PlannedTensor* planned = planned_for_key(plan, attribute.checkpoint_key);
    if (planned != nullptr && !planned->left_out.empty()) continue;
    if (planned != nullptr && planned->result.name != planned->source_name) {
      absl::string_view key = planned->result.name;
      if (!absl::ConsumeSuffix(&key, internal::to_absl(planned->source_name.substr(
                                         attribute.checkpoint_key.size()))) ||
          !absl::StrContains(key, "/.ATTRIBUTES/")) {
        return false;
      }
      attribute.checkpoint_key = std::string(key);
    }
    kept.push_back(std::move(attribute));
  }
  node.attributes = std::move(kept);
  return true;
}

// Whether each node has tensors, or leads to one that has.
std::vector<bool> nodes_with_values(const std::vector<ObjectNode>& nodes) {
  std::vector<std::vector<size_t>> parents(nodes.size());
  std::vector<size_t> pending;
  for (size_t id = 0; id < nodes.size(); ++id) {
    for (const ObjectNode::Child& child : nodes[id].children) parents[child.node].push_back(id);
    for (const ObjectNode::Slot& slot : nodes[id].slots) parents[slot.node].push_back(id);
    if (!nodes[id].attributes.empty() || !nodes[id].registered_saver.empty()) pending.push_back(id);
  }
  std::vector<bool> has_values(nodes.size());
  while (!pending.empty()) {
    const size_t id = pending.back();
    pending.pop_back();
    if (!has_values[id]) pending.insert(pending.end(), parents[id].begin(), parents[id].end());
    has_values[id] = true;
  }
  return has_values;
}

// Emptied nodes stay in the list, so that the others keep their numbers.
void cut_off_emptied(const std::vector<bool>& had_values, std::vector<ObjectNode>& nodes) {
  const std::vector<bool> has_values = nodes_with_values(nodes);
  const auto cut = [&](auto& edges) {
    internal::erase_where(
        edges, [&](const auto& edge) { return had_values[edge.node] && !has_values[edge.node]; });
  };
  for (size_t id = 0; id < nodes.size(); ++id) {
    cut(nodes[id].children);
    cut(nodes[id].slots);
    if (had_values[id] && !has_values[id]) nodes[id].has_checkpoint_values = false;
  }
}

}  // namespace

absl::Status update_object_graph(const std::vector<PlannedTensor>& plan, PlannedTensor& graph) {
  if (std::all_of(plan.begin(), plan.end(), [](const PlannedTensor& planned) {
        return planned.left_out.empty() && planned.result.name == planned.source_name;
      })) {
    return absl::OkStatus();
  }
  TFCKPT_ASSIGN_OR_RETURN(const Tensor stored, graph.result.load());
  TFCKPT_ASSIGN_OR_RETURN(const auto strings, stored.values<std::string>());
  TFCKPT_ASSIGN_OR_RETURN(const ObjectGraph before, ObjectGraph::parse(strings[0]));
  std::vector<ObjectNode> nodes = before.nodes();
  for (ObjectNode& node : nodes) {
    if (update_attributes(plan, node)) continue;
    graph.left_out = "the new names are not object-based";
    return absl::OkStatus();
  }
  cut_off_emptied(nodes_with_values(before.nodes()), nodes);

  TFCKPT_ASSIGN_OR_RETURN(const ObjectGraph after, ObjectGraph::from_nodes(std::move(nodes)));
  const std::vector<std::string> value = {after.serialize()};
  graph.result.bytes = value[0].size();
  graph.result.load = [value] { return Tensor::from_values(value, {}); };
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
