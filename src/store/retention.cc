#include "store/retention.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "locate/run_directory.h"
#include "store/finite.h"

namespace tfckpt::internal {
namespace {

using Records = std::vector<CheckpointRecord*>;

constexpr std::string_view kLowestMark = "lowest ";
constexpr std::string_view kHighestMark = "highest ";

std::string mark_of(const KeepBest& rule) {
  return cat(rule.best == Best::kLowest ? kLowestMark : kHighestMark, rule.metric);
}

bool is_subject(const CheckpointRecord& record, std::string_view stem) {
  return !record.abandoned && has_stem(record.name, stem);
}

Records subjects_among(std::vector<CheckpointRecord>& records, std::string_view stem) {
  Records subjects;
  for (CheckpointRecord& record : records) {
    if (is_subject(record, stem)) subjects.push_back(&record);
  }
  return subjects;
}

bool is_held(const CheckpointRecord& record) {
  return !record.awaits.empty() && record.metrics.count(record.awaits) == 0;
}

void keep_every_nth_step(int64_t every_n_steps, const Records& records) {
  if (every_n_steps <= 0) return;
  for (CheckpointRecord* record : records) {
    const std::optional<int64_t> step =
        record->step ? record->step : split_number(record->name).number;
    if (record->permanent || !step || *step % every_n_steps != 0) continue;
    record->permanent = true;
    record->permanent_by = cat("every ", every_n_steps, " steps");
  }
}

// Notes in `best_for` which records each rule keeps. Marks made by other rules stay, so a job that
// is restarted without a rule does not delete what the rule had kept.
void mark_best(const std::vector<KeepBest>& rules, const Records& records) {
  for (const KeepBest& rule : rules) {
    const std::string mark = mark_of(rule);
    for (CheckpointRecord* record : records) erase_equal(record->best_for, mark);
  }
  for (const KeepBest& rule : rules) {
    std::vector<size_t> ranking =
        rank_by_metric({records.begin(), records.end()}, rule.metric, rule.best);
    ranking.resize(std::min(ranking.size(), static_cast<size_t>(rule.count)));
    for (const size_t position : ranking) records[position]->best_for.push_back(mark_of(rule));
  }
}

// Unlists the oldest, sparing one every so many hours by CheckpointManager's rule.
void shorten_list(const RetentionPolicy& policy, const Records& records, double& last_preserved) {
  if (policy.max_to_keep == 0) return;
  auto excess = std::count_if(records.begin(), records.end(),
                              [](const CheckpointRecord* record) { return record->listed; }) -
                policy.max_to_keep;
  for (CheckpointRecord* record : records) {
    if (!record->listed || excess-- <= 0) continue;
    record->listed = false;
    if (policy.every_n_hours > 0 &&
        record->timestamp - policy.every_n_hours * 3600 >= last_preserved) {
      record->permanent = true;
      record->permanent_by = cat("every ", policy.every_n_hours, " hours");
      last_preserved = record->timestamp;
    }
  }
}

// Of those that only their hold keeps, releases all but the newest `max_held`, and names them.
std::vector<std::string> release_excess(int max_held, const Records& records) {
  std::vector<std::string> released;
  for (auto at = records.rbegin(); at != records.rend(); ++at) {
    CheckpointRecord& record = **at;
    if (record.listed || !is_held(record)) continue;
    std::string awaits = std::exchange(record.awaits, "");
    if (is_kept_for_long(record) || max_held-- > 0) {
      record.awaits = std::move(awaits);
    } else {
      released.push_back(record.name);
    }
  }
  return released;
}

}  // namespace

std::string policy_fault(const RetentionPolicy& policy) {
  if (policy.max_to_keep < 0) return "max_to_keep is negative; 0 keeps all";
  if (std::isnan(policy.every_n_hours) || policy.every_n_hours < 0)
    return "keep_checkpoint_every_n_hours must be 0 or more";
  if (policy.every_n_steps < 0) return "keep_checkpoint_every_n_steps is negative";
  for (const KeepBest& rule : policy.keep_best) {
    if (rule.metric.empty() || rule.count < 1)
      return "keep_best needs a metric and a count above 0";
  }
  if (!policy.hold_until_metric.empty() && policy.max_held < 1) return "max_held must be above 0";
  return "";
}

bool is_kept_for_long(const CheckpointRecord& record) {
  return record.pinned || record.permanent || !record.best_for.empty() || is_held(record);
}

std::vector<std::string> reasons_to_keep(const CheckpointRecord& record, bool is_latest) {
  std::vector<std::string> reasons;
  if (is_latest || record.listed) reasons.emplace_back(is_latest ? "latest" : "recent");
  if (record.pinned) reasons.emplace_back("pinned");
  if (record.abandoned) {
    reasons.emplace_back("left behind");
    return reasons;
  }
  reasons.insert(reasons.end(), record.best_for.begin(), record.best_for.end());
  if (is_held(record)) reasons.push_back(cat("awaiting ", record.awaits));
  if (record.permanent)
    reasons.push_back(record.permanent_by.empty() ? "kept for good" : record.permanent_by);
  return reasons;
}

int count_kept_by(const KeepBest& rule, const std::vector<CheckpointRecord>& records) {
  const std::string mark = mark_of(rule);
  return static_cast<int>(std::count_if(records.begin(), records.end(), [&](const auto& record) {
    return !record.abandoned &&
           std::count(record.best_for.begin(), record.best_for.end(), mark) > 0;
  }));
}

std::map<std::string, uint64_t> best_counts_of(const std::vector<KeepBest>& rules) {
  std::map<std::string, uint64_t> counts;
  for (const KeepBest& rule : rules) {
    uint64_t& count = counts[mark_of(rule)];
    count = std::max(count, static_cast<uint64_t>(rule.count));
  }
  return counts;
}

void rank_again(Inventory& inventory, std::string_view stem) {
  std::vector<KeepBest> rules;
  for (const auto& [mark, count] : inventory.best_counts) {
    rules.push_back({mark.substr(mark.find(' ') + 1),
                     static_cast<int>(std::min<uint64_t>(count, inventory.records.size())),
                     starts_with(mark, kLowestMark) ? Best::kLowest : Best::kHighest});
  }
  mark_best(rules, subjects_among(inventory.records, stem));
}

std::vector<size_t> rank_by_metric(const std::vector<const CheckpointRecord*>& records,
                                   const std::string& metric, Best best) {
  std::vector<std::pair<double, size_t>> scores;
  for (size_t position = 0; position < records.size(); ++position) {
    const auto found = records[position]->metrics.find(metric);
    if (found == records[position]->metrics.end() || std::isnan(found->second)) continue;
    scores.emplace_back(best == Best::kLowest ? found->second : -found->second, position);
  }
  std::sort(scores.begin(), scores.end());
  std::vector<size_t> ranking;
  ranking.reserve(scores.size());
  for (const auto& [score, position] : scores) ranking.push_back(position);
  return ranking;
}

Retained retain(const RetentionPolicy& policy, std::string_view stem,
                std::vector<CheckpointRecord> records, double last_preserved) {
  const Records subjects = subjects_among(records, stem);
  Retained result;
  result.last_preserved = last_preserved;
  keep_every_nth_step(policy.every_n_steps, subjects);
  mark_best(policy.keep_best, subjects);
  mark_last_finite(subjects);
  shorten_list(policy, subjects, result.last_preserved);
  if (!policy.hold_until_metric.empty())
    result.unevaluated = release_excess(policy.max_held, subjects);

  erase_where(records, [&](const CheckpointRecord& record) {
    if (record.listed || is_kept_for_long(record) || !is_subject(record, stem)) return false;
    result.to_delete.push_back(record.name);
    return true;
  });
  result.records = std::move(records);
  return result;
}

}  // namespace tfckpt::internal
