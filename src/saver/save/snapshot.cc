#include "saver/save/snapshot.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "checkpoint/incremental/tracked_tensor.h"
#include "io/chunks.h"
#include "os/memory.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Streaming stores want whole cache lines; every element size divides this too.
constexpr uint64_t kSlotAlignment = 64;
// An overlapped save copies tensors up to this size at once. That covers counters and normalisation
// statistics, which even a forward pass changes.
constexpr uint64_t kSmallTensorBytes = uint64_t{64} << 10;

uint64_t slot_size(const TensorView& view) {
  return (byte_size(view) + kSlotAlignment - 1) / kSlotAlignment * kSlotAlignment;
}

bool changes_at_any_time(const TensorView& view) {
  return view.capture_at_once || byte_size(view) <= kSmallTensorBytes;
}

// Whether a copier may take host memory for a snapshot of the whole view. A device's copy to the
// host would hold up the very pass that an overlapped save should overlap. And rows that are yet to
// be chosen are hashed as they pass through the host, so that only those to write need room there.
bool may_snapshot_on_host(const TensorView& view, const SnapshotOptions& options) {
  if (options.overlapped) return changes_at_any_time(view);
  return !(options.rows_later && is_tracked(view)) || byte_size(view) <= kSmallTensorBytes;
}

// Sets aside the values that need no room in the buffer, and says whether the view is such a one:
// strings, an empty tensor, or a tensor whose copier takes its own snapshot out of `budget`.
absl::StatusOr<bool> copy_outside_buffer(TensorView& view, const SnapshotOptions& options,
                                         uint64_t& budget) {
  if (holds_strings(view.dtype)) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor copy, copy_from_view(view));
    TensorView owner = view_of("", copy);
    view.data = owner.data;
    view.keep_alive = std::move(owner.keep_alive);
    return true;
  }
  if (byte_size(view) == 0) return true;
  if (!view.copier) return false;
  uint64_t none = 0;
  TFCKPT_ASSIGN_OR_RETURN(
      std::shared_ptr<Copier> kept,
      view.copier->snapshot(may_snapshot_on_host(view, options) ? budget : none));
  if (!kept) return false;
  view.copier = std::move(kept);
  return true;
}

// A GPU's copier takes pinned memory, which cannot be swapped out. Asking for more than there is
// gets the process killed, so copiers are not offered more.
uint64_t budget_for_copiers(const std::vector<TensorView>& views, const SnapshotMemory& memory,
                            uint64_t budget) {
  const auto has_copier = [](const TensorView& view) { return view.copier != nullptr; };
  if (std::none_of(views.begin(), views.end(), has_copier)) return budget;
  const uint64_t kept = std::min(budget, memory.kept_by_copiers);
  return kept + std::min(budget - kept, os::available_memory());
}

// A buffer that grows keeps its pages, since touching fresh ones costs as much as the copy.
bool make_room(Buffer& buffer, uint64_t size) {
  if (buffer.size() >= size) return true;
  // An allocation can succeed and still get the process killed when it is touched.
  if (size - buffer.size() > os::available_memory() || !buffer.grow_to(size).ok()) {
    buffer = Buffer();
    return false;
  }
  // Each child would otherwise keep a copy of it, once the next snapshot is taken.
  os::keep_from_children(buffer.data(), buffer.size());
  return true;
}

}  // namespace

// Reads a tensor whose first `in_variable_` bytes are still in the variable, and whose rest is in
// the buffer.
class Snapshot::SplitCopier final : public Copier {
 public:
  SplitCopier(Snapshot& owner, TensorView variable, uint64_t in_variable, const uint8_t* rest)
      : owner_(owner), variable_(std::move(variable)), in_variable_(in_variable), rest_(rest) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    const size_t count =
        offset < in_variable_ ? std::min<uint64_t>(out.size(), in_variable_ - offset) : 0;
    if (count < out.size()) {
      std::memcpy(out.data() + count, rest_ + (offset + count - in_variable_), out.size() - count);
    }
    if (count == 0) return absl::OkStatus();
    if (owner_.unread_ <= 0) return absl::InternalError("a variable was read after its release");
    if (variable_.copier) {
      TFCKPT_RETURN_IF_ERROR(variable_.copier->read(offset, out.first(count)));
    } else {
      std::memcpy(out.data(), static_cast<const uint8_t*>(variable_.data) + offset, count);
    }
    owner_.count_read(count);
    return absl::OkStatus();
  }

  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> /*in*/) override {
    return absl::InternalError("a snapshot cannot be written");
  }

  size_t preferred_bytes() const override {
    return variable_.copier ? variable_.copier->preferred_bytes() : 0;
  }

 private:
  Snapshot& owner_;
  const TensorView variable_;
  const uint64_t in_variable_;
  const uint8_t* const rest_;
};

absl::StatusOr<std::unique_ptr<Snapshot>> Snapshot::take(std::vector<TensorView>& views,
                                                         SnapshotMemory& memory,
                                                         const SnapshotOptions& options) {
  const uint64_t offered = budget_for_copiers(views, memory, options.budget);
  uint64_t unused = offered;
  uint64_t at_once = 0;
  uint64_t others = 0;
  std::vector<TensorView*> to_copy;
  to_copy.reserve(views.size());
  std::unique_ptr<Snapshot> snapshot(new Snapshot(options.max_threads, memory.rows));
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    const absl::StatusOr<bool> kept = copy_outside_buffer(*view, options, unused);
    if (holds_strings(view->dtype) && absl::IsResourceExhausted(kept.status())) return nullptr;
    TFCKPT_RETURN_IF_ERROR(kept.status());
    if (*kept) continue;
    const bool urgent = options.overlapped && changes_at_any_time(*view);
    if (options.rows_later && is_tracked(*view) && !urgent) {
      if (options.overlapped) snapshot->samples_.add(*view);
      snapshot->rows_.push_back(&*view);
      continue;
    }
    to_copy.push_back(&*view);
    (urgent ? at_once : others) += slot_size(*view);
  }

  memory.kept_by_copiers = std::max(memory.kept_by_copiers, offered - unused);
  const uint64_t budget = options.budget - (offered - unused);
  Buffer& buffer = memory.buffer;

  // What must be copied at once comes first out of the budget.
  if (at_once > budget) return nullptr;
  const uint64_t in_buffer = std::min(others, (budget - at_once) / kSlotAlignment * kSlotAlignment);
  if (buffer.size() > budget) buffer = Buffer();
  if (!make_room(buffer, at_once + in_buffer)) return nullptr;

  snapshot->rows_budget_ = round_down(budget - buffer.size(), kSlotAlignment);
  if (snapshot->rows_.empty()) memory.rows = Buffer();
  snapshot->defers_ = options.overlapped || !snapshot->rows_.empty();
  TFCKPT_RETURN_IF_ERROR(
      snapshot->set_aside(to_copy, in_buffer, buffer.data(), options.overlapped));
  if (!snapshot->defers_) snapshot->count_read(1);
  return snapshot;
}

// Gives each view its place in `memory`, and copies what cannot wait. `views` are in reverse file
// order, so that the `in_buffer` bytes of the budget go to what is written last.
absl::Status Snapshot::set_aside(std::vector<TensorView*>& views, uint64_t in_buffer,
                                 uint8_t* memory, bool overlapped) {
  SnapshotCopy at_once;
  for (TensorView* view : views) {
    const bool urgent = overlapped && changes_at_any_time(*view);
    const uint64_t slot = urgent ? slot_size(*view) : std::min(slot_size(*view), in_buffer);
    if (!urgent) in_buffer -= slot;
    const uint64_t in_variable = byte_size(*view) - std::min(slot, byte_size(*view));

    const bool later = overlapped && !urgent;
    if (later) samples_.add(*view);
    (later ? deferred_ : at_once).add(*view, in_variable, memory);
    if (in_variable == 0) {
      view->copier = nullptr;
      view->data = memory;
    } else {
      unread_ += static_cast<int64_t>(in_variable);
      view->copier = std::make_shared<SplitCopier>(*this, *view, in_variable, memory);
      view->data = nullptr;
    }
    view->keep_alive = nullptr;
    memory += slot;
  }
  return at_once.run(max_threads_);
}

absl::Status Snapshot::copy_rows() {
  uint64_t size = 0;
  for (const TensorView* view : rows_) size += slot_size(*view);
  size = std::min(size, rows_budget_);
  // The room that a whole table once needed is given back.
  if (rows_buffer_.size() > rows_budget_ || rows_buffer_.size() / 4 > size) rows_buffer_ = Buffer();
  if (!make_room(rows_buffer_, size)) size = 0;
  return set_aside(rows_, size, rows_buffer_.data(), false);
}

absl::Status Snapshot::copy_deferred() {
  if (!defers_) return absl::OkStatus();
  if (!rows_.empty()) TFCKPT_RETURN_IF_ERROR(copy_rows());
  TFCKPT_RETURN_IF_ERROR(deferred_.run(max_threads_));
  count_read(1);
  return absl::OkStatus();
}

void Snapshot::count_read(uint64_t amount) {
  const auto count = static_cast<int64_t>(amount);
  if (unread_.fetch_sub(count) != count) return;
  samples_status_ = samples_.check();
  gate_->open();
}

absl::Status Snapshot::close() {
  if (unread_.exchange(0) > 0) samples_status_ = samples_.check();
  gate_->open();
  return samples_status_;
}

}  // namespace tfckpt::internal
