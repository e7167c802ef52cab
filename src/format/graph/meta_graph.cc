// For each variable V the graph has a handle V, V/Read, and V/Assign, which takes its value
// from the one RestoreV2. That is also its initializer, as there is no other value to give.

#include "format/graph/meta_graph.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "format/graph/meta_graph_messages.h"
#include "format/graph/object_keys.h"
#include "format/message.h"
#include "tensor/views.h"
#include "tfckpt/names.h"

namespace tfckpt::internal {
namespace {

template <typename Value>
void add_attribute(meta::Node& node, const char* key, Value value) {
  auto& [name, attribute] = node.attributes.emplace_back();
  name = key;
  attribute.value = std::move(value);
}

// `key` within [A-Za-z0-9.][A-Za-z0-9_./-]*, and not ending in the slash of a scope.
std::string to_node_name(std::string_view key) {
  std::string name(without_variable_suffix(key));
  const auto is_alnum = [](char c) { return absl::ascii_isalnum(static_cast<unsigned char>(c)); };
  for (char& c : name) {
    if (!is_alnum(c) && c != '.' && c != '/' && c != '-') c = '_';
  }
  if (name.empty() || (!is_alnum(name.front()) && name.front() != '.')) name.insert(0, "v");
  if (name.back() == '/') name.push_back('_');
  return name;
}

class MetaGraphBuilder {
 public:
  MetaGraphBuilder(absl::Span<const GraphVariable> variables, meta::MetaGraph& graph)
      : variables_(variables), graph_(graph), names_(variables.size()) {
    // Keys that are good names come first, so that nothing else takes them.
    for (const bool exact : {true, false}) {
      for (size_t i = 0; i < variables.size(); ++i) {
        const std::string name = to_node_name(variables[i].key);
        if (exact == (name == without_variable_suffix(variables[i].key))) names_[i] = unique(name);
      }
    }
  }

  void add_variables_and_saver() {
    // With room for all the nodes, references to them stay good.
    graph_.nodes.reserve(kSaverNodes + kNodesPerVariable * variables_.size());
    meta::Node& filename = add_strings("save/Const", {}, {"model"});
    meta::Node& restore_all = add_node(unique("save/restore_all"), "NoOp");
    meta::Node& done = add_node(unique("save/done"), "Identity");
    done.inputs = {filename.name};
    add_attribute(done, "T", DType::kString);
    graph_.saver = {cat(filename.name, ":0"), cat(done.name, ":0"), restore_all.name};
    // The two ops below need at least one tensor.
    if (variables_.empty()) return;

    std::vector<std::string_view> all_keys;
    meta::Types types;
    for (const GraphVariable& variable : variables_) {
      all_keys.emplace_back(variable.key);
      types.types.push_back(variable.dtype);
    }
    const Shape list = {variables_.size()};
    meta::Node& keys = add_strings("save/names", list, std::move(all_keys));
    meta::Node& slices =
        add_strings("save/slices", list, std::vector<std::string_view>(variables_.size()));
    meta::Node& restore = add_node(unique("save/RestoreV2"), "RestoreV2");
    meta::Node& save = add_node(unique("save/SaveV2"), "SaveV2");
    for (meta::Node* op : {&restore, &save}) {
      op->inputs = {filename.name, keys.name, slices.name};
      add_attribute(*op, "dtypes", types);
    }
    done.inputs.push_back(cat("^", save.name));
    for (size_t i = 0; i < variables_.size(); ++i) {
      const meta::Variable variable = add_variable(i, cat(restore.name, ":", i));
      save.inputs.push_back(variable.snapshot_name);
      restore_all.inputs.push_back(cat("^", variable.initializer_name));
      collect("variables", variable);
      if (variable.trainable) collect("trainable_variables", variable);
      if (names_[i] == kGlobalStep && is_step_type(variables_[i].dtype, variables_[i].shape)) {
        collect("global_step", variable);
      }
    }
  }

  void add_objects(const std::vector<ObjectNode>& nodes) {
    HashMap<std::string_view, size_t> by_key;
    for (size_t i = 0; i < variables_.size(); ++i) by_key.emplace(variables_[i].key, i);
    for (const ObjectNode& node : nodes) {
      meta::Object object;
      for (const ObjectNode::Child& child : node.children) {
        object.children.emplace_back(child.node, child.name);
      }
      const auto found =
          node.attributes.empty() ? by_key.end() : by_key.find(node.attributes[0].checkpoint_key);
      if (found == by_key.end()) {
        // The loader sets attributes on the root, which a list would refuse.
        const bool is_list = &node != &nodes.front() && has_only_indexes(node);
        object.kind =
            meta::Object::UserObject{is_list ? "trackable_list_wrapper" : "_generic_user_object"};
      } else {
        const GraphVariable& variable = variables_[found->second];
        object.kind = meta::Object::SavedVariable{
            variable.dtype, {variable.shape}, variable.trainable, names_[found->second]};
      }
      graph_.objects.push_back(std::move(object));
    }
  }

 private:
  static constexpr size_t kSaverNodes = 7;
  static constexpr size_t kNodesPerVariable = 3;

  // Whether the children are "0" to "n-1", in any order.
  static bool has_only_indexes(const ObjectNode& node) {
    for (const ObjectNode::Child& child : node.children) {
      size_t index = 0;
      if (!absl::SimpleAtoi(child.name, &index) || index >= node.children.size() ||
          cat(index) != child.name) {
        return false;
      }
    }
    return !node.children.empty();
  }

  std::string unique(const std::string& wanted) {
    std::string name = wanted;
    while (!repeats_.try_emplace(name, 0).second) name = cat(wanted, "_", ++repeats_[wanted]);
    return name;
  }

  meta::Node& add_node(const std::string& name, const char* op) {
    return graph_.nodes.emplace_back(meta::Node{name, op, {}, {}});
  }

  meta::Node& add_strings(const char* name, const Shape& shape,
                          std::vector<std::string_view> strings) {
    meta::Node& node = add_node(unique(name), "Const");
    add_attribute(node, "dtype", DType::kString);
    add_attribute(node, "value", meta::StringTensor{{shape}, std::move(strings)});
    return node;
  }

  meta::Variable add_variable(size_t i, const std::string& restored_value) {
    const std::string& name = names_[i];
    meta::Node& handle = add_node(name, "VarHandleOp");
    meta::Node& read = add_node(unique(cat(name, "/Read")), "ReadVariableOp");
    meta::Node& assign = add_node(unique(cat(name, "/Assign")), "AssignVariableOp");
    for (meta::Node* node : {&handle, &read, &assign})
      add_attribute(*node, "dtype", variables_[i].dtype);
    add_attribute(handle, "shape", meta::Axes{variables_[i].shape});
    // Handles without a shared_name would all be the same variable.
    add_attribute(handle, "shared_name", name);
    read.inputs = {name};
    assign.inputs = {name, restored_value};
    return {cat(name, ":0"), assign.name, cat(read.name, ":0"), variables_[i].trainable};
  }

  void collect(std::string_view name, const meta::Variable& variable) {
    for (auto& [other, collection] : graph_.collections) {
      if (other == name) return collection.variables.push_back(variable);
    }
    graph_.collections.emplace_back(name, meta::Collection{{variable}});
  }

  const absl::Span<const GraphVariable> variables_;
  meta::MetaGraph& graph_;
  std::vector<std::string> names_;
  // Every node's name, and how often it has been asked for again.
  HashMap<std::string, size_t> repeats_;
};

template <typename Message>
absl::StatusOr<std::string> serialize_graph(const Message& message) {
  if (wire::encoded_size(message) <= std::numeric_limits<int32_t>::max())
    return wire::encode(message);
  return absl::ResourceExhaustedError("the graph of these variables passes the limit of 2 GiB");
}

}  // namespace

absl::StatusOr<std::string> encode_meta_graph(absl::Span<const GraphVariable> variables) {
  meta::MetaGraph graph;
  MetaGraphBuilder(variables, graph).add_variables_and_saver();
  return serialize_graph(graph);
}

absl::StatusOr<std::string> encode_saved_model(absl::Span<const GraphVariable> variables,
                                               const std::vector<ObjectNode>& objects,
                                               const std::vector<std::string>& tags) {
  meta::SavedModel model;
  model.graph.tags = tags;
  MetaGraphBuilder builder(variables, model.graph);
  builder.add_variables_and_saver();
  builder.add_objects(objects);
  return serialize_graph(model);
}

}  // namespace tfckpt::internal
