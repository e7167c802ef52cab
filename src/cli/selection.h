// The options --include and --exclude.

#ifndef TFCKPT_CLI_SELECTION_H_
#define TFCKPT_CLI_SELECTION_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"
#include "tensor/patterns.h"

namespace tfckpt::cli {

using internal::matches_any;

struct Selection {
  void add_options(Usage& usage);

  bool excludes(const std::string& name) const;
  bool selects(const std::string& name) const;
  // The results point into `file`.
  std::vector<const LazyTensor*> of(const TensorList& file) const;

  // NotFound if an --include matches no tensor of any file, since that is a typing error.
  absl::Status check_matches(const std::vector<const TensorList*>& files) const;

  std::vector<std::string> include;
  std::vector<std::string> exclude;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_SELECTION_H_
