// The options --rename and --rename-file.

#ifndef TFCKPT_CLI_REWRITE_RENAMES_H_
#define TFCKPT_CLI_REWRITE_RENAMES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/rewrite/planned_tensor.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"

namespace tfckpt::cli {

struct Renames {
  void add_options(Usage& usage);

  // Renames each tensor that is written by the first that applies: the file, then the rules in
  // their order. A rule or a line that fits no tensor of `source` is an error, since it is a typing
  // error. A rule that renames none of those written gets a warning. The rules "/=." and ".=/"
  // change every separator, after the others. Tied names are renamed too.
  absl::Status apply(const TensorList& source, std::vector<PlannedTensor>& plan) const;

  std::vector<std::string> rules;
  std::optional<std::string> file;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_RENAMES_H_
