#include "c/bindings.h"

#include <optional>
#include <utility>

#include "base/text.h"
#include "c/calls.h"
#include "tensor/variable_set.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::c {
namespace {

using internal::VariableSet;

// As call(), but the set keeps the failure. Otherwise a caller who checks only at the end would
// save checkpoints that lack a variable.
int change(tfckpt_variables* variables, std::initializer_list<Required> arguments,
           absl::FunctionRef<absl::Status(VariableSet&)> body) {
  return call({{"variables", variables}}, [&] {
    const std::shared_ptr<VariableSet> set = VariableSet::of(variables->variables);
    set->fail(attempt(arguments, [&] { return body(*set); }));
    return set->status();
  });
}

// A view without memory.
absl::StatusOr<TensorView> layout_of(const char* name, int dtype, const int64_t* shape,
                                     size_t rank) {
  TensorView view;
  view.name = name;
  view.dtype = static_cast<DType>(dtype);
  const std::string variable = "variable " + internal::quote(name);
  if (dtype_size(view.dtype) == 0) {
    return absl::InvalidArgumentError(internal::cat(
        variable, " cannot have dtype ", dtype,
        dtype == TFCKPT_STRING ? "; bind a string with tfckpt_variables_add_string" : ""));
  }
  const absl::StatusOr<Shape> sizes = shape_from("shape", shape, rank);
  if (!sizes.ok()) return internal::annotate(sizes.status(), variable);
  view.shape = *sizes;
  return view;
}

absl::Status check_layout(TensorView view) {
  view.data = &view;  // Any address will do.
  return internal::check_view(view);
}

// The arguments that place a slice in its tensor.
struct Cut {
  const int64_t* whole;
  const int64_t* start;
};

int bind_elements(tfckpt_variables* variables, const char* name, int dtype,
                  std::initializer_list<Required> arguments, Address address,
                  std::optional<Cut> cut, const int64_t* shape, size_t rank) {
  return change(variables, arguments, [&](VariableSet& set) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(TensorView view, layout_of(name, dtype, shape, rank));
    if (cut) {
      TFCKPT_ASSIGN_OR_RETURN(const Shape start, shape_from("start", cut->start, rank));
      view.box = Box{start, view.shape};
      TFCKPT_ASSIGN_OR_RETURN(view.shape, shape_from("whole", cut->whole, rank));
    }
    TFCKPT_RETURN_IF_ERROR(check_layout(view));
    if (address.indirect == nullptr && address.fixed == nullptr &&
        view.held_shape().num_elements() != 0) {
      return absl::InvalidArgumentError(
          internal::cat("`data` is NULL for variable ", internal::quote(name),
                        "; tfckpt_variables_add_indirect binds memory that comes later"));
    }
    auto source = addressed_source(std::move(view), address, variables->device);
    cut ? set.add(std::move(source)) : set.add_named(name, std::move(source));
    return absl::OkStatus();
  });
}

}  // namespace

TFCKPT_C_API tfckpt_variables* tfckpt_variables_new() {
  tfckpt_variables* variables = nullptr;
  call({}, [&] {
    variables = new tfckpt_variables;
    return absl::OkStatus();
  });
  return variables;
}

TFCKPT_C_API void tfckpt_variables_free(tfckpt_variables* variables) { delete variables; }

TFCKPT_C_API int tfckpt_variables_add(tfckpt_variables* variables, const char* name, int dtype,
                                      void* data, const int64_t* shape, size_t rank) {
  return bind_elements(variables, name, dtype, {{"name", name}}, {data, nullptr}, std::nullopt,
                       shape, rank);
}

TFCKPT_C_API int tfckpt_variables_add_indirect(tfckpt_variables* variables, const char* name,
                                               int dtype, void** data, const int64_t* shape,
                                               size_t rank) {
  return bind_elements(variables, name, dtype, {{"name", name}, {"data", data}}, {nullptr, data},
                       std::nullopt, shape, rank);
}

TFCKPT_C_API int tfckpt_variables_add_slice(tfckpt_variables* variables, const char* name,
                                            int dtype, void* data, const int64_t* whole,
                                            const int64_t* start, const int64_t* shape,
                                            size_t rank) {
  return bind_elements(variables, name, dtype, {{"name", name}}, {data, nullptr}, Cut{whole, start},
                       shape, rank);
}

TFCKPT_C_API int tfckpt_variables_add_slice_indirect(tfckpt_variables* variables, const char* name,
                                                     int dtype, void** data, const int64_t* whole,
                                                     const int64_t* start, const int64_t* shape,
                                                     size_t rank) {
  return bind_elements(variables, name, dtype, {{"name", name}, {"data", data}}, {nullptr, data},
                       Cut{whole, start}, shape, rank);
}

TFCKPT_C_API int tfckpt_variables_add_resizable(tfckpt_variables* variables, const char* name,
                                                int dtype, void** data, int64_t* rows,
                                                const int64_t* row, size_t row_rank) {
  const auto add = [&](VariableSet& set) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const TensorView one_row, layout_of(name, dtype, row, row_rank));
    TFCKPT_RETURN_IF_ERROR(check_layout(one_row));
    if (one_row.shape.num_elements() == 0 || variables->device) {
      return absl::InvalidArgumentError(
          internal::cat("resizable variable ", internal::quote(name),
                        variables->device ? " must be in host memory" : " has empty rows"));
    }
    std::shared_ptr<RowCount>& count = variables->row_counts[rows];
    if (!count) count = std::make_shared<RowCount>(RowCount{rows, std::nullopt});
    set.add_named(name, malloc_table_source(name, one_row.dtype, data, count, one_row.shape));
    return absl::OkStatus();
  };
  return change(variables, {{"name", name}, {"data", data}, {"rows", rows}}, add);
}

TFCKPT_C_API int tfckpt_variables_add_string(tfckpt_variables* variables, const char* name,
                                             char* text, size_t capacity) {
  return change(variables, {{"name", name}, {"text", text}}, [&](VariableSet& set) {
    set.add_named(name, c_string_source(name, text, capacity));
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_variables_use_device(tfckpt_variables* variables, tfckpt_copy_fn to_host,
                                             tfckpt_copy_fn from_host, void* context) {
  return change(variables, {}, [&](VariableSet& /*set*/) {
    if ((to_host == nullptr) != (from_host == nullptr)) {
      return absl::InvalidArgumentError("only one of `to_host` and `from_host` is NULL");
    }
    const Device device = {to_host, from_host, context, variables->copying};
    variables->device = to_host != nullptr ? std::make_shared<Device>(device) : nullptr;
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_variables_mark(tfckpt_variables* variables, const char* pattern, int mark) {
  return change(variables, {{"pattern", pattern}}, [&](VariableSet& /*set*/) {
    switch (mark) {
      case TFCKPT_MARK_FROZEN:
        return variables->variables.mark_frozen(pattern).status();
      case TFCKPT_MARK_OPTIONAL:
        return variables->variables.mark_optional(pattern).status();
      case TFCKPT_MARK_CAPTURE_AT_ONCE:
        return variables->variables.mark_capture_at_once(pattern).status();
      case TFCKPT_MARK_CAPTURE_LATER:
        return variables->variables.mark_capture_later(pattern).status();
      case TFCKPT_MARK_INCREMENTAL:
        return variables->variables.mark_incremental(pattern).status();
      default:
        return absl::InvalidArgumentError(internal::cat("there is no mark ", mark));
    }
  });
}

}  // namespace tfckpt::c
