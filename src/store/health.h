// Whether checkpoints have all their files at full length. The tensors are not read.

#ifndef TFCKPT_STORE_HEALTH_H_
#define TFCKPT_STORE_HEALTH_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/hash_table.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/v2/part.h"
#include "format/run/ledger.h"
#include "locate/run_directory.h"
#include "store/retention.h"

namespace tfckpt::internal {

// How long each data file of a checkpoint must be for the part's tensors.
std::vector<uint64_t> data_sizes_of(const Part& part, int shard_count);

// One on a disk, and many in a bucket.
int checkpoints_to_open_at_once(const RunDirectory& directory);

// check_files() for a Saver, which asks at every save: once a checkpoint has been found
// complete, the sizes of its files stand in for its index.
class HealthCache {
 public:
  // One that is `thorough` looks at every checkpoint that stays. Otherwise, of a long list it takes
  // the newest and a few others, in turn from call to call, and all only if one of those is
  // damaged.
  explicit HealthCache(bool thorough = false) : thorough_(thorough) {}

  // As retain() for the stem of `latest`, which is taken to be whole. But it never deletes a
  // checkpoint in favour of an incomplete one: those are abandoned, and the policy is applied
  // again.
  Retained retain_complete(const RunDirectory& directory, const RetentionPolicy& policy,
                           const std::string& latest, std::vector<CheckpointRecord> records,
                           double last_preserved);

  // Notes a checkpoint that was written just now, and how long its data files must be.
  void remember(const RunDirectory& directory, const std::string& name,
                const std::vector<uint64_t>& data_sizes);

  void forget(const std::vector<std::string>& names);

 private:
  std::vector<std::string> choose(const std::vector<CheckpointRecord>& kept, std::string_view stem,
                                  bool all);
  HashSet<std::string> find_incomplete(const RunDirectory& directory,
                                       const std::vector<std::string>& names);

  const bool thorough_;
  // Where in a long list the next call goes on.
  size_t turn_ = 0;
  HashMap<std::string, std::vector<StoredFile>> complete_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_HEALTH_H_
