// One pass turns every table entry into a record. If some list slices, a second finds
// those among the records by their keys, and takes them out of the list of tensors.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "base/buffer.h"
#include "base/text.h"
#include "format/bundle/bundle_fields.h"
#include "format/bundle/bundle_index.h"
#include "format/bundle/tensor_messages.h"
#include "format/sniff.h"
#include "format/stored_dtype.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

class BundleIndex::Decoder {
 public:
  absl::StatusOr<BundleIndex> decode(std::string_view file) && {
    // An entry takes about 25 bytes. What is reserved and not used is never touched.
    const size_t entries = std::min<size_t>(file.size() / 20, size_t{1} << 20);
    reserve_on_huge_pages(index_.records_, entries);
    index_.sizes_.reserve(2 * entries);
    index_.names_.reserve(32 * entries);
    TFCKPT_RETURN_IF_ERROR(visit_table(file, [this](std::string_view key, std::string_view value) {
      if (key.empty()) return take_header(value);
      if (!has_header_) return no_header();
      absl::Status status = take_entry(key, value);
      return status.ok() ? status : about_tensor(key, status);
    }));
    if (!has_header_) return no_header();
    if (!partitioned_.empty()) TFCKPT_RETURN_IF_ERROR(gather_slices());
    for (const Record& record : index_.records_) {
      TFCKPT_RETURN_IF_ERROR(check_name_size(index_.name_of(record)));
    }
    std::vector<int>& shards = index_.used_shards_;
    std::sort(shards.begin(), shards.end());
    shards.erase(std::unique(shards.begin(), shards.end()), shards.end());
    return std::move(index_);
  }

 private:
  // A record whose entry lists slices.
  struct PartitionedTensor {
    size_t record;
    std::string entry;
  };

  static absl::Status no_header() { return absl::DataLossError("the index has no header"); }

  static absl::Status about_tensor(std::string_view name, const absl::Status& status) {
    return annotate(status, cat("tensor ", quote(name)));
  }

  absl::Status take_header(std::string_view header) {
    uint64_t shard_count = 0;
    uint64_t endianness = 0;
    wire::Fields fields(header);
    while (fields.next()) {
      if (fields.tag() == bundle_field::kShardCount) shard_count = fields.number();
      if (fields.tag() == bundle_field::kEndianness) endianness = fields.number();
      if (fields.tag() == bundle_field::kVersion) {
        TFCKPT_RETURN_IF_ERROR(check_format_version(fields.bytes()));
      }
      if (fields.tag() == wire::tag(1, wire::kBytes)) {
        return absl::DataLossError("it is a V1 checkpoint, not an index; drop the \".index\"");
      }
    }
    if (!fields.ok()) return absl::DataLossError("the index's header is malformed");
    if (shard_count > std::numeric_limits<int>::max() || endianness > 1) {
      return absl::DataLossError(cat("the index's header gives ", static_cast<int64_t>(shard_count),
                                     " shards and the byte order ", endianness));
    }
    index_.shard_count_ = static_cast<int>(shard_count);
    index_.big_endian_ = endianness == 1;
    index_.notes_ = decode_index_notes(header);
    has_header_ = true;
    return absl::OkStatus();
  }

  absl::Status take_entry(std::string_view key, std::string_view entry) {
    Record record;
    Shape shape;
    DType real_dtype = DType::kInvalid;
    uint64_t shard = 0;
    bool lists_slices = false;
    wire::Fields fields(entry);
    while (fields.next()) {
      switch (fields.tag()) {
        case bundle_field::kDType:
          record.dtype = static_cast<DType>(static_cast<int>(fields.number()));
          break;
        case bundle_field::kRealDType:
          real_dtype = static_cast<DType>(static_cast<int>(fields.number()));
          break;
        case bundle_field::kShape:
          TFCKPT_RETURN_IF_ERROR(parse_shape(fields.bytes(), shape));
          break;
        case bundle_field::kShard:
          shard = fields.number();
          break;
        case bundle_field::kOffset:
          record.placement.offset = fields.number();
          break;
        case bundle_field::kSize:
          record.placement.size = fields.number();
          break;
        case bundle_field::kCrc:
          record.placement.masked_crc = static_cast<uint32_t>(fields.number());
          break;
        case bundle_field::kSlice:
          lists_slices = true;
          break;
        default:
          break;
      }
    }
    if (!fields.ok()) return absl::DataLossError("its entry is malformed");
    if (record.dtype == DType::kInvalid) return absl::DataLossError("its entry has no dtype");
    if (stored_dtype(real_dtype) == record.dtype) record.dtype = real_dtype;
    if (lists_slices) {
      if (dtype_size(record.dtype) != 0 && !checked_byte_size(record.dtype, shape)) {
        return absl::DataLossError(cat(describe_type(record.dtype, shape), " overflows 64 bits"));
      }
      record.placement = {};
      partitioned_.push_back({index_.records_.size(), std::string(entry)});
    } else {
      TFCKPT_RETURN_IF_ERROR(check_placement(record, shape, shard));
    }
    // The limits of a table keep these four numbers below 2^30.
    record.name_start = static_cast<uint32_t>(index_.names_.size());
    record.name_size = static_cast<uint32_t>(key.size());
    record.first_size = static_cast<uint32_t>(index_.sizes_.size());
    record.rank = static_cast<uint32_t>(shape.rank());
    index_.names_.append(key);
    for (const int64_t size : shape) index_.sizes_.push_back(size);
    index_.records_.push_back(record);
    return absl::OkStatus();
  }

  absl::Status check_placement(Record& record, const Shape& shape, uint64_t shard) {
    Placement& placement = record.placement;
    if (shard >= static_cast<uint64_t>(index_.shard_count_)) {
      return absl::DataLossError(cat("it is in shard ", static_cast<int64_t>(shard),
                                     ", but the header counts ", index_.shard_count_));
    }
    constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
    if (placement.offset > kLargest || placement.size > kLargest - placement.offset) {
      return absl::DataLossError(cat("no file can hold its ", static_cast<int64_t>(placement.size),
                                     " bytes at offset ", static_cast<int64_t>(placement.offset)));
    }
    if (dtype_size(record.dtype) != 0) {
      const std::optional<uint64_t> size = checked_byte_size(record.dtype, shape);
      if (size != placement.size) {
        return absl::DataLossError(cat(describe_type(record.dtype, shape), " takes ",
                                       size ? cat(*size) : "over 2^63",
                                       " bytes, but its entry records ", placement.size));
      }
    } else if (holds_strings(record.dtype) &&
               placement.size < static_cast<uint64_t>(shape.num_elements())) {
      return absl::DataLossError(cat(describe_type(record.dtype, shape), " cannot fit in the ",
                                     placement.size, " bytes that its entry records"));
    }
    placement.shard = static_cast<int>(shard);
    std::vector<int>& shards = index_.used_shards_;
    if (shards.empty() || shards.back() != placement.shard) shards.push_back(placement.shard);
    return absl::OkStatus();
  }

  absl::Status gather_slices() {
    std::vector<Record>& records = index_.records_;
    roles_.assign(records.size(), Role::kWhole);
    reserve_on_huge_pages(index_.slices_, std::min<size_t>(records.size(), size_t{1} << 17));
    for (const PartitionedTensor& tensor : partitioned_) roles_[tensor.record] = Role::kPartitioned;
    for (const PartitionedTensor& tensor : partitioned_) {
      const absl::Status status = gather_slices_of(records[tensor.record], tensor.entry);
      if (!status.ok()) return about_tensor(index_.name_of(records[tensor.record]), status);
    }
    size_t kept = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      if (roles_[i] != Role::kSlice) records[kept++] = records[i];
    }
    records.resize(kept);
    return absl::OkStatus();
  }

  absl::Status gather_slices_of(Record& tensor, std::string_view entry) {
    const std::string_view name = index_.name_of(tensor);
    TFCKPT_RETURN_IF_ERROR(check_name_size(name));
    const Shape shape = shape_of(tensor);
    std::vector<StoredSlice>& slices = index_.slices_;
    tensor.first_slice = static_cast<uint32_t>(slices.size());
    for (wire::Fields fields(entry); fields.next();) {
      if (fields.tag() != bundle_field::kSlice) continue;
      TFCKPT_ASSIGN_OR_RETURN(ListedSlice slice, parse_slice(fields.bytes(), name, shape));
      TFCKPT_ASSIGN_OR_RETURN(const Placement placement, take_slice_record(slice, tensor.dtype));
      slices.push_back({std::move(slice.box), placement});
    }
    tensor.slice_count = static_cast<uint32_t>(slices.size()) - tensor.first_slice;
    std::vector<const Box*> boxes;
    boxes.reserve(tensor.slice_count);
    for (size_t i = tensor.first_slice; i < slices.size(); ++i) boxes.push_back(&slices[i].box);
    const absl::Status status = check_disjoint(boxes);
    return absl::IsInvalidArgument(status) ? absl::DataLossError(status.message()) : status;
  }

  // Finds the record under the key of `slice`, and marks it as a slice, which is no tensor.
  absl::StatusOr<Placement> take_slice_record(const ListedSlice& slice, DType dtype) {
    const auto bad = [&](std::string_view what) {
      return absl::DataLossError(cat("its slice ", slice.box.to_string(), " ", what));
    };
    const std::vector<Record>& records = index_.records_;
    // Slices tend to be listed in the order of their keys.
    auto found = records.begin() + next_slice_record_;
    if (found == records.end() || index_.name_of(*found) != slice.key) {
      found = std::partition_point(records.begin(), records.end(),
                                   [&](const Record& r) { return index_.name_of(r) < slice.key; });
    }
    if (found == records.end() || index_.name_of(*found) != slice.key) return bad("has no entry");
    Role& role = roles_[static_cast<size_t>(found - records.begin())];
    if (role == Role::kSlice) return bad("is listed twice");
    if (role == Role::kPartitioned) return bad("has slices of its own");
    if (found->dtype != dtype || shape_of(*found) != slice.box.shape) {
      return bad(cat("should be ", describe_type(dtype, slice.box.shape), " but is stored as ",
                     describe_type(found->dtype, shape_of(*found))));
    }
    role = Role::kSlice;
    next_slice_record_ = found - records.begin() + 1;
    return found->placement;
  }

  Shape shape_of(const Record& record) const {
    const absl::Span<const int64_t> sizes = index_.sizes_of(record);
    return {sizes.begin(), sizes.end()};
  }

  enum class Role : uint8_t { kWhole, kPartitioned, kSlice };

  BundleIndex index_;
  bool has_header_ = false;
  std::vector<PartitionedTensor> partitioned_;
  std::vector<Role> roles_;
  ptrdiff_t next_slice_record_ = 0;
};

absl::StatusOr<BundleIndex> BundleIndex::decode(std::string_view file) {
  if (!ends_like_table(file)) {
    if (const auto what = describe_foreign_file(file.substr(0, kSniffBytes))) {
      return absl::DataLossError(cat("it is ", *what));
    }
  }
  return Decoder().decode(file);
}

}  // namespace tfckpt::internal
