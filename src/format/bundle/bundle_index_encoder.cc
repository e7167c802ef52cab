#include <algorithm>
#include <deque>
#include <utility>

#include "base/text.h"
#include "format/bundle/bundle_fields.h"
#include "format/bundle/bundle_index.h"
#include "format/bundle/slice_key.h"
#include "format/bundle/tensor_messages.h"
#include "format/stored_dtype.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A row of the table.
struct IndexRow {
  std::string_view key;
  const IndexEntry* entry = nullptr;
  // A slice has its box here, and a partitioned tensor its list of slices. Otherwise both are null.
  const Box* slice = nullptr;
  const std::string* slice_list = nullptr;
};

bool key_before(const IndexRow& a, const IndexRow& b) { return a.key < b.key; }

// Stable, so that slices stay in the order given. Callers' names tend to come in ascending
// runs, on which a merge sort also does well.
void sort_rows(std::vector<IndexRow>& rows) {
  if (!std::is_sorted(rows.begin(), rows.end(), key_before)) {
    std::stable_sort(rows.begin(), rows.end(), key_before);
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
absl::Status add_sliced_rows(absl::Span<const IndexRow> parts, std::vector<IndexRow>& rows,
                             std::vector<IndexRow>& slice_rows, std::deque<std::string>& arena) {
  const IndexEntry& first = *parts.front().entry;
  std::vector<const IndexEntry*> filled;
  std::vector<const Box*> boxes;
  for (const IndexRow& part : parts) {
    const IndexEntry& entry = *part.entry;
    if (entry.dtype != first.dtype || *entry.shape != *first.shape) {
      return absl::InvalidArgumentError(cat("the slices of tensor ", quote(first.name),
                                            " disagree: it is both ",
                                            describe_type(first.dtype, *first.shape), " and ",
                                            describe_type(entry.dtype, *entry.shape)));
    }
    if (entry.box->shape.num_elements() == 0) continue;
    filled.push_back(&entry);
    boxes.push_back(entry.box);
  }
  TFCKPT_RETURN_IF_ERROR(
      annotate(check_tiling(*first.shape, boxes), cat("tensor ", quote(first.name))));
  if (filled.size() <= 1) {
    rows.push_back({first.name, filled.empty() ? &first : filled.front()});
    return absl::OkStatus();
  }
  std::string& slice_list = arena.emplace_back();
  for (const IndexEntry* entry : filled) {
    put_slice(slice_list, bundle_field::kSlice, *entry->box);
    slice_rows.push_back(
        {arena.emplace_back(slice_key(entry->name, *entry->box)), entry, entry->box});
  }
  rows.push_back({first.name, &first, nullptr, &slice_list});
  return absl::OkStatus();
}

void put_index_value(std::string& out, const IndexRow& row) {
  const IndexEntry& entry = *row.entry;
  const DType stored = stored_dtype(entry.dtype);
  wire::put_number(out, bundle_field::kDType, static_cast<uint64_t>(stored));
  if (stored != entry.dtype) {
    wire::put_number(out, bundle_field::kRealDType, static_cast<uint64_t>(entry.dtype));
  }
  put_shape(out, bundle_field::kShape, row.slice != nullptr ? row.slice->shape : *entry.shape);
  if (row.slice_list != nullptr) {
    out.append(*row.slice_list);
    return;
  }
  wire::put_number(out, bundle_field::kShard, static_cast<uint64_t>(entry.placement.shard));
  wire::put_number(out, bundle_field::kOffset, entry.placement.offset);
  wire::put_number(out, bundle_field::kSize, entry.placement.size);
  if (entry.placement.masked_crc != 0) {
    wire::put_varint(out, bundle_field::kCrc);
    wire::put_fixed(out, entry.placement.masked_crc);
  }
}

}  // namespace

absl::StatusOr<std::string> encode_bundle_index(absl::Span<const IndexEntry> entries,
                                                int shard_count, const IndexNotes& notes) {
  std::vector<IndexRow> rows;
  rows.reserve(entries.size());
  std::vector<IndexRow> parts;
  for (const IndexEntry& entry : entries) {
    TFCKPT_RETURN_IF_ERROR(check_index_entry(entry, shard_count));
    (entry.box == nullptr ? rows : parts).push_back({entry.name, &entry});
  }
  sort_rows(parts);
  std::deque<std::string> arena;
  std::vector<IndexRow> slice_rows;
  slice_rows.reserve(parts.size());
  for (size_t start = 0, end = 0; start < parts.size(); start = end) {
    while (end < parts.size() && parts[end].key == parts[start].key) ++end;
    TFCKPT_RETURN_IF_ERROR(add_sliced_rows({&parts[start], end - start}, rows, slice_rows, arena));
  }
  // Each list is usually in order already.
  sort_rows(rows);
  sort_rows(slice_rows);
  const auto middle = rows.insert(rows.end(), slice_rows.begin(), slice_rows.end());
  std::inplace_merge(rows.begin(), middle, rows.end(), key_before);

  const auto too_large = [&] {
    return absl::ResourceExhaustedError(
        cat("the index of these ", entries.size(), " tensors would pass the limit of 1 GiB"));
  };
  uint64_t key_bytes = 0;
  for (const IndexRow& row : rows) key_bytes += row.key.size();
  if (key_bytes > kMaxIndexBytes) return too_large();

  TableWriter table(key_bytes + 40 * rows.size() + 256);
  std::string value;
  wire::put_number(value, bundle_field::kShardCount, static_cast<uint64_t>(shard_count));
  wire::put_bytes(value, bundle_field::kVersion, "\x08\x01");  // producer = 1
  value += encode_index_notes(notes);
  table.add("", value);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i > 0 && rows[i].key == rows[i - 1].key) return stored_twice(rows[i].key);
    value.clear();
    put_index_value(value, rows[i]);
    table.add(rows[i].key, value);
  }
  std::string file = std::move(table).finish();
  if (file.size() > kMaxIndexBytes) return too_large();
  return file;
}

}  // namespace tfckpt::internal
