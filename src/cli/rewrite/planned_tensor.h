// What becomes of one tensor on its way to the destination.

#ifndef TFCKPT_CLI_REWRITE_PLANNED_TENSOR_H_
#define TFCKPT_CLI_REWRITE_PLANNED_TENSOR_H_

#include <string>
#include <string_view>

#include "cli/tensor_list.h"

namespace tfckpt::cli {

struct PlannedTensor {
  // These two refer to the source's TensorList, whose tensors are changed in place.
  std::string_view source_name;
  LazyTensor& result;
  // Why it is not written; empty if it is.
  std::string left_out;
  // It is left out because the destination cannot hold it.
  bool unsupported = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_PLANNED_TENSOR_H_
