// The option --transpose.

#ifndef TFCKPT_CLI_REWRITE_TRANSPOSES_H_
#define TFCKPT_CLI_REWRITE_TRANSPOSES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/rewrite/planned_tensor.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"
#include "tfckpt/mapping.h"

namespace tfckpt::cli {

class Transposes {
 public:
  void add_options(Usage& usage);

  bool empty() const { return rules_.empty(); }

  // Reorders the axes of each tensor that is written by the first pattern that matches its name.
  // NotFound if a pattern matches none of those, and InvalidArgument if the names of a tied weight
  // would differ in their order of axes.
  absl::Status apply(const TensorList& source, std::vector<PlannedTensor>& plan) const;

 private:
  absl::Status add_rule(const std::string& word);

  std::vector<Mapping::Transpose> rules_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_TRANSPOSES_H_
