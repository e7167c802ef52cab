// Where and how `copy`, `convert` and `average` write.

#ifndef TFCKPT_CLI_REWRITE_DESTINATION_H_
#define TFCKPT_CLI_REWRITE_DESTINATION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/console.h"
#include "cli/files/tensor_file.h"
#include "cli/usage.h"
#include "tfckpt/file_system.h"

namespace tfckpt::cli {

struct Destination {
  void add_argument(Usage& usage);
  void add_options(Usage& usage);

  // Refuses an option that does not apply to the path's format, and a path that is taken.
  absl::Status check() const;

  // Why the format cannot hold `tensor`; empty if it can.
  absl::StatusOr<std::string> objection(const LazyTensor& tensor) const;

  // Takes tensors with distinct names, to which there is no objection. The output appears
  // whole or not at all.
  absl::Status write(std::vector<LazyTensor> tensors, Console& console) const;

  std::string path;
  bool force = false;
  std::optional<uint64_t> max_shard_bytes;
  std::optional<int64_t> alignment;
  bool compress = false;
  std::map<std::string, std::string> metadata;
  std::shared_ptr<FileSystem> file_system = posix_file_system();
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_DESTINATION_H_
