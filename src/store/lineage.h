// Which of two copies of a run has gone on from the other.
//
// Steps cannot tell, since a rewind lowers them, and clocks differ between machines. So each copy
// records the stretches of commits that led to it (see Lineage in format/run/ledger.h).

#ifndef TFCKPT_STORE_LINEAGE_H_
#define TFCKPT_STORE_LINEAGE_H_

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "format/run/ledger.h"

namespace tfckpt::internal {

inline constexpr int64_t kEveryStep = std::numeric_limits<int64_t>::max();

// Appends a stretch of one commit, and gives its token.
std::string begin_stretch(Lineage& lineage, int64_t from_step, bool unchecked);

// Does nothing to a lineage that has not begun.
void note_unpin(Lineage& lineage, const std::string& name);

// Whether `lineage` has an unpinning of `name` that `other` has not heard of.
bool has_new_unpin(const Lineage& lineage, const Lineage& other, const std::string& name);

// Stands for the last commit; "" if there is none.
std::string tip_of(const Lineage& lineage);

// Extends a run's lineage by the commits of one Saver.
class LineageWriter {
 public:
  // Unless it `begins` one, a run that has no lineage gets none.
  explicit LineageWriter(bool begins) : begins_(begins) {}

  // `found` after one more commit, which starts from `from_step`. It `goes_on` if that is the run's
  // newest checkpoint.
  Lineage next(const Lineage& found, bool goes_on, int64_t from_step);
  void note_committed(Lineage lineage) { committed_ = std::move(lineage); }
  // See Stretch::unchecked.
  void note_mirror_checked() { mirror_checked_ = true; }

 private:
  const bool begins_;
  // It stands in if the ledger is lost during the run.
  Lineage committed_;
  // The token of the stretch that this Saver began last.
  std::string own_stretch_;
  bool mirror_checked_ = false;
};

struct Kinship {
  // They have a stretch in common. If not, the rest says nothing.
  bool related = false;
  // Each has commits that the other lacks. If both do, they have parted ways.
  bool local_has_more = false;
  bool mirror_has_more = false;
  // Up to this step, neither has left a checkpoint behind or replaced one since they were the same.
  int64_t agree_until = kEveryStep;
  // One of the stretches that only the local run has is Stretch::unchecked.
  bool local_unchecked = false;
};

Kinship kinship_of(const Lineage& local, const Lineage& mirror);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_LINEAGE_H_
