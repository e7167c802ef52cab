// The first half of a restore: pairs variables with tensors, and touches neither.

#ifndef TFCKPT_SAVER_RESTORE_MATCHING_H_
#define TFCKPT_SAVER_RESTORE_MATCHING_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/checkpoint.h"
#include "saver/restore/plain_fills.h"
#include "tensor/variable_set.h"
#include "tfckpt/restorer.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

enum class RestorePurpose {
  kPlain,
  // A run goes on: a bound `global_step` is set even if the checkpoint has no such tensor.
  kResume,
  // A run begins from another's values, so that run's step and bookkeeping are left out.
  kWarmStart,
};

struct RestoreRequest {
  const Checkpoint& checkpoint;
  const RestoreOptions& options;
  RestorePurpose purpose = RestorePurpose::kPlain;
  // Whose values the per-rank variables take, and of how many ranks.
  int rank = 0;
  int rank_count = 1;
  // Whether the checkpoint may have tensors that no rank takes.
  bool allow_unused = true;
  // If this checkpoint proves damaged, an older one will be tried. That might leave some variables
  // as they are, so their bytes are checked before they are read into place.
  bool has_fallback = false;
};

// How one view gets its value.
struct Fill {
  enum Kind { kAsStored, kCast, kTransformed, kStep };
  size_t view = 0;
  // Unused for kStep, which takes the checkpoint's step in whichever width the view has.
  size_t tensor = 0;
  Kind kind = kAsStored;
  const Transform* transform = nullptr;
  // For kTransformed: the stored tensor's axes are first reordered as by transpose().
  const std::vector<int>* axes = nullptr;
};

struct Matching {
  // In the order of the views.
  std::vector<Fill> fills;
  // The positions in `fills`, in the order of their tensors. That is the order of their names too,
  // if every view has exactly its tensor's name.
  std::vector<size_t> by_tensor;
  bool names_are_exact = true;
  // Complete but for `restored`, which finish_report() adds.
  RestoreReport report;
};

// Completes the report. It moves the names out of `filled`, the views of the fills, because with
// very many variables, copying and sorting names is a large part of a restore. `plain_names` are
// those of the other variables that were restored, sorted.
RestoreReport finish_report(Matching matching, absl::Span<TensorView> filled,
                            std::vector<std::string> plain_names);

// The name that a variable has in the checkpoint; none if it is outside the mapping's scope.
std::optional<std::string> stored_name(const RestoreOptions& options, std::string_view name);

// Lists the variables for the restore. Those that `plain` takes on are matched, and have no view.
absl::StatusOr<VariableSet::Listing> list_for(const RestoreRequest& request,
                                              const VariableSet& variables, PlainFills& plain);

// Finds a tensor for each view. One error lists every problem: it is NotFound if names are missing
// and nothing else is wrong, and otherwise InvalidArgument.
absl::StatusOr<Matching> match(const RestoreRequest& request, absl::Span<const TensorView> views,
                               const PlainFills& plain);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_MATCHING_H_
