// Which checkpoints stay. A pure function of the records.

#ifndef TFCKPT_STORE_RETENTION_H_
#define TFCKPT_STORE_RETENTION_H_

#include <cstdint>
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
};

struct Retained {
  std::vector<CheckpointRecord> records;
  std::vector<std::string> to_delete;
  // The time of the last checkpoint that was kept by the hour.
  double last_preserved = 0;
};

// Applies the policy to the records of `stem` that are not abandoned; the others pass
// through. The records are in commit order, and the last, being the newest, always stays.
Retained retain(const RetentionPolicy& policy, std::string_view stem,
                std::vector<CheckpointRecord> records, double last_preserved);

// The positions of the records that have a number for `metric`, best first, and the earlier
// of two equals first.
std::vector<size_t> rank_by_metric(const std::vector<const CheckpointRecord*>& records,
                                   const std::string& metric, Best best);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_RETENTION_H_
