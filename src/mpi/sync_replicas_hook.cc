#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/out_of_memory.h"
#include "mpi/communicator.h"
#include "tfckpt/mpi.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::Communicator;
using Views = std::vector<TensorView>;

size_t held_count(const TensorView& view) {
  return static_cast<size_t>(view.held_shape().num_elements());
}

absl::StatusOr<Views> exchangeable_views(const Variables& variables, bool floats_only) {
  TFCKPT_ASSIGN_OR_RETURN(Views views, variables.views());
  for (const TensorView& view : views) {
    if (view.per_rank) {
      return absl::InvalidArgumentError(absl::StrCat(
          "SyncReplicasHook would overwrite \"", view.name, "\", of which each rank has its own"));
    }
    const bool is_float = view.dtype == DType::kFloat32 || view.dtype == DType::kFloat64;
    if (view.copier || view.read_only || holds_strings(view.dtype) || (floats_only && !is_float)) {
      return absl::InvalidArgumentError(
          absl::StrCat("SyncReplicasHook cannot exchange \"", view.name, "\" (",
                       dtype_name(view.dtype), "): it takes writable, row-major ",
                       floats_only ? "float32 or float64" : "numbers", " in host memory"));
    }
  }
  return views;
}

// FNV-1a over the names, dtypes, sizes and boxes, cut to a positive number.
int64_t layout_digest(const Views& views) {
  uint64_t digest = 0xcbf29ce484222325;
  const auto mix = [&](uint64_t value) { digest = (digest ^ value) * 0x100000001b3; };
  for (const TensorView& view : views) {
    for (const char c : view.name) mix(static_cast<uint8_t>(c));
    mix(static_cast<uint64_t>(view.dtype));
    mix(held_count(view));
    if (!view.box) continue;
    for (const int64_t start : view.box->start) mix(static_cast<uint64_t>(start));
  }
  return static_cast<int64_t>(digest >> 2) + 1;
}

// The views, if every rank has the same layout. A mismatch would hang the exchange that
// follows, or mix tensors up.
absl::StatusOr<Views> agreed_views(const Communicator& channel, const Variables& variables,
                                   bool floats_only) {
  absl::StatusOr<Views> views = exchangeable_views(variables, floats_only);
  const int64_t digest = views.ok() ? layout_digest(*views) : 0;
  std::array<int64_t, 2> extremes = {digest, -digest};
  TFCKPT_RETURN_IF_ERROR(channel.all_reduce(extremes.data(), 2, MPI_INT64_T, MPI_MAX));
  if (!views.ok() || extremes[0] == -extremes[1]) return views;
  return absl::InvalidArgumentError(
      absl::StrCat("the ranks gave SyncReplicasHook ", floats_only ? "gradients" : "weights",
                   " of different names, dtypes or sizes, or different slices"));
}

template <typename T>
absl::Status average(const Communicator& channel, const TensorView& view, MPI_Datatype type) {
  const absl::Span<T> values(static_cast<T*>(view.data), held_count(view));
  TFCKPT_RETURN_IF_ERROR(channel.all_reduce(values.data(), values.size(), type, MPI_SUM));
  const auto ranks = static_cast<T>(channel.size());
  for (T& value : values) value /= ranks;
  return absl::OkStatus();
}

}  // namespace

struct TFCKPT_HIDDEN SyncReplicasHook::Impl {
  std::unique_ptr<Communicator> channel;
  SyncReplicasOptions options;
};

absl::StatusOr<std::shared_ptr<SyncReplicasHook>> SyncReplicasHook::create(
    MPI_Comm communicator, SyncReplicasOptions options) try {
  TFCKPT_ASSIGN_OR_RETURN(auto channel, Communicator::duplicate(communicator));
  if (!options.apply) return absl::InvalidArgumentError("SyncReplicasHook needs `apply`");
  return std::shared_ptr<SyncReplicasHook>(
      new SyncReplicasHook(std::make_unique<Impl>(Impl{std::move(channel), std::move(options)})));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

SyncReplicasHook::SyncReplicasHook(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
SyncReplicasHook::~SyncReplicasHook() = default;

absl::Status SyncReplicasHook::begin(RunContext& run) {
  const int in_session = run.group() != nullptr ? run.group()->size() : 1;
  if (in_session == impl_->channel->size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("SyncReplicasHook has ", impl_->channel->size(),
                                                 " ranks but the session has ", in_session,
                                                 "; set SessionOptions::group"));
}

absl::Status SyncReplicasHook::after_restore(RunContext& run) {
  if (run.resumed()) return absl::OkStatus();
  const Communicator& channel = *impl_->channel;
  TFCKPT_ASSIGN_OR_RETURN(const Views views, agreed_views(channel, impl_->options.weights, false));
  for (const TensorView& view : views) {
    TFCKPT_RETURN_IF_ERROR(channel.broadcast(view.data, held_count(view) * dtype_size(view.dtype)));
  }
  return absl::OkStatus();
}

absl::Status SyncReplicasHook::step_end(Step& /*step*/) {
  const Communicator& channel = *impl_->channel;
  TFCKPT_ASSIGN_OR_RETURN(const Views views, agreed_views(channel, impl_->options.gradients, true));
  for (const TensorView& view : views) {
    TFCKPT_RETURN_IF_ERROR(view.dtype == DType::kFloat32
                               ? average<float>(channel, view, MPI_FLOAT)
                               : average<double>(channel, view, MPI_DOUBLE));
  }
  return impl_->options.apply();
}

}  // namespace tfckpt
