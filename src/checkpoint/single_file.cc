#include "checkpoint/single_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/format_count.h"
#include "base/text.h"
#include "checkpoint/scatter.h"
#include "checkpoint/v2/block_read.h"
#include "checkpoint/v2/copier_bytes.h"
#include "format/sniff.h"
#include "io/chunked_reader.h"
#include "io/files.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Shortens the range of a whole tensor to that from the first element of the view's box to its
// last.
void narrow_to_box(const TensorView& view, ReadRange& range) {
  const Box box = held_box(view);
  range.size = 0;
  if (element_count(view) == 0) return;
  int64_t first = 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < view.shape.rank(); ++axis) {
    first = first * view.shape[axis] + box.start[axis];
    last = last * view.shape[axis] + box.start[axis] + box.shape[axis] - 1;
  }
  range.offset += static_cast<uint64_t>(first) * dtype_size(view.dtype);
  range.size = static_cast<uint64_t>(last - first + 1) * dtype_size(view.dtype);
}

}  // namespace

Format format_of(std::string_view path) {
  if (absl::EndsWithIgnoreCase(to_absl(path), ".safetensors")) return Format::kSafetensors;
  return absl::EndsWithIgnoreCase(to_absl(path), ".npz") ? Format::kNpz : Format::kCheckpoint;
}

absl::Status file_is_damaged(std::string_view path, std::string_view cause) {
  return absl::DataLossError(cat(path, " is damaged: ", cause));
}

absl::Status file_is_not(const ReadableFile& file, std::string_view path, std::string_view kind,
                         std::string_view cause) {
  std::string start(std::min<uint64_t>(file.info().size, kSniffBytes), '\0');
  TFCKPT_RETURN_IF_ERROR(read_exactly(file, path, 0, mutable_bytes_of(start)));
  const std::optional<std::string> foreign = describe_foreign_file(start);
  return absl::DataLossError(
      cat(path, " is not ", kind, ": ", foreign ? "it is " + *foreign : std::string(cause)));
}

absl::Status file_over_limit(std::string_view path, std::string_view what, uint64_t bytes,
                             uint64_t limit) {
  return absl::ResourceExhaustedError(cat(path, ": ", what, " takes ", format_count(bytes),
                                          " bytes; the limit is ", format_count(limit)));
}

absl::Status SingleFileCheckpoint::set_entries(std::vector<Entry> entries) {
  entries_ = std::move(entries);
  std::sort(entries_.begin(), entries_.end(),
            [](const Entry& a, const Entry& b) { return a.stored.name < b.stored.name; });
  for (size_t i = 1; i < entries_.size(); ++i) {
    if (name(i) == name(i - 1)) {
      return file_is_damaged(path_, "it has two tensors called " + quote(name(i)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> SingleFileCheckpoint::bytes_to_read(
    absl::Span<const ReadTarget> targets) const {
  uint64_t total = 0;
  for (const ReadTarget& target : targets) {
    TFCKPT_RETURN_IF_ERROR(check_backed(target.tensor, std::nullopt));
    total += entries_[target.tensor].stored.bytes;
  }
  return total;
}

absl::Status SingleFileCheckpoint::read_raw(absl::Span<const ReadTarget> targets,
                                            const Observer& observe, const TransferOptions& options,
                                            Progress& progress) const {
  // What a range is for, and how far into its tensor it starts.
  struct Job {
    size_t target = 0;
    uint64_t start = 0;
  };
  struct Sink final : RangeSink {
    Sink(const Checkpoint& checkpoint, absl::Span<const ReadTarget> targets,
         const Observer& observe)
        : checkpoint(checkpoint), targets(targets), observe(observe) {}

    absl::Status take(size_t range, uint64_t offset, absl::Span<uint8_t> bytes) override {
      const auto [target, start] = jobs[range];
      if (observe) observe(target, offset, bytes);
      const TensorView* const view = targets[target].view;
      if (view == nullptr) return absl::OkStatus();
      return view->box ? scatter(Box::whole(view->shape), start + offset, bytes, *view)
                       : store_in_view(*view, offset, bytes);
    }

    absl::Status explain(size_t range, const absl::Status& cause) override {
      return explain_target(jobs[range].target, cause);
    }

    absl::Status explain_target(size_t target, const absl::Status& cause) const {
      return annotate(cause, cat("tensor ", quote(checkpoint.name(targets[target].tensor)), " in ",
                                 checkpoint.prefix()));
    }

    const Checkpoint& checkpoint;
    const absl::Span<const ReadTarget> targets;
    const Observer& observe;
    std::vector<Job> jobs;
  } sink(*this, targets, observe);

  std::vector<ReadRange> ranges;
  std::vector<BlockRead> blocks;
  std::vector<size_t> block_targets;
  for (size_t i = 0; i < targets.size(); ++i) {
    const Entry& stored = entries_[targets[i].tensor];
    const TensorView* const view = targets[i].view;
    ReadRange range{file_.get(), stored.offset, stored.stored.bytes};
    range.wants_crc = false;
    if (view != nullptr) range.preferred_bytes = preferred_call_bytes(*view);
    // An observer is shown every byte. Without one, only those that are wanted are read.
    if (view != nullptr && !observe) {
      const StridedCopier* const strided = view->box ? nullptr : StridedCopier::of(*view);
      if (const auto block =
              strided ? plan_block_read(*file_, range.offset, *strided) : std::nullopt) {
        blocks.push_back(*block);
        block_targets.push_back(i);
        continue;
      }
      if (view->box) narrow_to_box(*view, range);
      progress.advance(stored.stored.bytes - range.size);
      if (!view->copier && range.size == byte_size(*view)) {
        range.destination = static_cast<uint8_t*>(view->data);
      }
    }
    sink.jobs.push_back({i, range.offset - stored.offset});
    ranges.push_back(range);
  }
  TFCKPT_RETURN_IF_ERROR(read_ranges(absl::MakeSpan(ranges), sink, options, progress));
  const auto explain_block = [&](size_t block, const absl::Status& cause) {
    return sink.explain_target(block_targets[block], cause);
  };
  return read_blocks(absl::MakeSpan(blocks), explain_block, options, progress);
}

}  // namespace tfckpt::internal
