// Which checkpoint of a run is the latest, and which to fall back on. Resuming, readers, `repair`
// and `history` all take their order from here. Nothing here touches the disk, and no file's time
// has a say.
//
// The candidates are, in order:
//
//   1. the one that the state file names;
//   2. the others that it lists, newest first;
//   3. the others on disk by the numbers in their names: first those up to the named one, and
//      then those beyond it.
//
// Where the state file is lost or garbled, the ledger stands in for it, and is outranked only by
// higher numbers that it has never heard of. What a rewind left behind, what was found damaged and
// what is to be deleted is never a candidate.

#ifndef TFCKPT_LOCATE_LATEST_H_
#define TFCKPT_LOCATE_LATEST_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "locate/run.h"

namespace tfckpt::internal {

// What a look at the directory adds to the Run.
struct Scan {
  // From scan_checkpoints().
  std::vector<std::string> checkpoints;
  // Set if the run's state file is not the usual one, and the usual one is there too: what that
  // names, or "" if it is garbled. The directory then holds a second run, which is not this one.
  std::optional<std::string> usual_latest;
};

// Names are as in Run: base names, or paths that lead elsewhere.
struct Candidates {
  // The latest first. They may be damaged or missing, which only opening them tells.
  std::vector<std::string> names;
  // These would come next, but nothing tells which is later.
  std::vector<std::string> tied;
  // Abandoned checkpoints that are still on disk, the newest first.
  std::vector<std::string> abandoned;
  // The checkpoints on disk that belong to another run or model.
  std::vector<std::string> foreign;
};

// A Saver gives its `stem`, and gets only its own checkpoints, or one that a person has named in
// the state file. A reader gives none, and gets those of the run that the directory records.
Candidates order_candidates(const Run& run, const Scan& scan,
                            std::optional<std::string_view> stem = std::nullopt);

// A checkpoint of a run, and its record if it has one.
struct TimelineEntry {
  std::string name;
  const CheckpointRecord* record = nullptr;
};

// Every checkpoint but those to be deleted, the oldest first: the records in commit order, with the
// others placed among them by their numbers.
std::vector<TimelineEntry> timeline_of(const Run& run, const Scan& scan);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_LATEST_H_
