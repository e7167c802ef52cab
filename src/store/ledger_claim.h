// Lets a Saver go first. Evaluators that annotate without a pause could win every race for the
// ledger. So a writer that owns the run and has lost one leaves a claim, an empty file, and they
// stand back until that is gone. Claims only decide who waits; no checkpoint's safety rests on one.

#ifndef TFCKPT_STORE_LEDGER_CLAIM_H_
#define TFCKPT_STORE_LEDGER_CLAIM_H_

#include <string>
#include <utility>
#include <vector>

#include "locate/run_directory.h"

namespace tfckpt::internal {

// One thread at a time.
class LedgerClaim {
 public:
  explicit LedgerClaim(RunDirectory directory) : directory_(std::move(directory)) {}
  LedgerClaim(const LedgerClaim&) = delete;
  LedgerClaim& operator=(const LedgerClaim&) = delete;
  ~LedgerClaim() { drop(); }

  // For an owner that has lost and will try again, and for one that has won.
  void renew();
  void drop();

  // For an evaluator: if the directory's `files` have a claim, waits until it is gone, for a few
  // seconds at most, and gives true.
  bool stand_back(const std::vector<std::string>& files);

 private:
  const RunDirectory directory_;
  // The path of this owner's claim, or "".
  std::string own_;
  // The names of those that were waited for in vain.
  std::vector<std::string> dead_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_LEDGER_CLAIM_H_
