// Reuses an earlier checkpoint's data file of frozen variables.

#ifndef TFCKPT_CHECKPOINT_V2_FROZEN_SHARD_H_
#define TFCKPT_CHECKPOINT_V2_FROZEN_SHARD_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/v2/part.h"
#include "io/chunks.h"

namespace tfckpt::internal {

// Links the data file of `options.previous_prefix` that holds these views and nothing
// else, once every byte has been read back, verified and found equal to the present one.
// The part is that link, which the caller now owns, and a piece for each view.
// Gives nothing, so that the caller writes them afresh, if there is no such file or
// anything is wrong with it. Only a copier's failure is an error.
absl::StatusOr<std::optional<Part>> link_frozen_shard(FileSystem& fs,
                                                      absl::Span<const TensorView* const> views,
                                                      const PartOptions& options,
                                                      Progress& progress);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_FROZEN_SHARD_H_
