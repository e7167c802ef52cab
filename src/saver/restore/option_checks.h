// Finds the slips in a restore's patterns and mapping that would otherwise pass unnoticed.

#ifndef TFCKPT_SAVER_RESTORE_OPTION_CHECKS_H_
#define TFCKPT_SAVER_RESTORE_OPTION_CHECKS_H_

#include "absl/types/span.h"
#include "saver/restore/matching.h"
#include "saver/restore/mismatches.h"
#include "saver/restore/request.h"

namespace tfckpt::internal {

// Adds those that must stop the restore.
void check_mapping_applies(const RestoreRequest& request, absl::Span<const TensorView> views,
                           Mismatches& mismatches);

// Warns of those that may be meant.
void warn_of_likely_slips(const RestoreRequest& request, absl::Span<const TensorView> views,
                          absl::Span<const Fill> fills);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_OPTION_CHECKS_H_
