// What `copy`, `convert` and `average` share: choosing, renaming, transposing and casting tensors
// on their way to a Destination, and reporting on it.

#ifndef TFCKPT_CLI_REWRITE_REWRITE_H_
#define TFCKPT_CLI_REWRITE_REWRITE_H_

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/console.h"
#include "cli/rewrite/casts.h"
#include "cli/rewrite/choice.h"
#include "cli/rewrite/destination.h"
#include "cli/rewrite/planned_tensor.h"
#include "cli/rewrite/renames.h"
#include "cli/rewrite/transposes.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"

namespace tfckpt::cli {

class Rewrite {
 public:
  // The argument DST, and the options.
  void add_argument(Usage& usage, bool takes_folder = false) {
    destination_.add_argument(usage, takes_folder);
  }
  void add_options(Usage& usage);

  // Finds mistakes in the arguments before anything is read.
  absl::Status check() const { return destination_.check(); }

  const Choice& choice() const { return choice_; }

  absl::Status run(TensorList source, Origin origin, Console& console) const;

 private:
  absl::StatusOr<std::vector<PlannedTensor>> make_plan(TensorList& source) const;
  absl::Status mark_unsupported(PlannedTensor& planned) const;
  absl::Status check_plan(const std::vector<PlannedTensor>& plan) const;
  void note_losses(const TensorList& source, const std::vector<PlannedTensor>& plan,
                   Console& console) const;
  void print_text(const std::vector<PlannedTensor>& plan, std::ostream& out) const;
  void print_json(const std::vector<PlannedTensor>& plan, const std::vector<std::string>& sources,
                  std::ostream& out) const;

  Destination destination_;
  Choice choice_;
  Renames renames_;
  Transposes transposes_;
  Casts casts_;
  bool skip_unsupported_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_REWRITE_H_
