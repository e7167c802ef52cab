// What `verify` finds in one checkpoint or file.

#ifndef TFCKPT_CLI_VERDICT_H_
#define TFCKPT_CLI_VERDICT_H_

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

struct Verdict {
  struct Problem {
    // kUnchecked could not be read, for a reason that says nothing about the content.
    enum Kind { kDamaged, kNonFinite, kUnchecked };
    Kind kind;
    // None if the file as a whole is affected.
    std::optional<std::string> tensor;
    std::string message;
  };

  // Reads every tensor. With `finite`, NaN and infinity are problems too.
  static Verdict of(const TensorList& file, bool finite, Console& console);
  // For a file that should be there but does not open.
  static Verdict of_failure(const std::string& path, const absl::Status& status);

  void print(std::ostream& out) const;
  Json to_json() const;

  std::string path;
  bool has_checksums = true;
  uint64_t tensors = 0;
  uint64_t bytes = 0;
  std::vector<Problem> problems;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VERDICT_H_
