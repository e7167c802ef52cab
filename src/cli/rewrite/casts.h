// The option --cast.

#ifndef TFCKPT_CLI_REWRITE_CASTS_H_
#define TFCKPT_CLI_REWRITE_CASTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/rewrite/planned_tensor.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"
#include "tfckpt/dtype.h"

namespace tfckpt::cli {

class Casts {
 public:
  void add_options(Usage& usage);

  // Gives each tensor that is written the dtype of the first pattern that matches its name, a tied
  // one, or one of other_names.h, else of the rule for all floats. NotFound if a pattern matches no
  // tensor, and a warning if a rule takes none of those. Reading a result warns of the numbers that
  // it loses.
  absl::Status apply(const TensorList& source, std::vector<PlannedTensor>& plan) const;

 private:
  struct Rule {
    std::string pattern;
    DType dtype;
  };

  absl::Status add_rule(const std::string& word);

  std::vector<Rule> rules_;
  std::optional<DType> floats_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_CASTS_H_
