// What becomes of one tensor on its way to the destination.

#ifndef TFCKPT_CLI_REWRITE_PLANNED_TENSOR_H_
#define TFCKPT_CLI_REWRITE_PLANNED_TENSOR_H_

#include <string>
#include <string_view>
#include <vector>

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
  // For a tied weight, the further names that the metadata is to record.
  std::vector<std::string> tied_names = {};
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_PLANNED_TENSOR_H_
