// What a restore is asked to do, and which tensor its options give to a variable.

#ifndef TFCKPT_SAVER_RESTORE_REQUEST_H_
#define TFCKPT_SAVER_RESTORE_REQUEST_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "checkpoint/checkpoint.h"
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

// Whether the options give any variable another name in the checkpoint.
bool renames(const RestoreOptions& options);

// The name that a variable has in the checkpoint; none if it is outside the mapping's scope.
std::optional<std::string> stored_name(const RestoreOptions& options, std::string_view name);

// Whether the variable is to keep its value.
bool is_excluded(const RestoreRequest& request, std::string_view name);

// The tensor for a view whose stored_name() is `wanted`. A value that was saved before the variable
// became per-rank counts as rank 0's.
std::optional<size_t> find_tensor(const RestoreRequest& request, const TensorView& view,
                                  const std::string& wanted);

// Whether the tensor has the view's shape once the mapping has transposed it. False also if the
// mapping's axes do not suit the tensor.
bool shape_fits(const RestoreRequest& request, const TensorView& view, size_t tensor);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_REQUEST_H_
