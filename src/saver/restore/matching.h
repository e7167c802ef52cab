// The first half of a restore: pairs variables with tensors, and touches neither.

#ifndef TFCKPT_SAVER_RESTORE_MATCHING_H_
#define TFCKPT_SAVER_RESTORE_MATCHING_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "saver/restore/plain_fills.h"
#include "saver/restore/request.h"
#include "tfckpt/restorer.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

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

// Finds a tensor for each view. One error lists every problem: it is NotFound if names are missing
// and nothing else is wrong, and otherwise InvalidArgument.
absl::StatusOr<Matching> match(const RestoreRequest& request, absl::Span<const TensorView> views,
                               const PlainFills& plain);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_MATCHING_H_
