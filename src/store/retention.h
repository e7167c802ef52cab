// Which checkpoints stay. A pure function of the records.

#ifndef TFCKPT_STORE_RETENTION_H_
#define TFCKPT_STORE_RETENTION_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "format/run/ledger.h"
#include "tfckpt/history.h"

namespace tfckpt::internal {

// As in SaverOptions.
struct RetentionPolicy {
  int max_to_keep = 5;
  double every_n_hours = 0;
  int64_t every_n_steps = 0;
  std::vector<KeepBest> keep_best;
  std::string hold_until_metric = {};
  int max_held = 0;
};

// What is wrong with the policy, in the names of SaverOptions; or "".
std::string policy_fault(const RetentionPolicy& policy);

// Whether a rule or a pin keeps it, and not merely its being recent.
bool is_kept_for_long(const CheckpointRecord& record);

// For CheckpointInfo::kept_because. It has a reason for all that is_kept_for_long() goes by.
std::vector<std::string> reasons_to_keep(const CheckpointRecord& record, bool is_latest);

struct Retained {
  std::vector<CheckpointRecord> records;
  std::vector<std::string> to_delete;
  // The time of the last checkpoint that was kept by the hour.
  double last_preserved = 0;
  // Those of `to_delete` that were still held for an evaluator.
  std::vector<std::string> unevaluated = {};
};

// Applies the policy to the records of `stem` that are not abandoned; the others pass
// through. The records are in commit order, and the last, being the newest, always stays.
Retained retain(const RetentionPolicy& policy, std::string_view stem,
                std::vector<CheckpointRecord> records, double last_preserved);

// How many of the records have the mark of a rule with this one's metric and direction.
int count_kept_by(const KeepBest& rule, const std::vector<CheckpointRecord>& records);

// For Inventory::best_counts.
std::map<std::string, uint64_t> best_counts_of(const std::vector<KeepBest>& rules);

// Applies the inventory's keep-best rules again, after metrics of `stem` have changed.
void rank_again(Inventory& inventory, std::string_view stem);

// The positions of the records that have a number for `metric`, best first, and the earlier
// of two equals first.
std::vector<size_t> rank_by_metric(const std::vector<const CheckpointRecord*>& records,
                                   const std::string& metric, Best best);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_RETENTION_H_
