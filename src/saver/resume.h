// A Saver's restores: the latest checkpoint with its fallbacks, and a rewind.

#ifndef TFCKPT_SAVER_RESUME_H_
#define TFCKPT_SAVER_RESUME_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "saver/context.h"
#include "tfckpt/restorer.h"

namespace tfckpt::internal {

// See Saver::restore_latest and Saver::rewind_to. No save may be in flight.
absl::StatusOr<RestoreReport> resume_latest(SaverContext& context, const RestoreOptions& options);
absl::StatusOr<RestoreReport> resume_earlier(SaverContext& context, std::string_view path,
                                             const RestoreOptions& options);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESUME_H_
