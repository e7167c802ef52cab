#include "tfckpt/graph.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/reserved_names.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/variables.h"

namespace tfckpt {
namespace {

// The node that "node", "node:1" or "^node" names.
std::string_view graph_input_node(std::string_view input) {
  if (internal::starts_with(input, "^")) return input.substr(1);
  const size_t colon = input.find_last_not_of("0123456789");
  const bool indexed =
      colon != std::string_view::npos && colon + 1 < input.size() && input[colon] == ':';
  return indexed ? input.substr(0, colon) : input;
}

std::string enclosing_scope(std::string_view name) {
  const size_t slash = name.rfind('/');
  return std::string(name.substr(0, slash == std::string_view::npos ? 0 : slash));
}

// A variable may have any name, but a node's must be unique, UTF-8, and free of ':' and '^'.
std::string unused_node_name(std::string_view wanted, std::set<std::string>& taken) {
  std::string name = internal::replace_invalid_utf8(wanted);
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == ':' || c == '^'; }, '_');
  while (!taken.insert(name).second) name += '_';
  return name;
}

}  // namespace

absl::StatusOr<Graph> Graph::from_variables(const Variables& variables) try {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<TensorView> views, variables.views());
  Graph graph;
  std::set<std::string_view> drawn;  // The slices of one tensor share a name.
  std::set<std::string> taken;
  // The nodes in each scope. In this order a scope comes before the one that encloses it.
  std::map<std::string, std::vector<std::string>, std::greater<>> members;
  for (const TensorView& view : views) {
    if (view.name == kGlobalStep || internal::in_bookkeeping_scope(view.name)) continue;
    if (!drawn.insert(view.name).second) continue;
    const std::string name = unused_node_name(view.name, taken);
    graph.variable(name, view.shape, view.dtype);
    members[enclosing_scope(name)].push_back(name);
  }
  while (!members.empty()) {
    auto entry = members.extract(members.begin());
    const std::string& scope = entry.key();
    const std::string name = unused_node_name(scope.empty() ? "model" : scope + "/group", taken);
    graph.op(name, "Group", std::move(entry.mapped()));
    if (!scope.empty()) members[enclosing_scope(scope)].push_back(name);
  }
  return graph;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

Graph& Graph::input(std::string_view name, const Shape& shape, DType dtype) {
  return add({std::string(name), "Placeholder", {}, shape, dtype, {}});
}

Graph& Graph::variable(std::string_view name, const Shape& shape, DType dtype) {
  return add({std::string(name), "VariableV2", {}, shape, dtype, {}});
}

Graph& Graph::op(std::string_view name, std::string_view type, std::vector<std::string> inputs,
                 std::optional<Shape> shape) {
  return add({std::string(name),
              std::string(type),
              std::move(inputs),
              std::move(shape),
              DType::kInvalid,
              {}});
}

absl::Status Graph::status() const try {
  const auto refuse = [](const GraphNode& node, std::string_view why) {
    return absl::InvalidArgumentError(
        internal::cat("graph node ", internal::quote(node.name), " ", why));
  };
  std::set<std::string_view> names;
  for (const GraphNode& node : nodes_) {
    if (node.name.empty() || node.name.find_first_of(":^") != std::string::npos) {
      return refuse(node, "needs a name, without ':' or '^'");
    }
    if (node.op.empty()) return refuse(node, "needs an op");
    if (!internal::is_utf8(node.name) || !internal::is_utf8(node.op) ||
        !internal::is_utf8(node.device)) {
      return refuse(node, "has a name, op or device that is not UTF-8");
    }
    if (!names.insert(node.name).second) return refuse(node, "appears twice");
  }
  for (const GraphNode& node : nodes_) {
    for (const std::string& input : node.inputs) {
      if (names.count(graph_input_node(input)) == 0) {
        return refuse(
            node, internal::cat("has the input ", internal::quote(input), ", which names no node"));
      }
    }
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
