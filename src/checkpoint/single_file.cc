#include "checkpoint/single_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/format_count.h"
#include "base/text.h"
#include "checkpoint/scatter.h"
#include "checkpoint/v2/copier_bytes.h"
#include "format/sniff.h"
#include "io/chunked_reader.h"
#include "io/files.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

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
  struct Sink final : RangeSink {
    Sink(const Checkpoint& checkpoint, absl::Span<const ReadTarget> targets,
         const Observer& observe)
        : checkpoint(checkpoint), targets(targets), observe(observe) {}

    absl::Status take(size_t range, uint64_t offset, absl::Span<uint8_t> bytes) override {
      if (observe) observe(range, offset, bytes);
      const TensorView* const view = targets[range].view;
      if (view == nullptr) return absl::OkStatus();
      return view->box ? scatter(Box::whole(view->shape), offset, bytes, *view)
                       : store_in_view(*view, offset, bytes);
    }

    absl::Status explain(size_t range, const absl::Status& cause) override {
      return annotate(cause, cat("tensor ", quote(checkpoint.name(targets[range].tensor)), " in ",
                                 checkpoint.prefix()));
    }

    const Checkpoint& checkpoint;
    const absl::Span<const ReadTarget> targets;
    const Observer& observe;
  } sink(*this, targets, observe);

  std::vector<ReadRange> ranges;
  ranges.reserve(targets.size());
  for (const auto& [tensor, view] : targets) {
    ReadRange range{file_.get(), entries_[tensor].offset, entries_[tensor].stored.bytes};
    if (view != nullptr && view->copier) {
      range.preferred_bytes = preferred_call_bytes(*view);
    } else if (view != nullptr && !view->box && !observe) {
      range.destination = static_cast<uint8_t*>(view->data);
    }
    ranges.push_back(range);
  }
  return read_ranges(absl::MakeSpan(ranges), sink, options, progress);
}

}  // namespace tfckpt::internal
