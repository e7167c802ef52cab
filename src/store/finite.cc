#include "store/finite.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/lazy_tensor.h"
#include "checkpoint/open.h"
#include "checkpoint/reserved_names.h"
#include "tensor/nan_scan.h"
#include "tensor/numbers.h"
#include "tensor/patterns.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// One step of find_gained_nan(). It leaves in `suspects` those that need an older checkpoint.
// `later_step` is that of the last checkpoint in which all of them held NaN.
absl::Status look_for_gains(const Checkpoint& checkpoint, std::optional<int64_t> later_step,
                            std::set<std::string>& suspects, GainedNan& gained) {
  const IndexNotes& notes = checkpoint.notes();
  for (auto suspect = suspects.begin(); suspect != suspects.end();) {
    const std::optional<size_t> tensor = checkpoint.find(*suspect);
    bool has_gained = false;
    bool settled = !tensor;
    if (tensor) {
      const std::string_view name = checkpoint.name(*tensor);
      has_gained = notes.nan &&
                   std::binary_search(notes.nan->tensors.begin(), notes.nan->tensors.end(), name);
      if (!has_gained) {
        TFCKPT_ASSIGN_OR_RETURN(const bool had_nan, stored_tensor_holds_nan(checkpoint, *tensor));
        has_gained = !had_nan;
      }
      settled = has_gained || notes.nan || may_hold_nan(notes.allow_nan, name);
    }
    if (has_gained) {
      gained.tensors.push_back(*suspect);
      gained.since = notes.nan ? notes.nan->since : later_step;
    }
    suspect = settled ? suspects.erase(suspect) : std::next(suspect);
  }
  return absl::OkStatus();
}

// Leaves out those that are allowed to hold it.
absl::StatusOr<std::set<std::string>> tensors_with_nan(const Checkpoint& checkpoint) {
  TFCKPT_RETURN_IF_ERROR(checkpoint.check_complete());
  std::set<std::string> names;
  for (size_t tensor = 0; tensor < checkpoint.tensor_count(); ++tensor) {
    if (may_hold_nan(checkpoint.notes().allow_nan, checkpoint.name(tensor))) continue;
    TFCKPT_ASSIGN_OR_RETURN(const bool found, stored_tensor_holds_nan(checkpoint, tensor));
    if (found) names.emplace(checkpoint.name(tensor));
  }
  return names;
}

// Why the checkpoint at `prefixes[i]` is not the last finite one; "" if it is. `newer_is_worse`
// says that one has been passed over for its NaN.
absl::StatusOr<std::string> why_not_finite(FileSystem& fs, absl::Span<const std::string> prefixes,
                                           size_t i, bool newer_is_worse) {
  TFCKPT_ASSIGN_OR_RETURN(const auto checkpoint, open_checkpoint(fs, prefixes[i]));
  if (const std::optional<NanMark>& mark = checkpoint->notes().nan) {
    return cat(prefixes[i], " has NaN in ", quote_list(mark->names()));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::set<std::string> names, tensors_with_nan(*checkpoint));
  if (names.empty()) return "";
  TFCKPT_ASSIGN_OR_RETURN(const GainedNan gained,
                          find_gained_nan(fs, prefixes.subspan(i + 1), names));
  if (!gained.tensors.empty()) return cat(prefixes[i], " has NaN in ", quote_list(gained.tensors));
  // NaN that was always there is on purpose, or else every finite checkpoint is gone already.
  if (newer_is_worse) return "";
  return absl::FailedPreconditionError(cat(prefixes[i], " has NaN in ",
                                           quote_list({names.begin(), names.end()}),
                                           ", but no earlier checkpoint is any better"));
}

}  // namespace

absl::StatusOr<bool> stored_tensor_holds_nan(const Checkpoint& checkpoint, size_t tensor) {
  const DType dtype = checkpoint.dtype(tensor);
  if (!is_inexact(dtype)) return false;
  TFCKPT_RETURN_IF_ERROR(checkpoint.check_backed(tensor, std::nullopt));
  TFCKPT_ASSIGN_OR_RETURN(const Stream stream, checkpoint.stream(tensor, {}));
  const uint64_t size =
      static_cast<uint64_t>(checkpoint.shape(tensor).num_elements()) * dtype_size(dtype);
  bool found = false;
  const absl::Status status = drain(*stream, size, [&](Bytes bytes) {
    found = elements_hold_nan(dtype, bytes);
    return found ? absl::CancelledError() : absl::OkStatus();
  });
  if (!found) TFCKPT_RETURN_IF_ERROR(status);
  return found;
}

bool is_finite_before(const CheckpointRecord& record, int64_t since) {
  return !record.nan_since &&
         (record.step ? record.step : split_number(record.name).number) < since;
}

void mark_last_finite(const std::vector<CheckpointRecord*>& records) {
  for (CheckpointRecord* record : records)
    erase_where(record->best_for, [](const std::string& mark) { return mark == kLastFinite; });
  const std::optional<int64_t> since = records.empty() ? std::nullopt : records.back()->nan_since;
  constexpr int kMostBeforeMoreNan = 3;
  int room = since ? kMostBeforeMoreNan : 0;
  for (auto record = records.rbegin(); record != records.rend(); ++record) {
    erase_where((*record)->best_for,
                [&](const std::string& mark) { return mark == kBeforeMoreNan && room-- <= 0; });
  }
  if (!since) return;
  const auto last = std::find_if(records.rbegin(), records.rend(), [&](const auto* record) {
    return is_finite_before(*record, *since);
  });
  if (last != records.rend()) (*last)->best_for.emplace_back(kLastFinite);
}

bool may_hold_nan(const std::vector<std::string>& patterns, std::string_view name) {
  return in_bookkeeping_scope(name) || matches_any(patterns, name);
}

absl::StatusOr<GainedNan> find_gained_nan(FileSystem& fs, absl::Span<const std::string> prefixes,
                                          std::set<std::string> suspects) {
  GainedNan gained;
  std::optional<int64_t> later_step;
  for (const std::string& prefix : prefixes) {
    if (suspects.empty()) break;
    const auto opened = open_checkpoint(fs, prefix);
    const absl::Status status =
        opened.ok() ? look_for_gains(**opened, later_step, suspects, gained) : opened.status();
    if (is_damage(status)) continue;
    TFCKPT_RETURN_IF_ERROR(status);
    later_step = (*opened)->step().value_or(std::nullopt);
  }
  std::sort(gained.tensors.begin(), gained.tensors.end());
  return gained;
}

absl::StatusOr<std::string> find_last_finite(const RunDirectory& directory,
                                             const std::vector<std::string>& newest_first) {
  std::vector<std::string> prefixes;
  prefixes.reserve(newest_first.size());
  for (const std::string& name : newest_first) prefixes.push_back(directory.path_of(name));
  std::string last_reason = "it has none at all";
  bool newer_is_worse = false;
  for (size_t i = 0; i < prefixes.size(); ++i) {
    const absl::StatusOr<std::string> reason =
        why_not_finite(*directory.fs, prefixes, i, newer_is_worse);
    if (reason.ok() && reason->empty()) return newest_first[i];
    if (is_damage(reason.status())) {
      warn("passing over ", prefixes[i], ": ", reason.status().message());
      last_reason = cat(prefixes[i], " is damaged");
    } else {
      TFCKPT_ASSIGN_OR_RETURN(last_reason, reason);
      newer_is_worse = true;
    }
  }
  return absl::NotFoundError(cat(directory.path, " has no finite checkpoint: ", last_reason));
}

}  // namespace tfckpt::internal
