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

// Where the tensors to write come from.
struct Origin {
  void add(const TensorList& source);

  // The prefixes or files that the arguments led to.
  std::vector<std::string> paths;
  // All their files.
  std::vector<std::string> files;
  // The tensors are those of the one source, with their names and values.
  bool unchanged = false;
};

struct Destination {
  // If it `takes_folder`, a path that ends in a slash is a model's folder.
  void add_argument(Usage& usage, bool takes_folder);
  void add_options(Usage& usage);

  bool is_folder() const;
  Format format() const {
    if (is_folder()) return Format::kSafetensors;
    return as_prefix ? Format::kCheckpoint : internal::format_of(path);
  }

  // Refuses an option that does not apply to the path's format, and a path that is taken or that
  // promises another format.
  absl::Status check() const;

  // Why the format cannot hold `tensor`; empty if it can.
  absl::StatusOr<std::string> why_unsupported(const LazyTensor& tensor) const;

  // Adds a source's metadata to what the options gave, with a note of any that the format cannot
  // hold.
  void take_metadata(const std::map<std::string, std::string>& source, Console& console);

  // Takes tensors with distinct names, which the format can hold. The output appears
  // whole or not at all.
  absl::Status write(std::vector<LazyTensor> tensors, const Origin& origin, Console& console) const;

  std::string path;
  bool may_be_folder = false;
  bool force = false;
  bool as_prefix = false;
  std::optional<uint64_t> max_shard_bytes;
  std::optional<int64_t> alignment;
  bool compress = false;
  std::map<std::string, std::string> metadata;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_DESTINATION_H_
