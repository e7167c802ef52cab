// Whether checkpoints have all their files at full length. The tensors are not read.

#ifndef TFCKPT_STORE_HEALTH_H_
#define TFCKPT_STORE_HEALTH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/hash_table.h"
#include "checkpoint/checkpoint.h"
#include "format/run/ledger.h"
#include "locate/run_directory.h"

namespace tfckpt::internal {

// check_files() for a Saver, which asks at every save: once a checkpoint has been found
// complete, the sizes of its files stand in for its index.
class HealthCache {
 public:
  absl::Status check(const RunDirectory& directory, const std::string& name);

  // Notes a checkpoint that was written just now, and how long its data files must be.
  void remember(const RunDirectory& directory, const std::string& name,
                const std::vector<uint64_t>& data_sizes);

  // Forgets those that are not in the inventory.
  void trim(const Inventory& inventory);

 private:
  HashMap<std::string, std::vector<StoredFile>> complete_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_HEALTH_H_
