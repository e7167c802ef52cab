#include "saver/save/nan_guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "format/graph/object_keys.h"
#include "io/files.h"
#include "locate/open_path.h"
#include "saver/context.h"
#include "saver/restore/request.h"
#include "store/finite.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kOnPurposeHint = "If it is on purpose, see SaverOptions::allow_nan";

bool has_name(const std::vector<std::string>& sorted, const std::string& name) {
  return std::binary_search(sorted.begin(), sorted.end(), name);
}

std::string what_has_turned(const NanMark& mark) {
  if (mark.metrics.empty()) return quote_list(mark.tensors, 3);
  return cat(quote_list(mark.tensors, 3), mark.tensors.empty() ? "" : ", and in ",
             mark.metrics.size() == 1 ? "the metric " : "the metrics ",
             quote_list(mark.metrics, 3));
}

std::string way_back(const std::string& directory) {
  return cat("`tfckpt rewind ", or_current(directory), " --last-finite`");
}

// The last checkpoint that outlasts this save and for which `holds`; null if there is none.
template <typename Predicate>
const CheckpointRecord* last_beside(const SaverContext& context, const PreparedSave& save,
                                    const Predicate& holds) {
  const std::vector<CheckpointRecord>& records = save.run.inventory.records;
  const auto last = std::find_if(records.rbegin(), records.rend(), [&](const auto& record) {
    return !record.abandoned && has_stem(record.name, context.stem) && record.name != save.name &&
           save.run.present.contains(record.name) && holds(record);
  });
  return last == records.rend() ? nullptr : &*last;
}

const CheckpointRecord* last_finite_beside(const SaverContext& context, const PreparedSave& save,
                                           int64_t since) {
  return last_beside(context, save,
                     [&](const auto& record) { return is_finite_before(record, since); });
}

// The checkpoint that the save goes on from, and a few before it in case the run went NaN
// unguarded. Only listed ones are sure to follow each other with none missing.
std::vector<std::string> recent_prefixes(const SaverContext& context, const PreparedSave& save) {
  constexpr size_t kMost = 8;
  std::vector<std::string> prefixes = {context.directory.path_of(save.goes_on_from)};
  const std::vector<CheckpointRecord>& records = save.run.inventory.records;
  for (auto record = records.rbegin(); record != records.rend() && prefixes.size() < kMost;
       ++record) {
    if (record->listed && record->name != save.goes_on_from && has_stem(record->name, context.stem))
      prefixes.push_back(context.directory.path_of(record->name));
  }
  return prefixes;
}

// find_gained_nan() without reading tensors, since `last` tells which of them held NaN.
GainedNan gained_since(const SaverContext& context, const NanVerdict& last,
                       const std::set<std::string>& suspects) {
  GainedNan gained;
  std::optional<absl::StatusOr<std::shared_ptr<const Checkpoint>>> opened;
  const auto is_new = [&](const std::string& name) {
    if (last.mark && has_name(last.mark->tensors, name)) return false;
    if (!opened) {
      opened = open_checkpoint(*context.directory.fs, context.directory.path_of(last.checkpoint));
    }
    return opened->ok() && !(**opened)->find(name);
  };
  for (const std::string& name : suspects) {
    if (last.tensors_on_purpose.count(name) == 0 && !is_new(name)) gained.tensors.push_back(name);
  }
  return gained;
}

// Whether a metric that is NaN has had no number since the run began, as far as the ledger tells.
// `record` is of the checkpoint before, and `mark` is that one's.
bool is_not_measured_yet(const std::string& metric, const CheckpointRecord* record,
                         const std::optional<NanMark>& mark) {
  if (mark && has_name(mark->metrics, metric)) return false;
  if (record == nullptr || !record->step) return true;
  const auto before = record->metrics.find(metric);
  return before == record->metrics.end() ? *record->step == 0 : std::isnan(before->second);
}

}  // namespace

std::vector<std::string> NanGuard::gained_since_warm_start(
    const SaverContext& context, const std::set<std::string>& suspects) const {
  std::vector<std::string> gained;
  if (init_prefix_.empty()) return gained;
  const std::shared_ptr<FileSystem> fs = file_system_for(init_prefix_, context.options.file_system);
  const auto source = open_path(*fs, init_prefix_, kDefaultLatestFilename);
  for (const std::string& name : suspects) {
    const auto taken = init_names_.find(std::string(without_variable_suffix(name)));
    if (!source.ok() || taken == init_names_.end()) continue;
    const std::optional<size_t> tensor = (*source)->find(taken->second);
    if (tensor && !stored_tensor_holds_nan(**source, *tensor).value_or(true))
      gained.push_back(name);
  }
  return gained;
}

NanVerdict NanGuard::judge(const SaverContext& context, const PreparedSave& save,
                           const SaveFacts& facts, const Part& part) const {
  NanVerdict verdict;
  verdict.checkpoint = save.name;
  if (context.options.on_nan == OnNan::kIgnore) return verdict;
  const std::vector<std::string>& allowed = context.options.allow_nan;
  const bool knows_last = last_ && last_->checkpoint == save.goes_on_from;
  if (knows_last) verdict.metrics_on_purpose = last_->metrics_on_purpose;

  std::set<std::string> tensors;
  for (const Piece& piece : part.pieces) {
    if (piece.holds_nan && !may_hold_nan(allowed, piece.name)) tensors.insert(piece.name);
  }
  const CheckpointRecord* const before = save.run.find(save.goes_on_from);
  Metrics given = facts.metrics;
  // A step that is saved again keeps its metrics.
  if (before != nullptr && before->name == save.name && before->nan_since) {
    given.insert(before->metrics.begin(), before->metrics.end());
  }
  std::vector<std::string> metrics;
  for (const auto& [name, value] : given) {
    if (!std::isnan(value)) verdict.metrics_on_purpose.erase(name);
    if (std::isnan(value) && !may_hold_nan(allowed, name)) metrics.push_back(name);
  }
  if (tensors.empty() && metrics.empty()) return verdict;

  GainedNan gained;
  if (knows_last) {
    verdict.earlier_mark = last_->mark;
    gained = gained_since(context, *last_, tensors);
  } else if (save.goes_on_from.empty()) {
    gained.tensors = gained_since_warm_start(context, tensors);
  } else {
    FileSystem& fs = *context.directory.fs;
    const std::vector<std::string> prefixes = recent_prefixes(context, save);
    if (const auto opened = open_checkpoint(fs, prefixes.front()); opened.ok()) {
      verdict.earlier_mark = (*opened)->notes().nan;
    }
    // If the past cannot be read, a false alarm costs less than a lost checkpoint.
    gained = find_gained_nan(fs, prefixes, tensors)
                 .value_or(GainedNan{{tensors.begin(), tensors.end()}, std::nullopt});
  }

  NanMark mark{
      std::min(facts.step, gained.since.value_or(facts.step)), std::move(gained.tensors), {}};
  if (verdict.earlier_mark) mark.since = std::min(mark.since, verdict.earlier_mark->since);
  for (const std::string& name : mark.tensors) tensors.erase(name);
  verdict.tensors_on_purpose = std::move(tensors);
  for (std::string& name : metrics) {
    if (is_not_measured_yet(name, before, verdict.earlier_mark)) {
      verdict.metrics_on_purpose.insert(name);
    }
    if (verdict.metrics_on_purpose.count(name) == 0) mark.metrics.push_back(std::move(name));
  }
  for (const std::string& name : mark.tensors) {
    if (!verdict.earlier_mark || !has_name(verdict.earlier_mark->tensors, name))
      verdict.newly_turned.push_back(name);
  }
  // One divergence may take a few saves in a row to reach all tensors.
  const bool was_spreading = knows_last && (!last_->earlier_mark || !last_->newly_turned.empty());
  if (verdict.earlier_mark && !verdict.newly_turned.empty() && !was_spreading) {
    const CheckpointRecord* const kept = last_beside(context, save, [&](const auto& record) {
      return record.nan_since && record.step < facts.step;
    });
    if (kept != nullptr) verdict.before_more_nan = kept->name;
  }
  if (!mark.tensors.empty() || !mark.metrics.empty()) verdict.mark = std::move(mark);
  return verdict;
}

void NanGuard::committed(const SaverContext& context, const PreparedSave& save,
                         NanVerdict verdict) {
  init_prefix_.clear();
  init_names_.clear();
  const NanVerdict& last = last_.emplace(std::move(verdict));
  if (!last.mark) return;
  const NanMark& mark = *last.mark;
  if (!last.before_more_nan.empty()) {
    warn(context.shown(save.name), " has NaN in more tensors: ", quote_list(last.newly_turned, 3),
         ". ", context.shown(last.before_more_nan),
         " is from before that, and stays too; `tfckpt rewind` with its step goes back to it. The "
         "run has had NaN since step ",
         mark.since, ". ", kOnPurposeHint);
    return;
  }
  // Tensors are news each time that the run goes NaN. A metric is so once, since a program may give
  // NaN whenever it has not measured it.
  bool is_news =
      !mark.tensors.empty() && (!last.earlier_mark || last.earlier_mark->tensors.empty());
  for (const std::string& name : mark.metrics) {
    is_news |= metrics_warned_of_.insert(name).second && !last.earlier_mark;
  }
  if (!is_news) return;
  const CheckpointRecord* const finite = last_finite_beside(context, save, mark.since);
  warn(context.shown(save.name), " has NaN in ", what_has_turned(mark), ". ",
       finite == nullptr ? "The run has no finite checkpoint"
                         : cat("The last finite checkpoint, ", context.shown(finite->name),
                               ", stays until the run is finite again, and ",
                               way_back(context.given_directory), " goes back to it"),
       ". ", kOnPurposeHint);
}

void NanGuard::restored(const SaverContext& context, const RestoreReport& report) {
  *this = NanGuard();
  init_prefix_ = report.init_prefix;
  if (init_prefix_.empty()) return;
  for (const std::string& name : report.restored) {
    if (std::optional<std::string> stored = stored_name(context.options.init_options, name))
      init_names_[std::string(without_variable_suffix(name))] = *std::move(stored);
  }
}

absl::Status check_may_commit(const SaverContext& context, const PreparedSave& save,
                              const NanVerdict& verdict) {
  if (!verdict.mark) return absl::OkStatus();
  const NanMark& mark = *verdict.mark;
  const CheckpointRecord* const replaced = save.run.find(save.name);
  const bool replaces_only_finite = !mark.tensors.empty() && replaced != nullptr &&
                                    !replaced->abandoned && !replaced->nan_since &&
                                    save.run.present.contains(save.name) && !verdict.earlier_mark &&
                                    last_finite_beside(context, save, mark.since) == nullptr;
  const bool refuses = context.options.on_nan == OnNan::kRefuse;
  if (!refuses && !replaces_only_finite) return absl::OkStatus();
  return absl::FailedPreconditionError(cat("it has NaN in ", what_has_turned(mark),
                                           refuses
                                               ? ", which SaverOptions::on_nan refuses. "
                                               : ", and would replace the only finite checkpoint. ",
                                           kOnPurposeHint));
}

std::string resumed_nan_warning(const SaverContext& context, const std::string& name,
                                const NanMark& mark) {
  return cat("resuming from ", context.shown(name), ", which has NaN in ", what_has_turned(mark),
             "; the run has had NaN since step ", mark.since, ". To go back, stop it and run ",
             way_back(context.given_directory), ", or call Saver::rewind_to()",
             context.has_mirror ? ", which also finds a checkpoint that only the mirror has" : "");
}

}  // namespace tfckpt::internal
