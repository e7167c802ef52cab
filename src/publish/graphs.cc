#include "publish/graphs.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "format/bundle/tensor_messages.h"
#include "format/graph/meta_graph.h"
#include "format/graph/object_keys.h"
#include "format/graph/object_nodes.h"
#include "format/stored_dtype.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

template <typename T>
TensorView owned_scalar(std::string_view name, T value) {
  const auto held = std::make_shared<T>(std::move(value));
  TensorView view;
  view.name = name;
  view.dtype = kDTypeOf<T>;
  view.data = held.get();
  view.keep_alive = held;
  view.read_only = true;
  return view;
}

// Gives `objects` their keys, and returns their graph. The slices of a tensor are one object.
absl::StatusOr<std::vector<ObjectNode>> key_as_objects(const std::vector<TensorView*>& objects,
                                                       ObjectLayout layout) {
  std::vector<std::string_view> names;
  HashSet<std::string_view> sliced;
  for (const TensorView* view : objects) {
    if (view->name == kObjectGraphKey) {
      return absl::InvalidArgumentError(
          cat("the name ", quote(kObjectGraphKey), " is needed for the object graph"));
    }
    if (!view->box || sliced.insert(view->name).second) names.push_back(view->name);
  }
  TFCKPT_ASSIGN_OR_RETURN(std::vector<ObjectNode> nodes, build_object_nodes(names, layout));
  for (TensorView* view : objects) {
    view->name = object_key(view->name);
    TFCKPT_RETURN_IF_ERROR(check_name_size(view->name));
  }
  return nodes;
}

// TensorFlow stores these dtypes too, but has no kernel that assigns them to a variable.
bool fits_in_variable(DType dtype) {
  for (const DType barred : {DType::kQInt16, DType::kQUInt16, DType::kFloat8E4M3FNUZ,
                             DType::kFloat8E4M3B11FNUZ, DType::kFloat8E5M2FNUZ}) {
    if (dtype == barred) return false;
  }
  return stored_dtype(dtype) <= DType::kUInt4;
}

absl::StatusOr<std::vector<GraphVariable>> graph_variables(absl::Span<const TensorView> views) {
  std::vector<GraphVariable> variables;
  HashSet<std::string_view> sliced;
  for (const TensorView& view : views) {
    if (view.name == kObjectGraphKey || (view.box && !sliced.insert(view.name).second)) continue;
    if (!fits_in_variable(view.dtype)) {
      return absl::InvalidArgumentError(
          cat("TensorFlow has no variables of ", dtype_name(view.dtype),
              ", so it could not load a graph with ", quote(without_variable_suffix(view.name)),
              "; store that as another dtype"));
    }
    const DType dtype = stored_dtype(view.dtype);
    const bool trainable = is_floating(dtype) && !view.frozen && !is_bookkeeping(view.name) &&
                           !split_slot_path(view.name);
    variables.push_back({view.name, dtype, view.shape, trainable});
  }
  return variables;
}

}  // namespace

absl::Status make_object_based(std::vector<TensorView>& views, int64_t save_counter, size_t bound) {
  const bool has_counter = std::any_of(views.begin(), views.end(), [](const TensorView& view) {
    return without_variable_suffix(view.name) == kSaveCounter;
  });
  if (!has_counter) views.push_back(owned_scalar(kSaveCounter, save_counter));
  std::vector<TensorView*> objects;
  for (size_t i = 0; i < bound; ++i) {
    if (!in_bookkeeping_scope(views[i].name)) objects.push_back(&views[i]);
  }
  if (!has_counter) objects.push_back(&views.back());
  TFCKPT_ASSIGN_OR_RETURN(const auto nodes, key_as_objects(objects, ObjectLayout::kCheckpoint));
  views.push_back(owned_scalar(kObjectGraphKey, serialize_object_nodes(nodes)));
  return absl::OkStatus();
}

absl::StatusOr<std::string> make_meta_graph(absl::Span<const TensorView> views) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<GraphVariable> variables, graph_variables(views));
  return encode_meta_graph(variables);
}

absl::StatusOr<std::string> make_saved_model(std::vector<TensorView>& views,
                                             const std::vector<std::string>& tags) {
  std::vector<TensorView*> objects;
  objects.reserve(views.size());
  for (TensorView& view : views) {
    // Such a tensor belongs to a Python object that only its own class can restore.
    if (!ends_with(object_key(view.name), kVariableSuffix)) {
      return absl::InvalidArgumentError(cat(quote(view.name), " is not the key of a variable"));
    }
    objects.push_back(&view);
  }
  TFCKPT_ASSIGN_OR_RETURN(const auto nodes, key_as_objects(objects, ObjectLayout::kSavedModel));
  views.push_back(owned_scalar(kObjectGraphKey, serialize_object_nodes(nodes)));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<GraphVariable> variables, graph_variables(views));
  return encode_saved_model(variables, nodes, tags);
}

}  // namespace tfckpt::internal
