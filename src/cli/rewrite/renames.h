// The options --rename and --rename-file.

#ifndef TFCKPT_CLI_REWRITE_RENAMES_H_
#define TFCKPT_CLI_REWRITE_RENAMES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"
#include "tfckpt/names.h"

namespace tfckpt::cli {

struct Renames {
  void add_options(Usage& usage);

  // Takes the first that applies: the file, then the rules in their order. A rule or a
  // line that fits no tensor of `source` is an error, since it is a typing error.
  absl::StatusOr<Renaming> for_file(const TensorList& source) const;

  std::vector<std::string> rules;
  std::string file;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_RENAMES_H_
