#include "tfckpt/variables.h"

#include "base/out_of_memory.h"
#include "base/text.h"
#include "tensor/host_sources.h"
#include "tensor/slice_source.h"
#include "tensor/variable_set.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::quote;
using internal::VariableSet;

// Applies the dtype that was given to add_as().
absl::Status retype(std::string_view name, DType dtype, internal::Memory& memory) {
  if (memory.element_size == 0) memory.element_size = dtype_size(dtype);
  if (memory.element_size == 0) {
    return absl::InvalidArgumentError(
        cat("variable ", quote(name), " is a void*, which cannot be ", dtype_name(dtype)));
  }
  const bool fits =
      holds_strings(memory.dtype) ? holds_strings(dtype) : dtype_size(dtype) == memory.element_size;
  if (!fits) {
    return absl::InvalidArgumentError(cat("variable ", quote(name), " has elements of ",
                                          memory.element_size, " bytes, which cannot be ",
                                          dtype_name(dtype)));
  }
  memory.dtype = dtype;
  return absl::OkStatus();
}

absl::Status check_name(std::string_view name) {
  TensorView view;
  view.name = name;
  view.dtype = DType::kUInt8;
  view.shape = {0};
  return internal::check_view(view);
}

}  // namespace

Variables::Variables() : set_(std::make_shared<VariableSet>()) {}
Variables::Variables(const Variables& other)
    : set_(std::make_shared<VariableSet>(*VariableSet::of(other))) {}
Variables& Variables::operator=(const Variables& other) {
  if (this != &other) *this = Variables(other);
  return *this;
}
Variables::Variables(Variables&& other) noexcept = default;
Variables& Variables::operator=(Variables&& other) noexcept = default;
Variables::~Variables() = default;

// A set that was moved from starts again, empty.
VariableSet& Variables::set() {
  if (!set_) set_ = std::make_shared<VariableSet>();
  return *set_;
}

Variables& Variables::bind(std::string_view name, internal::Memory memory, Layout layout) {
  if (layout.dtype) set().fail(retype(name, *layout.dtype, memory));
  if (layout.shape) memory.shape = std::move(layout.shape);
  const bool sliced = layout.box.has_value();
  auto source =
      std::make_shared<internal::MemorySource>(std::string(name), std::move(memory), layout.box);
  set().fail(source->check_now());
  set().add_memory(name, sliced, std::move(source));
  return *this;
}

Variables& Variables::bind_slice(std::string_view name, std::shared_ptr<Source> part,
                                 const Shape& whole, const Box& box) {
  return add(part ? internal::slice_source(std::string(name), std::move(part), whole, box)
                  : nullptr);
}

Variables& Variables::bind_resizable(std::string_view name, internal::Memory memory,
                                     const Shape& row,
                                     std::unique_ptr<internal::Resizable> container) {
  set().fail(check_name(name));
  if (memory.shape) {  // Only a std::string is both resizable and a scalar.
    set().fail(absl::InvalidArgumentError(cat(
        "variable ", quote(name), " is one string, not rows; add() restores it at any length")));
  }
  if (row.num_elements() <= 0) {
    set().fail(absl::InvalidArgumentError(
        cat("variable ", quote(name), " cannot have rows of shape ", row.to_string())));
  }
  set().add_named(name, std::make_shared<internal::ResizableSource>(
                            std::string(name), std::move(memory), row, std::move(container)));
  return *this;
}

Variables& Variables::bind_state(std::string_view name, internal::Streamable object) {
  set().fail(check_name(name));
  set().add_named(name,
                  std::make_shared<internal::StateSource>(std::string(name), std::move(object)));
  return *this;
}

Variables& Variables::add(std::shared_ptr<Source> source) {
  set().add(std::move(source));
  return *this;
}

Variables& Variables::include(const Variables& other) {
  set().include(VariableSet::of(other));
  return *this;
}

Variables& Variables::mark_frozen(std::string_view pattern) {
  set().mark(pattern, &TensorView::frozen);
  return *this;
}

Variables& Variables::mark_optional(std::string_view pattern) {
  set().mark(pattern, &TensorView::optional);
  return *this;
}

Variables& Variables::mark_incremental(std::string_view pattern) {
  set().mark(pattern, &TensorView::incremental);
  return *this;
}

Variables& Variables::mark_capture_later(std::string_view pattern) {
  set().mark(pattern, &TensorView::capture_at_once, false);
  return *this;
}

Variables& Variables::mark_capture_at_once(std::string_view pattern) {
  set().mark(pattern, &TensorView::capture_at_once);
  return *this;
}

Variables& Variables::mark_per_rank(std::string_view pattern) {
  set().mark(pattern, &TensorView::per_rank);
  return *this;
}

absl::Status Variables::status() const { return VariableSet::of(*this)->status(); }

absl::StatusOr<std::vector<TensorView>> Variables::views() const try {
  TFCKPT_ASSIGN_OR_RETURN(VariableSet::Listing listing, VariableSet::of(*this)->list());
  return std::move(listing.views);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
