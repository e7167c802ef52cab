#include "store/ledger_claim.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "io/files.h"
#include "io/path.h"

namespace tfckpt::internal {

void LedgerClaim::renew() {
  // Each claim has a new name, so that an evaluator's patience starts afresh.
  const std::string earlier = std::exchange(own_, temporary_path(directory_.claim_path()));
  write_new_file(*directory_.fs, own_, "").IgnoreError();
  if (!earlier.empty()) remove_quietly(*directory_.fs, earlier);
}

void LedgerClaim::drop() {
  if (!own_.empty()) remove_quietly(*directory_.fs, own_);
  own_.clear();
}

bool LedgerClaim::stand_back(const std::vector<std::string>& files) {
  const std::string stem = base_name(directory_.claim_path());
  const auto claim = std::find_if(files.begin(), files.end(), [&](const std::string& file) {
    return temporary_stem(file) == stem && std::count(dead_.begin(), dead_.end(), file) == 0;
  });
  if (claim == files.end()) return false;
  const std::string path = directory_.path_of(*claim);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (directory_.fs->stat(path).ok()) {
    if (std::chrono::steady_clock::now() > deadline) {
      // One that lasts is a dead Saver's. Removing a live one's costs it one more attempt at most.
      remove_quietly(*directory_.fs, path);
      dead_.push_back(*claim);
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace tfckpt::internal
