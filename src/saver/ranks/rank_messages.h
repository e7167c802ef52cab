// What the ranks tell each other. Tensors' values never travel, only what is said of them.

#ifndef TFCKPT_SAVER_RANKS_RANK_MESSAGES_H_
#define TFCKPT_SAVER_RANKS_RANK_MESSAGES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/v2/part.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

struct Nothing {};

// Of tensors, or of checkpoints.
using Names = std::vector<std::string>;

// What one rank is about to save.
struct Manifest {
  struct Entry {
    // With no place yet. Its checksum is of the values in memory, and is set only for strings,
    // or with `check_replicas`.
    Piece piece;
    // Frozen or incremental.
    bool tracked = false;
  };
  std::string checkpoint;
  bool check_replicas = false;
  std::vector<Entry> entries;
};

absl::StatusOr<Manifest> make_manifest(const std::string& checkpoint,
                                       absl::Span<const TensorView> views, bool check_replicas);

// One rank's share of a save.
struct Assignment {
  // A bit for each entry of its manifest: whether it writes that one.
  std::string writes;
  // See Store::base().
  std::string base;

  bool includes(size_t entry) const {
    return entry / 8 < writes.size() && (writes[entry / 8] >> (entry % 8) & 1) != 0;
  }
};

// By rank.
using WritePlan = std::vector<Assignment>;

// How many data files one rank will have.
struct FileCount {
  size_t count = 0;
};

// Where the data goes; see PreparedSave. Files go by their base names, here and in a Part, since
// ranks may mount the directory in different places.
struct WriteTargets {
  std::vector<std::string> data_files;
  int shard_count = 0;
  // By rank, the position of its first data file; and then the number of files.
  std::vector<int> first_files;
};

// Of all ranks together; see TransferStats.
struct Totals {
  uint64_t bytes = 0;
  uint64_t bytes_written = 0;
};

// All the ranks' parts as one, with their data files in `directory`.
Part merge_parts(std::vector<Part> parts, const std::string& directory);

// `Message` is Nothing, std::string, Names, Manifest, WritePlan, FileCount, WriteTargets, Part or
// Totals. Decoding fails if the bytes are of another kind.
template <typename Message>
std::string encode_message(const Message& message);
template <typename Message>
absl::StatusOr<Message> decode_message(const std::string& bytes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_RANK_MESSAGES_H_
