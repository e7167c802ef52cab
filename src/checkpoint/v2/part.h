// The transfer stage of a save. One process's tensors become a part: synced data files that no
// index names yet. publish/staged_bundle.h turns one or more parts into a checkpoint.

#ifndef TFCKPT_CHECKPOINT_V2_PART_H_
#define TFCKPT_CHECKPOINT_V2_PART_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/heap_optional.h"
#include "format/bundle/index_notes.h"
#include "tensor/view_ref.h"
#include "tfckpt/file_system.h"
#include "tfckpt/source.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

class IncrementalSave;

// Where a tensor, or one slice of it, was written.
struct Piece {
  std::string name;
  DType dtype = DType::kInvalid;
  // Of the whole tensor.
  Shape shape;
  HeapOptional<Box> box;
  // An index into Part::shards.
  int shard = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t masked_crc = 0;
  // Set only with PartOptions::find_nan.
  bool holds_nan = false;
};

struct Part {
  // Where the data files were written.
  std::vector<std::string> shards;
  std::vector<Piece> pieces;
  uint64_t bytes = 0;
  uint64_t bytes_written = 0;
  // For the index's header. Whoever commits the part sets them.
  IndexNotes notes = {};
};

struct PartOptions {
  std::string prefix;
  size_t alignment = 1;
  TransferOptions transfer;
  // Where to write the data files, in order. Those that it does not cover get temporary names.
  std::vector<std::string> data_files;
  // For a bucket: how large a data file may get, if its tensors come one by one.
  uint64_t expected_bytes = 0;
  // Whether to look for NaN in the views, written or linked.
  bool find_nan = false;

  std::string data_file(size_t shard) const;
};

// A new temporary name for a data file of `prefix`.
std::string temporary_data_path(const std::string& prefix);

// Stores the views, which have passed check_view(), in one data file in the order given. The work
// starts in ascending order of offset. `rows`, if any, has chosen, and stores the views that it has
// taken on, in data files before that one. There is no such last file if that leaves nothing.
// On failure, or an exception from a copier, no temporary file is left.
absl::StatusOr<Part> write_part(FileSystem& fs, std::vector<ViewRef> views,
                                const PartOptions& options, IncrementalSave* rows = nullptr);

// How many data files that makes.
size_t data_files_for(size_t view_count, const IncrementalSave* rows);

// The bytes of an index over the part's pieces, which may come in any order. InvalidArgument
// if a name is there twice, or the slices of a tensor disagree, overlap or leave a gap.
absl::StatusOr<std::string> encode_index(const Part& part, int shard_count);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_PART_H_
