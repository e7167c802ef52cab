// Tells a run that has gone NaN from one that holds NaN on purpose.
//
// A tensor has turned NaN if it holds some, and in the checkpoint before it held none or had turned
// already. So NaN is on purpose in a tensor that has had it since it was first saved. A metric has
// turned NaN unless it has been so since the run began. A checkpoint in which anything has turned
// gets a NanMark in its index, and retention keeps the last one from before (store/finite.h).
//
// A save without NaN costs nothing here. After a restart the guard learns what went before from the
// checkpoints themselves, so it needs neither the ledger nor that a guard wrote them.

#ifndef TFCKPT_SAVER_SAVE_NAN_GUARD_H_
#define TFCKPT_SAVER_SAVE_NAN_GUARD_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "checkpoint/v2/part.h"
#include "format/bundle/index_notes.h"
#include "store/store.h"
#include "tfckpt/restorer.h"

namespace tfckpt::internal {

struct SaverContext;

// What the guard makes of one save.
struct NanVerdict {
  std::string checkpoint;
  std::optional<NanMark> mark;
  // The mark of the checkpoint before.
  std::optional<NanMark> earlier_mark;
  // Those of the mark's tensors that the earlier mark lacks.
  std::vector<std::string> newly_turned;
  // See SaveFacts.
  std::string before_more_nan;
  std::set<std::string> tensors_on_purpose;
  // Also those that this save left out.
  std::set<std::string> metrics_on_purpose;
};

// The chief's alone. One thread at a time.
class NanGuard {
 public:
  // `part` has the pieces of all ranks.
  NanVerdict judge(const SaverContext& context, const PreparedSave& save, const SaveFacts& facts,
                   const Part& part) const;

  // Warns if the run has just gone NaN.
  void committed(const SaverContext& context, const PreparedSave& save, NanVerdict verdict);

  // Forgets the saves so far. `report` is of a resume, a rewind or a fresh start.
  void restored(const SaverContext& context, const RestoreReport& report);

 private:
  std::vector<std::string> gained_since_warm_start(const SaverContext& context,
                                                   const std::set<std::string>& suspects) const;

  // Of this Saver's last commit, unless it has restored since.
  std::optional<NanVerdict> last_;
  // The warm start's checkpoint, and by variable the tensors that were taken from it.
  std::string init_prefix_;
  std::map<std::string, std::string> init_names_;
  std::set<std::string> metrics_warned_of_;
};

// FailedPrecondition if the save must not be committed: by SaverOptions::on_nan, or because it
// would replace the only finite checkpoint.
absl::Status check_may_commit(const SaverContext& context, const PreparedSave& save,
                              const NanVerdict& verdict);

// What to tell a user who has resumed from the marked checkpoint `name`.
std::string resumed_nan_warning(const SaverContext& context, const std::string& name,
                                const NanMark& mark);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_NAN_GUARD_H_
