// The one error that lists all that keeps the variables from matching a checkpoint.

#ifndef TFCKPT_SAVER_RESTORE_MISMATCHES_H_
#define TFCKPT_SAVER_RESTORE_MISMATCHES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "saver/restore/request.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

class Mismatches {
 public:
  explicit Mismatches(const RestoreRequest& request) : request_(request) {}

  // `describe` is not called once there are too many to list.
  void add(absl::StatusCode code, absl::FunctionRef<std::string()> describe);
  bool empty() const { return count_ == 0; }
  // There are some, and all are NotFound.
  bool are_missing_names() const { return code_ == absl::StatusCode::kNotFound; }

  // Says that the view has no tensor, or one that does not suit it, and what may help.
  std::string describe_left_out(const TensorView& view) const;

  // InvalidArgument if any has that code, and otherwise the code of the first. `advice` ends it.
  absl::Status error(std::string_view advice) const;

 private:
  std::string remedy_for(const TensorView& view, size_t tensor) const;

  const RestoreRequest& request_;
  size_t count_ = 0;
  std::string lines_;
  absl::StatusCode code_ = absl::StatusCode::kOk;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_MISMATCHES_H_
