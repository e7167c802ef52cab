#include "store/retention.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "locate/run_directory.h"

namespace tfckpt::internal {
namespace {

using Records = std::vector<CheckpointRecord*>;

void keep_every_nth_step(int64_t every_n_steps, const Records& records) {
  if (every_n_steps <= 0) return;
  for (CheckpointRecord* record : records) {
    const std::optional<int64_t> step =
        record->step ? record->step : split_number(record->name).number;
    record->permanent |= step && *step % every_n_steps == 0;
  }
}

// Notes in `best_for` which records each rule keeps. Marks made by other rules stay, so a job that
// is restarted without a rule does not delete what the rule had kept.
void mark_best(const std::vector<KeepBest>& rules, const Records& records) {
  const auto mark_of = [](const KeepBest& rule) {
    return cat(rule.best == Best::kLowest ? "lowest " : "highest ", rule.metric);
  };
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
      last_preserved = record->timestamp;
    }
  }
}

}  // namespace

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
  const auto is_subject = [&](const CheckpointRecord& record) {
    return !record.abandoned && has_stem(record.name, stem);
  };
  Records subjects;
  for (CheckpointRecord& record : records) {
    if (is_subject(record)) subjects.push_back(&record);
  }
  keep_every_nth_step(policy.every_n_steps, subjects);
  mark_best(policy.keep_best, subjects);
  shorten_list(policy, subjects, last_preserved);

  Retained result;
  result.last_preserved = last_preserved;
  for (CheckpointRecord& record : records) {
    if (record.listed || record.pinned || record.permanent || !record.best_for.empty() ||
        !is_subject(record)) {
      result.records.push_back(std::move(record));
    } else {
      result.to_delete.push_back(std::move(record.name));
    }
  }
  return result;
}

}  // namespace tfckpt::internal
