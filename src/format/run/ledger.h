// The ledger: what must outlive a process but has no place in TensorFlow's state file.
//
//   "tfckpt ledger\n" + u32 version + a Ledger message + u32 masked CRC32C of all before it
//
// Every version keeps this envelope, so a newer ledger is never mistaken for a damaged one.

#ifndef TFCKPT_FORMAT_RUN_LEDGER_H_
#define TFCKPT_FORMAT_RUN_LEDGER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tfckpt::internal {

inline constexpr uint32_t kLedgerVersion = 1;
inline constexpr uint64_t kMaxLedgerBytes = uint64_t{256} << 20;

// What is known of one checkpoint.
struct CheckpointRecord {
  // The prefix's base name.
  std::string name;
  std::optional<int64_t> step;
  double timestamp = 0;
  std::map<std::string, double> metrics;

  // Each of these keeps it on disk.
  bool listed = false;
  bool pinned = false;
  // A rule, or a person, has spared it for good.
  bool permanent = false;
  // Damaged, or left behind by a rewind: no longer part of the run.
  bool abandoned = false;
  // The keep-best rules that hold it, or kLastFinite (store/finite.h).
  std::vector<std::string> best_for;
  // The rule that made it `permanent`, such as "every 1000 steps"; empty if none did.
  std::string permanent_by;
  // It is held for an evaluator until it has this metric.
  std::string awaits;
  // Rises with each pin and each change of the metrics. Of two copies, the higher is the later.
  uint64_t revision = 0;

  // NanMark::since, if its index has a mark.
  std::optional<int64_t> nan_since = {};
};

// Commits that one Saver made in a row, each at a higher step than the one before.
struct Stretch {
  std::string token;
  uint64_t commits = 0;
  // The step that it went on from, or -1. What the run had beyond that was left behind.
  int64_t from_step = -1;
  // Its Saver had not looked whether the mirror held newer work.
  bool unchecked = false;
};

// How a run came to be as it is, by which it is compared with its mirror (store/lineage.h). It is
// empty unless the run has had a mirror. Where an older library has dropped it, the two are
// compared by their steps and contents.
struct Lineage {
  // The oldest first.
  std::vector<Stretch> stretches;
  // "<token>/<name>" for each unpinning, which a mirror may learn of after the checkpoint is gone.
  std::vector<std::string> unpins;
};

// The checkpoints of a run as of one commit.
struct Inventory {
  // In commit order.
  std::vector<CheckpointRecord> records;
  // What the state file named as the newest.
  std::string latest;
  // Checkpoints that retention has given up, or whose save never committed, and whose files may
  // still be there.
  std::vector<std::string> to_delete;
  // Checkpoints that were saved over, and may have data files that their index does not name.
  std::vector<std::string> replaced;
  Lineage lineage = {};
  // How many checkpoints each keep-best rule of the last save keeps, by its text in `best_for`.
  std::map<std::string, uint64_t> best_counts = {};
  // In a mirror: what a person has pruned there, and the local run must not send again.
  std::vector<std::string> pruned = {};

  // The record of this name, or null.
  const CheckpointRecord* find(std::string_view name) const;
  CheckpointRecord* find(std::string_view name);
};

struct Ledger {
  Inventory inventory;
  // While a commit is under way, what tells whether `inventory` or `if_committed` holds. On a file
  // system it is the name of the temporary file that becomes the state file, and the commit is made
  // once that file is gone. In a bucket it is a token, which the state file then has in its mark.
  std::string pending_state;
  Inventory if_committed;
  // In a bucket, a token for the Saver that opened the run last, and alone may save to it. After a
  // space comes a token for this one write.
  std::string writer;
};

std::string encode_ledger(const Ledger& ledger);

// DataLoss if it is damaged or holds a name with a slash. FailedPrecondition if a newer
// version wrote it.
absl::StatusOr<Ledger> decode_ledger(std::string_view bytes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_RUN_LEDGER_H_
