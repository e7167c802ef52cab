#ifndef TFCKPT_CLI_REWRITE_STEP_H_
#define TFCKPT_CLI_REWRITE_STEP_H_

#include <string>

#include "cli/files/tensor_file.h"

namespace tfckpt::cli {

// What becomes of one tensor on its way to the destination.
struct Step {
  std::string source_name;
  LazyTensor result;
  // Why it is not written; empty if it is.
  std::string left_out;
  // It is left out because the destination cannot hold it.
  bool unsupported = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_STEP_H_
