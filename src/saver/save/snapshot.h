// The variables' values, set aside for a background save.
//
// The buffer holds the end of what is to be written. If the budget is smaller than the model,
// the beginning is written straight from the variables, and the training thread waits at a gate
// until the writer has passed it. So every size of budget takes the same path.

#ifndef TFCKPT_SAVER_SAVE_SNAPSHOT_H_
#define TFCKPT_SAVER_SAVE_SNAPSHOT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/buffer.h"
#include "saver/save/snapshot_copy.h"
#include "saver/save/snapshot_gate.h"
#include "saver/save/snapshot_samples.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

struct SnapshotOptions {
  // The most bytes that the copies may take.
  uint64_t budget = 0;
  int max_threads = 0;
  // Leave the large tensors to copy_deferred().
  bool overlapped = false;
  // Leave it the frozen and incremental ones too. By then their views have been narrowed to the
  // rows that will be written. Until then they may be read any number of times.
  bool rows_later = false;
};

// What one Saver's snapshots keep from save to save.
struct SnapshotMemory {
  Buffer buffer;
  // For SnapshotOptions::rows_later.
  Buffer rows;
  // The most host memory that copiers have taken for their own snapshots. They keep it in pools,
  // so it is theirs to use again although the system no longer counts it as available.
  uint64_t kept_by_copiers = 0;
};

class Snapshot {
 public:
  // Points `views`, which are in the order of the files, at their copies. `memory` is reused if
  // it is large enough, and must outlive the result. Null, with the views still good for a
  // synchronous save, if the memory cannot be had.
  static absl::StatusOr<std::unique_ptr<Snapshot>> take(std::vector<TensorView>& views,
                                                        SnapshotMemory& memory,
                                                        const SnapshotOptions& options);

  // Opens once the variables may change.
  const std::shared_ptr<SnapshotGate>& gate() const { return gate_; }

  // Copies the tensors that were left for later. Call it on the background thread,
  // before the views are read.
  absl::Status copy_deferred();

  // Opens the gate, and gives an error if the variables changed before it was open. Call it once
  // nothing reads the views any more, whether or not the save has succeeded.
  absl::Status close();

 private:
  class SplitCopier;

  Snapshot(int max_threads, Buffer& rows) : max_threads_(max_threads), rows_buffer_(rows) {}

  absl::Status copy_rows();
  absl::Status set_aside(std::vector<TensorView*>& views, uint64_t in_buffer, uint8_t* memory,
                         bool overlapped);
  // Takes `amount` off `unread_`, and opens the gate when that reaches 0.
  void count_read(uint64_t amount);

  const int max_threads_;
  std::shared_ptr<SnapshotGate> gate_ = std::make_shared<SnapshotGate>();
  bool defers_ = false;
  SnapshotCopy deferred_;
  // The views that wait to be narrowed, and the memory for them.
  std::vector<TensorView*> rows_;
  Buffer& rows_buffer_;
  uint64_t rows_budget_ = 0;
  SnapshotSamples samples_;
  // Bytes still to be read from the variables, and one until all copies have been taken.
  std::atomic<int64_t> unread_{1};
  absl::Status samples_status_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SNAPSHOT_H_
