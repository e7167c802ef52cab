// Which tensors are written: --include, --exclude, --strip-optimizer and --weights-only.

#ifndef TFCKPT_CLI_REWRITE_CHOICE_H_
#define TFCKPT_CLI_REWRITE_CHOICE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/selection.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"

namespace tfckpt::cli {

struct Chosen {
  // For each tensor of the source, why it is left out; null if it is written.
  std::vector<const char*> left_out;
  // What the user may not have meant.
  std::vector<std::string> warnings;
  // NotFound if an --include matches nothing.
  absl::Status status;
};

struct Choice {
  void add_options(Usage& usage);

  // Patterns also go by the names of other_names.h, and by those of a tied weight.
  Chosen of(const TensorList& source) const;

  Selection selection;
  bool strip_optimizer = false;
  bool weights_only = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_CHOICE_H_
