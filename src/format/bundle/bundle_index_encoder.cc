#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "base/buffer.h"
#include "base/text.h"
#include "format/bundle/bundle_fields.h"
#include "format/bundle/bundle_index.h"
#include "format/bundle/slice_key.h"
#include "format/bundle/tensor_messages.h"
#include "format/stored_dtype.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "os/cache.h"
#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A row of the table.
struct IndexRow {
  std::string_view key;
  uint32_t entry = 0;
  bool is_slice = false;
  // Only for a partitioned tensor.
  const std::string* slice_list = nullptr;
};

bool key_before(const IndexRow& a, const IndexRow& b) { return a.key < b.key; }

// For a pass that has reached row `i`. Names lie scattered over the heap.
void prefetch_later_key(const std::vector<IndexRow>& rows, size_t i) {
  os::prefetch(rows[std::min(i + 16, rows.size() - 1)].key.data());
}

// Stable, so that slices stay in the order given. Callers' names tend to come in ascending
// runs, on which a merge sort also does well.
void sort_rows(std::vector<IndexRow>& rows) {
  for (size_t i = 1; i < rows.size(); ++i) {
    prefetch_later_key(rows, i);
    if (key_before(rows[i], rows[i - 1]))
      return std::stable_sort(rows.begin(), rows.end(), key_before);
  }
}

absl::Status stored_twice(std::string_view name) {
  return absl::InvalidArgumentError(cat("the name ", quote(name), " is used twice"));
}

absl::Status check_index_entry(const IndexEntry& entry, int shard_count) {
  if (entry.name.empty()) return absl::InvalidArgumentError("a tensor has an empty name");
  TFCKPT_RETURN_IF_ERROR(check_name_size(entry.name));
  if (entry.placement.shard < 0 || entry.placement.shard >= shard_count) {
    return absl::InvalidArgumentError(cat("tensor ", quote(entry.name), " is in shard ",
                                          entry.placement.shard, " of ", shard_count));
  }
  if (!entry.shape->valid() || (entry.box != nullptr && !entry.box->fits(*entry.shape))) {
    return absl::InvalidArgumentError(cat("tensor ", quote(entry.name), " has the shape ",
                                          entry.shape->to_string(),
                                          ", which is not valid or does not hold its slice"));
  }
  return absl::OkStatus();
}

// Adds the rows for one tensor that comes as `parts`. Their strings go in `arena`.
absl::Status add_sliced_rows(absl::Span<const IndexRow> parts, EntryAt entry_at,
                             std::vector<IndexRow>& rows, std::vector<IndexRow>& slice_rows,
                             std::deque<std::string>& arena) {
  const IndexEntry first = entry_at(parts.front().entry);
  std::vector<uint32_t> filled;
  std::vector<const Box*> boxes;
  for (const IndexRow& part : parts) {
    const IndexEntry entry = entry_at(part.entry);
    if (entry.dtype != first.dtype || *entry.shape != *first.shape) {
      return absl::InvalidArgumentError(cat("the slices of tensor ", quote(first.name),
                                            " disagree: it is both ",
                                            describe_type(first.dtype, *first.shape), " and ",
                                            describe_type(entry.dtype, *entry.shape)));
    }
    if (entry.box->shape.num_elements() == 0) continue;
    filled.push_back(part.entry);
    boxes.push_back(entry.box);
  }
  TFCKPT_RETURN_IF_ERROR(
      annotate(check_tiling(*first.shape, boxes), cat("tensor ", quote(first.name))));
  if (filled.size() <= 1) {
    rows.push_back({first.name, filled.empty() ? parts.front().entry : filled.front()});
    return absl::OkStatus();
  }
  std::string& slice_list = arena.emplace_back();
  std::string& keys = arena.emplace_back();
  std::vector<size_t> key_starts = {0};
  for (const Box* box : boxes) {
    put_slice(slice_list, bundle_field::kSlice, *box);
    put_slice_key(keys, first.name, *box);
    key_starts.push_back(keys.size());
  }
  for (size_t i = 0; i < filled.size(); ++i) {
    slice_rows.push_back(
        {{&keys[key_starts[i]], key_starts[i + 1] - key_starts[i]}, filled[i], true});
  }
  rows.push_back({first.name, parts.front().entry, false, &slice_list});
  return absl::OkStatus();
}

// A shape, and six numbers with a byte of tag each.
using ValueRoom =
    std::array<char, most_shape_bytes(Shape::kMaxRank) + 6 * (1 + wire::kMaxVarintBytes)>;

// The row's value, less any list of slices. The entry has been checked.
std::string_view index_value(const IndexRow& row, const IndexEntry& entry, ValueRoom& room) {
  const DType stored = stored_dtype(entry.dtype);
  char* at = wire::store_number(room.data(), bundle_field::kDType, static_cast<uint64_t>(stored));
  if (stored != entry.dtype)
    at = wire::store_number(at, bundle_field::kRealDType, static_cast<uint64_t>(entry.dtype));
  at = store_shape(at, bundle_field::kShape, row.is_slice ? entry.box->shape : *entry.shape);
  if (row.slice_list == nullptr) {
    const Placement& placement = entry.placement;
    at = wire::store_number(at, bundle_field::kShard, static_cast<uint64_t>(placement.shard));
    at = wire::store_number(at, bundle_field::kOffset, placement.offset);
    at = wire::store_number(at, bundle_field::kSize, placement.size);
    if (placement.masked_crc != 0) {
      at = wire::store_varint(at, bundle_field::kCrc);
      wire::store(at, placement.masked_crc);
      at += sizeof placement.masked_crc;
    }
  }
  return {room.data(), static_cast<size_t>(at - room.data())};
}

}  // namespace

absl::StatusOr<std::string> encode_bundle_index(size_t count, EntryAt entry_at, int shard_count,
                                                const IndexNotes& notes) {
  const auto too_large = [&] {
    return absl::ResourceExhaustedError(
        cat("the index of these ", count, " tensors would pass the limit of 1 GiB"));
  };
  if (count > kMaxIndexBytes) return too_large();
  std::vector<IndexRow> rows;
  reserve_on_huge_pages(rows, count);
  std::vector<IndexRow> parts;
  for (uint32_t i = 0; i < count; ++i) {
    const IndexEntry entry = entry_at(i);
    TFCKPT_RETURN_IF_ERROR(check_index_entry(entry, shard_count));
    (entry.box == nullptr ? rows : parts).push_back({entry.name, i});
  }
  sort_rows(parts);
  std::deque<std::string> arena;
  std::vector<IndexRow> slice_rows;
  slice_rows.reserve(parts.size());
  for (size_t start = 0, end = 0; start < parts.size(); start = end) {
    while (end < parts.size() && parts[end].key == parts[start].key) ++end;
    TFCKPT_RETURN_IF_ERROR(
        add_sliced_rows({&parts[start], end - start}, entry_at, rows, slice_rows, arena));
  }
  // Each list is usually in order already.
  sort_rows(rows);
  sort_rows(slice_rows);
  const auto middle = rows.insert(rows.begin(), slice_rows.begin(), slice_rows.end()) +
                      static_cast<ptrdiff_t>(slice_rows.size());
  // Slice keys start with a zero byte, so only a name that does too can belong among them.
  if (!slice_rows.empty() && key_before(*middle, slice_rows.back()))
    std::inplace_merge(rows.begin(), middle, rows.end(), key_before);

  uint64_t key_bytes = 0;
  for (const IndexRow& row : rows) key_bytes += row.key.size();
  if (key_bytes > kMaxIndexBytes) return too_large();

  TableWriter table(key_bytes + 40 * rows.size() + 256);
  std::string header;
  wire::put_number(header, bundle_field::kShardCount, static_cast<uint64_t>(shard_count));
  wire::put_bytes(header, bundle_field::kVersion, "\x08\x01");  // producer = 1
  header += encode_index_notes(notes);
  table.add("", header);
  ValueRoom room{};
  for (size_t i = 0; i < rows.size(); ++i) {
    prefetch_later_key(rows, i);
    if (i > 0 && rows[i].key == rows[i - 1].key) return stored_twice(rows[i].key);
    const std::string_view value = index_value(rows[i], entry_at(rows[i].entry), room);
    if (rows[i].slice_list == nullptr) {
      table.add(rows[i].key, value);
    } else {
      table.add(rows[i].key, std::string(value) + *rows[i].slice_list);
    }
  }
  std::string file = std::move(table).finish();
  if (file.size() > kMaxIndexBytes) return too_large();
  return file;
}

}  // namespace tfckpt::internal
