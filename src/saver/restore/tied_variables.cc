#include "saver/restore/tied_variables.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "base/text.h"
#include "checkpoint/lazy_tensor.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::StatusOr<bool> are_stored_alike(const Checkpoint& checkpoint, size_t a, size_t b,
                                      const TransferOptions& transfer) {
  if (checkpoint.dtype(a) != checkpoint.dtype(b) || checkpoint.shape(a) != checkpoint.shape(b)) {
    return false;
  }
  TFCKPT_ASSIGN_OR_RETURN(const Stream first, checkpoint.stream(a, transfer));
  TFCKPT_ASSIGN_OR_RETURN(const Stream second, checkpoint.stream(b, transfer));
  bool alike = true;
  std::vector<uint8_t> other;
  TFCKPT_RETURN_IF_ERROR(drain(*first, checkpoint.describe(a).bytes, [&](Bytes chunk) {
    other.resize(chunk.size());
    TFCKPT_RETURN_IF_ERROR(second->read(absl::MakeSpan(other)));
    alike = alike && std::equal(chunk.begin(), chunk.end(), other.begin());
    return absl::OkStatus();
  }));
  return alike;
}

}  // namespace

absl::Status check_tied_variables(const Checkpoint& checkpoint, absl::Span<const TensorView> views,
                                  absl::Span<const Fill> fills, const TransferOptions& transfer) {
  if (checkpoint.format_name() != "safetensors") return absl::OkStatus();
  std::map<const void*, const Fill*> first_at;
  for (const Fill& fill : fills) {
    const TensorView& view = views[fill.view];
    if (view.copier || fill.kind == Fill::kStep || element_count(view) == 0) continue;
    const Fill& first = *first_at.emplace(view.data, &fill).first->second;
    const TensorView& twin = views[first.view];
    if (first.tensor == fill.tensor || twin.held_shape() != view.held_shape()) continue;
    TFCKPT_ASSIGN_OR_RETURN(const bool alike,
                            are_stored_alike(checkpoint, first.tensor, fill.tensor, transfer));
    if (alike) continue;
    return absl::InvalidArgumentError(
        cat("cannot restore from ", checkpoint.prefix(), ": ", quote(view.name), " and ",
            quote(twin.name),
            " are the same memory, but it holds other values for each; exclude one of them"));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
