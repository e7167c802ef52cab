// The first step of a restore: asks the sources what they want filled.

#ifndef TFCKPT_SAVER_RESTORE_LISTING_H_
#define TFCKPT_SAVER_RESTORE_LISTING_H_

#include "absl/status/statusor.h"
#include "saver/restore/plain_fills.h"
#include "saver/restore/request.h"
#include "tensor/variable_set.h"

namespace tfckpt::internal {

// Lists the variables for the restore. Those that `plain` takes on are matched, and have no view.
absl::StatusOr<VariableSet::Listing> list_for(const RestoreRequest& request,
                                              const VariableSet& variables, PlainFills& plain);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_LISTING_H_
