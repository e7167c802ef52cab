// Catches a loop that updates its weights while an overlapped save still reads them.

#ifndef TFCKPT_SAVER_SAVE_SNAPSHOT_SAMPLES_H_
#define TFCKPT_SAVER_SAVE_SNAPSHOT_SAMPLES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Remembers a few bytes from all over each tensor. An optimizer step changes nearly every element,
// so it is sure to be noticed. A change to single rows may not be.
class SnapshotSamples {
 public:
  // Only host memory is sampled: reading any other copier may mean waiting for a device.
  void add(const TensorView& view);

  // FailedPrecondition, naming the variable, if any sample has changed since.
  absl::Status check() const;

 private:
  struct Sampled {
    TensorView view;
    std::string bytes;
  };

  std::vector<Sampled> tensors_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SNAPSHOT_SAMPLES_H_
