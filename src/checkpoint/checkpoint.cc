#include "checkpoint/checkpoint.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/file_names.h"
#include "format/graph/object_keys.h"
#include "io/path.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

std::string Checkpoint::format_name() const { return cat("v", format_version()); }

absl::Status Checkpoint::readable(size_t tensor) const {
  const DType type = dtype(tensor);
  if (dtype_size(type) != 0 || holds_strings(type)) return absl::OkStatus();
  return absl::UnimplementedError(cat("its dtype, ", static_cast<int>(type), ", is unknown"));
}

absl::Status Checkpoint::check_readable(size_t tensor) const {
  absl::Status status = readable(tensor);
  if (!absl::IsUnimplemented(status)) return status;
  return annotate(status, cat("cannot read ", quote(name(tensor)), " in ", prefix()));
}

absl::StatusOr<Tensor> Checkpoint::map(size_t tensor, const TransferOptions& options) const {
  return read_tensor(tensor, std::nullopt, options);
}

absl::Status Checkpoint::check_complete() const {
  const std::optional<Box> whole;
  for (size_t tensor = 0, count = tensor_count(); tensor < count; ++tensor) {
    TFCKPT_RETURN_IF_ERROR(check_backed(tensor, whole));
  }
  return absl::OkStatus();
}

// Callers mostly ask in the order of the names, or nearly so, and so the few that follow
// the last answer are searched first.
std::optional<size_t> Checkpoint::find_exact(std::string_view name) const {
  const auto search = [&](size_t low, size_t high, size_t middle) -> std::optional<size_t> {
    for (; low < high; middle = low + (high - low) / 2) {
      const int order = this->name(middle).compare(name);
      if (order == 0) {
        next_guess_.store(middle + 1, std::memory_order_relaxed);
        return middle;
      }
      if (order < 0) low = middle + 1;
      if (order > 0) high = middle;
    }
    return std::nullopt;
  };
  constexpr size_t kNearby = 16;
  const size_t count = tensor_count();
  const size_t guess = next_guess_.load(std::memory_order_relaxed);
  const std::optional<size_t> nearby = search(guess, std::min(count, guess + kNearby), guess);
  return nearby ? nearby : search(0, count, count / 2);
}

std::optional<size_t> Checkpoint::find(std::string_view name) const {
  if (const std::optional<size_t> tensor = find_exact(name)) return tensor;
  if (ends_with(name, ":0")) {
    if (const auto tensor = find_exact(name.substr(0, name.size() - 2))) return tensor;
    if (const auto tensor = find_exact(cat(name, kVariableSuffix))) return tensor;
    name.remove_suffix(2);
  }
  if (const std::optional<size_t> tensor = find_exact(cat(name, kVariableSuffix))) return tensor;
  return objects_.find(*this, name);
}

absl::StatusOr<Tensor> Checkpoint::read_tensor(size_t tensor, const std::optional<Box>& box,
                                               const TransferOptions& options) const {
  TensorView view;
  view.name = name(tensor);
  view.dtype = dtype(tensor);
  view.shape = shape(tensor);
  view.box = box;
  const auto subject = [&] {
    return cat("tensor ", quote(view.name), " of ", printable(prefix()));
  };
  if (view.dtype == DType::kInvalid) TFCKPT_RETURN_IF_ERROR(check_readable(tensor));
  if (dtype_size(view.dtype) == 0 && !holds_strings(view.dtype)) {
    return absl::UnimplementedError(
        cat(subject(), " has a dtype that this library cannot read: ", dtype_name(view.dtype)));
  }
  if (box && !box->fits(view.shape)) {
    return absl::InvalidArgumentError(cat("the box ", box->to_string(), " does not fit ", subject(),
                                          ", whose shape is ", view.shape.to_string()));
  }
  TFCKPT_RETURN_IF_ERROR(check_backed(tensor, box));
  absl::StatusOr<Tensor> result = Tensor::create(view.dtype, view.held_shape(), [&](void* out) {
    view.data = out;
    return read({{tensor, &view}}, options);
  });
  if (!result.ok() && view.data == nullptr) return annotate(result.status(), subject());
  return result;
}

bool Checkpoint::is_object_based() const { return find_exact(kObjectGraphKey).has_value(); }

std::optional<size_t> Checkpoint::find_step() const {
  const std::optional<size_t> tensor = find(kGlobalStep);
  return tensor ? tensor : find(cat(kGlobalStep, ":0"));
}

absl::StatusOr<std::optional<int64_t>> Checkpoint::step() const {
  const std::optional<size_t> tensor = find_step();
  if (tensor && shape(*tensor).num_elements() == 1 &&
      (dtype(*tensor) == DType::kInt32 || dtype(*tensor) == DType::kInt64)) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor value, read_tensor(*tensor, std::nullopt, {}));
    return std::optional<int64_t>(value.dtype() == DType::kInt32
                                      ? value.values<int32_t>()->front()
                                      : value.values<int64_t>()->front());
  }
  if (!tensor) TFCKPT_RETURN_IF_ERROR(lookup_failure());
  if (is_object_based()) return std::optional<int64_t>();
  return split_number(base_name(prefix())).number;
}

}  // namespace tfckpt::internal
