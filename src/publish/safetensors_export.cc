// From live variables to the tensors of a published model.

#include "tfckpt/safetensors.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/lazy_cast.h"
#include "checkpoint/optimizer_state.h"
#include "io/files.h"
#include "publish/model_writer.h"
#include "publish/safetensors_writer.h"
#include "tensor/joined_view.h"
#include "tensor/mapped_names.h"
#include "tensor/rearranged_view.h"
#include "tensor/variable_set.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// One name of a variable. The names of a tied weight share their list of views.
struct NamedVariable {
  std::string name;
  // Its slices, or the one view of all of it.
  const std::vector<TensorView>* views = nullptr;
};

class ExportPlan {
 public:
  explicit ExportPlan(const SafetensorsOptions& options)
      : options_(options), mapping_(options.mapping), metadata_(options.metadata) {}

  absl::Status make(const VariableSet& variables) {
    TFCKPT_RETURN_IF_ERROR(check_options());
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<NamedVariable> all, list(variables));
    const std::vector<NamedVariable> chosen = choose(all);
    if (chosen.empty()) {
      return absl::InvalidArgumentError(
          all.empty() ? "there are no variables"
                      : cat("the options leave out every variable, such as ", quote(all[0].name)));
    }
    TFCKPT_RETURN_IF_ERROR(check_transposes(all));
    for (const NamedVariable& variable : chosen) TFCKPT_RETURN_IF_ERROR(add(variable));
    return absl::OkStatus();
  }

  absl::Status write(FileSystem& fs, PathView path) && {
    return write_model(fs, std::move(tensors_),
                       {std::string(path), /*replace=*/true, options_.max_shard_bytes,
                        std::move(metadata_), options_.transfer});
  }

 private:
  absl::Status check_options() const {
    if (options_.float_dtype && !is_floating(*options_.float_dtype)) {
      return absl::InvalidArgumentError(cat("SafetensorsOptions::float_dtype is ",
                                            dtype_name(*options_.float_dtype),
                                            ", which is not floating-point"));
    }
    for (const auto& [key, value] : metadata_) {
      if (is_utf8(key) && is_utf8(value)) continue;
      return absl::InvalidArgumentError(cat("the metadata ", quote(key), " is not UTF-8"));
    }
    return absl::OkStatus();
  }

  // In the order of binding, which keeps a layer's tensors together in a shard.
  absl::StatusOr<std::vector<NamedVariable>> list(const VariableSet& variables) {
    TFCKPT_ASSIGN_OR_RETURN(VariableSet::Listing listing, variables.list());
    std::vector<NamedVariable> all;
    for (TensorView& view : listing.views) {
      std::vector<TensorView>& views = by_name_[view.name];
      if (views.empty()) all.push_back({view.name, &views});
      views.push_back(std::move(view));
    }
    std::vector<std::vector<std::string>> ties;
    for (Source* source : variables.sources()) TFCKPT_RETURN_IF_ERROR(source->list_ties(ties));
    for (const std::vector<std::string>& names : ties) {
      for (size_t i = 1; i < names.size(); ++i) {
        const auto listed = by_name_.find(names[0]);
        if (listed != by_name_.end()) all.push_back({names[i], &listed->second});
      }
    }
    return all;
  }

  std::vector<NamedVariable> choose(const std::vector<NamedVariable>& all) const {
    std::vector<LazyTensor> described(options_.weights_only ? all.size() : 0);
    for (size_t i = 0; i < described.size(); ++i) {
      described[i].name = all[i].name;
      described[i].dtype = all[i].views->front().dtype;
      described[i].shape = all[i].views->front().shape;
    }
    const std::vector<bool> is_state = optimizer_state(described);
    std::vector<NamedVariable> chosen;
    for (size_t i = 0; i < all.size(); ++i) {
      if (options_.weights_only && (is_state[i] || is_loop_state(described[i]))) continue;
      if (!leaves_alone(mapping_, all[i].name)) chosen.push_back(all[i]);
    }
    return chosen;
  }

  // After a slip in its pattern, a square matrix would be published untransposed with no error.
  absl::Status check_transposes(const std::vector<NamedVariable>& all) const {
    for (const Mapping::Transpose& rule : mapping_.transposes) {
      const auto matches = [&](const NamedVariable& variable) {
        return matches_variable(mapping_, rule.pattern, variable.name);
      };
      if (std::any_of(all.begin(), all.end(), matches)) continue;
      return absl::InvalidArgumentError(
          cat("the transpose for ", quote(rule.pattern), " matches no variable"));
    }
    return absl::OkStatus();
  }

  absl::Status add(const NamedVariable& variable) {
    const TensorView& first = variable.views->front();
    LazyTensor tensor;
    tensor.name = published_name(mapping_, variable.name).value_or("");
    tensor.dtype = first.dtype;
    const auto [owner, is_new] = owners_.emplace(tensor.name, variable.name);
    if (!is_new) {
      return absl::InvalidArgumentError(cat(quote(owner->second), " and ", quote(variable.name),
                                            " would both be called ", quote(tensor.name)));
    }
    if (holds_strings(first.dtype)) return check_fits(variable, tensor);

    const std::string subject = "variable " + quote(variable.name);
    std::vector<int> order;
    if (const Mapping::Transpose* rule = transpose_for(mapping_, variable.name)) {
      const absl::StatusOr<std::vector<int>> axes = axis_order(rule->axes, first.shape);
      TFCKPT_RETURN_IF_ERROR(annotate(axes.status(), subject));
      order = inverse_order(*axes);
    }
    const bool in_memory = !first.copier && !first.box && byte_size(first) != 0;
    const Identity identity(in_memory ? static_cast<const void*>(first.data) : variable.views,
                            first.dtype, {first.shape.begin(), first.shape.end()}, order);
    if (const auto [stored, added] = stored_as_.emplace(identity, tensor.name); !added) {
      metadata_[tensor.name] = stored->second;
      return check_fits(variable, tensor);
    }

    absl::StatusOr<TensorView> view = whole_of(*variable.views, order);
    TFCKPT_RETURN_IF_ERROR(annotate(view.status(), subject));
    tensor.shape = view->shape;
    tensor.bytes = byte_size(*view);
    tensor.view = std::make_shared<TensorView>(*std::move(view));
    if (options_.float_dtype && is_floating(tensor.dtype)) {
      TFCKPT_RETURN_IF_ERROR(cast_lazily(tensor, *options_.float_dtype));
    }
    TFCKPT_RETURN_IF_ERROR(check_fits(variable, tensor));
    tensors_.push_back(std::move(tensor));
    return absl::OkStatus();
  }

  // With its axes in this `order`, unless that is empty.
  static absl::StatusOr<TensorView> whole_of(std::vector<TensorView> views,
                                             const std::vector<int>& order) {
    for (size_t i = 0; i < views.size() && !order.empty(); ++i) {
      TFCKPT_ASSIGN_OR_RETURN(views[i], transposed_view(views[i], order));
    }
    if (!views[0].box) return std::move(views[0]);
    absl::StatusOr<TensorView> whole = joined_view(std::move(views));
    if (whole.ok()) return whole;
    return absl::Status(whole.status().code(),
                        cat("the slices in this process do not make up the whole (",
                            whole.status().message(), "). If other ranks have the rest, save a ",
                            "checkpoint, and export that with `tfckpt convert`"));
  }

  static absl::Status check_fits(const NamedVariable& variable, const LazyTensor& tensor) {
    const std::string why = why_not_in_safetensors(tensor);
    if (why.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(cat(
        "variable ", quote(variable.name), ": ", why, "; leave it out with SafetensorsOptions::",
        is_loop_state(tensor) ? "weights_only" : "mapping.ignore"));
  }

  // The same for the names of one weight: where it is, its dtype, its shape and its order of axes.
  using Identity = std::tuple<const void*, DType, std::vector<int64_t>, std::vector<int>>;

  const SafetensorsOptions& options_;
  const Mapping& mapping_;
  std::map<std::string, std::string> metadata_;
  std::map<std::string, std::vector<TensorView>> by_name_;
  // From each published name to its variable's.
  std::map<std::string, std::string> owners_;
  std::map<Identity, std::string> stored_as_;
  std::vector<LazyTensor> tensors_;
};

}  // namespace
}  // namespace internal

absl::Status export_safetensors(const Variables& variables, PathView path,
                                const SafetensorsOptions& options) try {
  if (std::string_view(path).empty()) {
    return absl::InvalidArgumentError("the path of an export is empty");
  }
  internal::ExportPlan plan(options);
  TFCKPT_RETURN_IF_ERROR(internal::annotate(plan.make(*internal::VariableSet::of(variables)),
                                            internal::cat("cannot export to ", path)));
  return std::move(plan).write(*internal::file_system_for(path, options.file_system), path);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
