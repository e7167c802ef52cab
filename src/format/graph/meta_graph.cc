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
#include "format/arena_message.h"
#include "format/graph/object_keys.h"
#include "tensor/views.h"
#include "tfckpt/meta_graph.pb.h"
#include "tfckpt/names.h"

namespace tfckpt::internal {
namespace {

namespace meta = proto::meta;

void set_axes(meta::Shape& out, const Shape& shape) {
  for (const int64_t size : shape) out.add_axes()->set_size(size);
}

meta::Value& add_attr(meta::Node& node, const char* key) {
  meta::Node::Attr& attr = *node.add_attrs();
  attr.set_key(key);
  return *attr.mutable_value();
}

void add_type_attr(meta::Node& node, const char* key, DType dtype) {
  add_attr(node, key).set_type(static_cast<int32_t>(dtype));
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
    meta::Node& filename = add_strings("save/Const", {}, [](size_t) { return "model"; });
    meta::Node& restore_all = add_node(unique("save/restore_all"), "NoOp");
    meta::Node& done = add_node(unique("save/done"), "Identity");
    done.add_inputs(filename.name());
    add_type_attr(done, "T", DType::kString);

    meta::Saver& saver = *graph_.mutable_saver();
    saver.set_filename_tensor_name(cat(filename.name(), ":0"));
    saver.set_save_tensor_name(cat(done.name(), ":0"));
    saver.set_restore_op_name(restore_all.name());
    saver.set_max_to_keep(5);
    saver.set_keep_checkpoint_every_n_hours(10000);
    saver.set_version(2);
    // The two ops below need at least one tensor.
    if (variables_.empty()) return;

    const Shape list = {variables_.size()};
    meta::Node& keys = add_strings("save/names", list, [&](size_t i) { return variables_[i].key; });
    meta::Node& slices = add_strings("save/slices", list, [](size_t) { return ""; });
    meta::Node& restore = add_node(unique("save/RestoreV2"), "RestoreV2");
    meta::Node& save = add_node(unique("save/SaveV2"), "SaveV2");
    for (meta::Node* op : {&restore, &save}) {
      for (const meta::Node* input : {&filename, &keys, &slices}) op->add_inputs(input->name());
      meta::Value::List& types = *add_attr(*op, "dtypes").mutable_list();
      for (const GraphVariable& variable : variables_) {
        types.add_types(static_cast<int32_t>(variable.dtype));
      }
    }
    done.add_inputs(cat("^", save.name()));
    for (size_t i = 0; i < variables_.size(); ++i) {
      const meta::Variable variable = add_variable(i, cat(restore.name(), ":", i));
      save.add_inputs(variable.snapshot_name());
      restore_all.add_inputs(cat("^", variable.initializer_name()));
      collect("variables", variable);
      if (variable.trainable()) collect("trainable_variables", variable);
      if (names_[i] == kGlobalStep && is_step_type(variables_[i].dtype, variables_[i].shape)) {
        collect("global_step", variable);
      }
    }
  }

  void add_objects(const std::vector<ObjectNode>& nodes) {
    HashMap<std::string_view, size_t> by_key;
    for (size_t i = 0; i < variables_.size(); ++i) by_key.emplace(variables_[i].key, i);
    for (const ObjectNode& node : nodes) {
      meta::Object& object = *graph_.mutable_objects()->add_nodes();
      for (const ObjectNode::Child& child : node.children) {
        meta::Object::Child& edge = *object.add_children();
        edge.set_node_id(static_cast<int32_t>(child.node));
        edge.set_local_name(child.name);
      }
      const auto found =
          node.attributes.empty() ? by_key.end() : by_key.find(node.attributes[0].checkpoint_key);
      if (found == by_key.end()) {
        meta::Object::UserObject& user = *object.mutable_user_object();
        // The loader sets attributes on the root, which a list would refuse.
        const bool is_list = &node != &nodes.front() && has_only_indexes(node);
        user.set_identifier(is_list ? "trackable_list_wrapper" : "_generic_user_object");
        user.mutable_version()->set_producer(1);
        user.mutable_version()->set_min_consumer(1);
        continue;
      }
      const GraphVariable& variable = variables_[found->second];
      meta::Object::SavedVariable& saved = *object.mutable_variable();
      saved.set_dtype(static_cast<int32_t>(variable.dtype));
      set_axes(*saved.mutable_shape(), variable.shape);
      saved.set_trainable(variable.trainable);
      saved.set_name(names_[found->second]);
    }
  }

 private:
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
    meta::Node& node = *graph_.mutable_graph()->add_nodes();
    node.set_name(name);
    node.set_op(op);
    return node;
  }

  template <typename Element>
  meta::Node& add_strings(const char* name, const Shape& shape, Element element) {
    meta::Node& node = add_node(unique(name), "Const");
    add_type_attr(node, "dtype", DType::kString);
    meta::Value::Tensor& tensor = *add_attr(node, "value").mutable_tensor();
    tensor.set_dtype(static_cast<int32_t>(DType::kString));
    set_axes(*tensor.mutable_shape(), shape);
    const auto count = static_cast<size_t>(shape.num_elements());
    for (size_t i = 0; i < count; ++i) tensor.add_strings(std::string(element(i)));
    return node;
  }

  meta::Variable add_variable(size_t i, const std::string& restored_value) {
    const std::string& name = names_[i];
    meta::Node& handle = add_node(name, "VarHandleOp");
    meta::Node& read = add_node(unique(cat(name, "/Read")), "ReadVariableOp");
    meta::Node& assign = add_node(unique(cat(name, "/Assign")), "AssignVariableOp");
    for (meta::Node* node : {&handle, &read, &assign})
      add_type_attr(*node, "dtype", variables_[i].dtype);
    set_axes(*add_attr(handle, "shape").mutable_shape(), variables_[i].shape);
    // Handles without a shared_name would all be the same variable.
    add_attr(handle, "shared_name").set_text(name);
    read.add_inputs(name);
    assign.add_inputs(name);
    assign.add_inputs(restored_value);

    meta::Variable variable;
    variable.set_variable_name(cat(name, ":0"));
    variable.set_initializer_name(assign.name());
    variable.set_snapshot_name(cat(read.name(), ":0"));
    variable.set_is_resource(true);
    variable.set_trainable(variables_[i].trainable);
    return variable;
  }

  void collect(const char* name, const meta::Variable& variable) {
    meta::Collection* collection = nullptr;
    for (meta::Collection& other : *graph_.mutable_collections()) {
      if (other.name() == name) collection = &other;
    }
    if (collection == nullptr) {
      collection = graph_.add_collections();
      collection->set_name(name);
    }
    *collection->mutable_content()->mutable_list()->add_variables() = variable;
  }

  const absl::Span<const GraphVariable> variables_;
  meta::MetaGraph& graph_;
  std::vector<std::string> names_;
  // Every node's name, and how often it has been asked for again.
  HashMap<std::string, size_t> repeats_;
};

absl::StatusOr<std::string> serialize_graph(const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() <= std::numeric_limits<int32_t>::max())
    return message.SerializeAsString();
  return absl::ResourceExhaustedError("the graph of these variables passes the limit of 2 GiB");
}

}  // namespace

absl::StatusOr<std::string> encode_meta_graph(absl::Span<const GraphVariable> variables) {
  const ArenaMessage<meta::MetaGraph> arena;
  meta::MetaGraph& graph = *arena;
  MetaGraphBuilder(variables, graph).add_variables_and_saver();
  return serialize_graph(graph);
}

absl::StatusOr<std::string> encode_saved_model(absl::Span<const GraphVariable> variables,
                                               const std::vector<ObjectNode>& objects,
                                               const std::vector<std::string>& tags) {
  const ArenaMessage<meta::SavedModel> arena;
  meta::SavedModel& model = *arena;
  model.set_schema_version(1);
  meta::MetaGraph& graph = *model.add_meta_graphs();
  for (const std::string& tag : tags) graph.mutable_info()->add_tags(tag);
  MetaGraphBuilder builder(variables, graph);
  builder.add_variables_and_saver();
  builder.add_objects(objects);
  return serialize_graph(model);
}

}  // namespace tfckpt::internal
