// The index of a V2 checkpoint: a table (see table.h) from names to entries.
//
// The empty key holds the header: the number of shards, the byte order, a version, and
// this library's notes (see index_notes.h).
// A tensor's entry gives its dtype, its shape and where its bytes are. A partitioned
// tensor's lists its slices instead, and each of those has an entry of its own under a
// slice key (see slice_key.h), which is no tensor's name.

#ifndef TFCKPT_FORMAT_BUNDLE_BUNDLE_INDEX_H_
#define TFCKPT_FORMAT_BUNDLE_BUNDLE_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "format/bundle/index_notes.h"
#include "tfckpt/dtype.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

// Where the bytes of a tensor, or of one slice, are.
struct Placement {
  uint64_t offset = 0;
  uint64_t size = 0;
  int shard = 0;
  uint32_t masked_crc = 0;
};

// Raises `length` to what a data file needs for the `size` bytes at `offset` of `stored`.
template <typename Stored>
void lengthen_for(const Stored& stored, uint64_t& length) {
  if (stored.size != 0 && stored.offset + stored.size > length)
    length = stored.offset + stored.size;
}

struct StoredSlice {
  Box box;
  Placement placement;
};

// A decoded index, in a few flat arrays. Tensors are numbered in the order of their
// names. All of this has been checked:
//  - names and ranks are within the limits, and every shape is valid();
//  - a placement's shard is below shard_count(), and offset + size is below 2^63;
//  - for a fixed-size dtype, size is exactly the elements' bytes; for strings and
//    variants it is at least one byte per element;
//  - slices fit their tensor and do not overlap. They may leave gaps, or be empty.
// A dtype may be one that this library does not know (dtype_size() is 0, and it holds
// no strings). Nothing is known about the data files, not even their sizes.
class BundleIndex {
 public:
  // DataLoss for damage, ResourceExhausted past a limit, and FailedPrecondition for a
  // version that is too new. The message names the tensor but not the file. It says
  // what the bytes are instead, if that is known (see sniff.h).
  static absl::StatusOr<BundleIndex> decode(std::string_view file);

  // From the header: at least 1 if there are tensors, and possibly absurdly large.
  int shard_count() const { return shard_count_; }
  // The shards that some placement names, ascending. The others need not exist.
  const std::vector<int>& used_shards() const { return used_shards_; }
  bool big_endian() const { return big_endian_; }
  const IndexNotes& notes() const { return notes_; }

  size_t tensor_count() const { return records_.size(); }
  std::string_view name(size_t tensor) const { return name_of(records_[tensor]); }
  DType dtype(size_t tensor) const { return records_[tensor].dtype; }
  absl::Span<const int64_t> sizes(size_t tensor) const { return sizes_of(records_[tensor]); }
  Shape shape(size_t tensor) const { return {sizes(tensor).begin(), sizes(tensor).end()}; }

  // In the order saved; empty for a tensor that is stored whole.
  absl::Span<const StoredSlice> slices(size_t tensor) const {
    return {slices_.data() + records_[tensor].first_slice, records_[tensor].slice_count};
  }
  // Of a tensor that is stored whole.
  const Placement& placement(size_t tensor) const { return records_[tensor].placement; }

 private:
  class Decoder;

  struct Record {
    Placement placement;
    uint32_t name_start = 0;
    uint32_t name_size = 0;
    uint32_t first_size = 0;
    uint32_t rank = 0;
    uint32_t first_slice = 0;
    uint32_t slice_count = 0;
    DType dtype = DType::kInvalid;
  };

  std::string_view name_of(const Record& record) const {
    return {names_.data() + record.name_start, record.name_size};
  }
  absl::Span<const int64_t> sizes_of(const Record& record) const {
    return {sizes_.data() + record.first_size, record.rank};
  }

  int shard_count_ = 0;
  bool big_endian_ = false;
  IndexNotes notes_;
  std::vector<int> used_shards_;
  std::vector<Record> records_;
  std::string names_;
  std::vector<int64_t> sizes_;
  std::vector<StoredSlice> slices_;
};

// One tensor, or one slice of it, for encode_bundle_index(). It owns nothing.
struct IndexEntry {
  std::string_view name;
  DType dtype = DType::kInvalid;
  // Of the whole tensor.
  const Shape* shape = nullptr;
  // Null for the whole tensor.
  const Box* box = nullptr;
  Placement placement;
};

// Gives the entry with this number, as often as it is asked.
using EntryAt = absl::FunctionRef<IndexEntry(size_t)>;

// The bytes of a little-endian index, equal to TensorFlow's but for any notes.
// Entries come in any order;
// a tensor's slices are listed in the order given. Empty slices are left out, and one
// that covers its tensor is stored as the whole. InvalidArgument if a name is empty or
// there twice, or slices disagree, overlap or leave a gap; ResourceExhausted if the
// result would pass a limit of decode().
absl::StatusOr<std::string> encode_bundle_index(size_t count, EntryAt entry_at, int shard_count,
                                                const IndexNotes& notes = {});

inline absl::StatusOr<std::string> encode_bundle_index(absl::Span<const IndexEntry> entries,
                                                       int shard_count) {
  return encode_bundle_index(
      entries.size(), [&](size_t i) { return entries[i]; }, shard_count);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BUNDLE_BUNDLE_INDEX_H_
