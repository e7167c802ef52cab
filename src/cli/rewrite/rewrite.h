// What `copy`, `convert` and `average` share: choosing, renaming and casting tensors on
// their way to a Destination, and reporting on it.

#ifndef TFCKPT_CLI_REWRITE_REWRITE_H_
#define TFCKPT_CLI_REWRITE_REWRITE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/console.h"
#include "cli/files/tensor_file.h"
#include "cli/json.h"
#include "cli/rewrite/casts.h"
#include "cli/rewrite/destination.h"
#include "cli/rewrite/renames.h"
#include "cli/rewrite/step.h"
#include "cli/selection.h"
#include "cli/usage.h"

namespace tfckpt::cli {

class Rewrite {
 public:
  // The argument DST, and the options.
  void add_argument(Usage& usage) { destination_.add_argument(usage); }
  void add_options(Usage& usage);

  // Finds mistakes in the arguments before anything is read.
  absl::Status check() const { return destination_.check(); }

  // The tensors of `source` that the options choose.
  std::vector<LazyTensor> chosen_of(const TensorFile& source) const;

  // `sources` are the paths to report.
  absl::Status run(const TensorFile& source, const std::vector<std::string>& sources,
                   Console& console) const;

 private:
  absl::StatusOr<std::vector<Step>> plan(const TensorFile& source) const;
  absl::Status check_plan(const std::vector<Step>& steps) const;
  void print_text(const std::vector<Step>& steps, Console& console) const;
  Json to_json(const std::vector<Step>& steps, const std::vector<std::string>& sources) const;

  Destination destination_;
  Selection selection_;
  Renames renames_;
  Casts casts_;
  bool strip_optimizer_ = false;
  bool skip_unsupported_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_REWRITE_H_
