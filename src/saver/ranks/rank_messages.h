// The metadata that travels between ranks.

#ifndef TFCKPT_SAVER_RANKS_RANK_MESSAGES_H_
#define TFCKPT_SAVER_RANKS_RANK_MESSAGES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/v2/part.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// What one rank is about to save.
struct Manifest {
  struct Claim {
    // With no place yet. Its checksum is of the values in memory, and is set only for strings,
    // or with `check_replicas`.
    Piece piece;
    bool frozen = false;
  };

  std::string checkpoint;
  bool check_replicas = false;
  std::vector<Claim> claims;
};

absl::StatusOr<std::string> encode_manifest(const std::string& checkpoint,
                                            absl::Span<const TensorView> views,
                                            bool check_replicas);
absl::StatusOr<Manifest> decode_manifest(const std::string& bytes);

// Shards go by their base names, since ranks may mount the directory in different places.
std::string encode_part(const Part& part);

// All the ranks' parts as one, with their shards in `directory`. Consumes the messages.
absl::StatusOr<Part> merge_parts(std::vector<std::string>& messages, const std::string& directory);

std::string encode_strings(const std::vector<std::string>& items);
absl::StatusOr<std::vector<std::string>> decode_strings(const std::string& bytes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_RANK_MESSAGES_H_
