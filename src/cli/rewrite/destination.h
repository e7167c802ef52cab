// Where and how `copy`, `convert` and `average` write.

#ifndef TFCKPT_CLI_REWRITE_DESTINATION_H_
#define TFCKPT_CLI_REWRITE_DESTINATION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/single_file.h"
#include "cli/console.h"
#include "cli/tensor_list.h"
#include "cli/usage.h"

namespace tfckpt::cli {

using internal::Format;

struct Destination {
  void add_argument(Usage& usage);
  void add_options(Usage& usage);

  Format format() const { return internal::format_of(path); }

  // Refuses an option that does not apply to the path's format, and a path that is taken.
  absl::Status check() const;

  // Why the format cannot hold `tensor`; empty if it can.
  absl::StatusOr<std::string> why_unsupported(const LazyTensor& tensor) const;

  // Takes tensors with distinct names, which the format can hold. The output appears
  // whole or not at all.
  absl::Status write(std::vector<LazyTensor> tensors, Console& console) const;

  std::string path;
  bool force = false;
  std::optional<uint64_t> max_shard_bytes;
  std::optional<int64_t> alignment;
  bool compress = false;
  std::map<std::string, std::string> metadata;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_DESTINATION_H_
