// The option --cast.

#ifndef TFCKPT_CLI_REWRITE_CASTS_H_
#define TFCKPT_CLI_REWRITE_CASTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"
#include "tfckpt/dtype.h"

namespace tfckpt::cli {

class Casts {
 public:
  void add_options(Usage& usage);

  // NotFound if a pattern matches no tensor.
  absl::Status check_matches(const TensorList& file) const;

  // Applies the first pattern that matches, else the rule for all floats. Reading the
  // result warns of finite numbers that overflow.
  absl::Status apply(LazyTensor& tensor) const;

 private:
  struct Rule {
    std::string pattern;
    DType dtype;
  };

  absl::Status add_rule(const std::string& word);
  DType target_for(const LazyTensor& tensor) const;

  std::vector<Rule> rules_;
  std::optional<DType> floats_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_CASTS_H_
