#include "format/bundle/bundle_index.h"

#include <limits>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "format/bundle/slice_key.h"
#include "format/crafted.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using internal::BundleIndex;
using internal::encode_bundle_index;
using internal::IndexEntry;
using internal::slice_key;

std::string entry_of(const Shape& shape, int64_t size, DType dtype = DType::kFloat32) {
  return number_field(1, static_cast<int>(dtype)) + shape_field(2, shape) + number_field(5, size);
}

absl::StatusOr<BundleIndex> decode_entries(TableEntries entries) {
  entries.emplace("", number_field(1, 2));
  return BundleIndex::decode(table_of(entries));
}

// "w", of 10 floats, with these slices listed and stored.
TableEntries sliced_entries(const std::vector<Box>& boxes) {
  TableEntries entries = {{"w", entry_of({10}, 0)}};
  for (const Box& box : boxes) {
    entries["w"] += slice_field(7, box);
    entries[slice_key("w", box)] = entry_of(box.shape, 4 * box.shape.num_elements());
  }
  return entries;
}

TEST(SliceKeyTest, FollowsTensorFlowsOrderedCode) {
  const auto hex = [](std::string_view name, const Box& box) {
    return absl::BytesToHexString(slice_key(name, box));
  };
  EXPECT_EQ(hex("emb", {{3, 0}, {3, 3}}), "00656d620001010283838083");
  EXPECT_EQ(hex({"\0\xFF", 2}, {}), "0000ffff00000100");
  EXPECT_EQ(hex("", {{0}, {internal::kWholeAxis}}), "0000010101807f");
  EXPECT_EQ(hex("", {{63}, {64}}), "0000010101bfc040");
  EXPECT_EQ(hex("", {{8191}, {8192}}), "0000010101dfffe02000");
  EXPECT_EQ(hex("", {{1 << 20}, {int64_t{1} << 55}}), "0000010101f0100000ff8080000000000000");
  EXPECT_EQ(hex("", {{0}, {std::numeric_limits<int64_t>::max()}}),
            "000001010180ffc07fffffffffffffff");
}

TEST(BundleIndexTest, SortsEntriesAndHidesOnlyTheKeysOfSlices) {
  const Shape matrix = {4, 2};
  const Shape scalar;
  const Box bottom = {{1, 0}, {3, 2}};
  const Box top = {{0, 0}, {1, 2}};
  const std::string lookalike = slice_key("other", top);
  const std::vector<IndexEntry> entries = {
      {"w", DType::kInt8, &matrix, &bottom, {0, 6, 3, 11}},
      {"a", DType::kInt64, &scalar, nullptr, {uint64_t{5} << 32, 8, 0, 12}},
      {"w", DType::kInt8, &matrix, &top, {6, 2, 3, 13}},
      {lookalike, DType::kInt8, &scalar, nullptr, {8, 1, 3, 0}}};
  ASSERT_OK_AND_ASSIGN(const std::string file, encode_bundle_index(entries, 5));
  ASSERT_OK_AND_ASSIGN(const BundleIndex index, BundleIndex::decode(file));

  ASSERT_EQ(index.tensor_count(), 3);
  EXPECT_EQ(index.shard_count(), 5);
  EXPECT_EQ(index.used_shards(), (std::vector<int>{0, 3}));
  EXPECT_EQ(index.name(0), lookalike);
  EXPECT_EQ(index.placement(1).offset, uint64_t{5} << 32);
  EXPECT_TRUE(index.slices(1).empty());
  EXPECT_EQ(index.shape(2), matrix);
  ASSERT_EQ(index.slices(2).size(), 2);
  EXPECT_EQ(index.slices(2)[0].box, bottom);
  EXPECT_EQ(index.slices(2)[1].placement.masked_crc, 13);
}

TEST(BundleIndexTest, RefusesToEncodeWhatCouldNotBeReadBack) {
  const Shape ten = {10};
  const Shape nine = {9};
  const Box low = {{0}, {5}};
  const Box high = {{5}, {5}};
  const Box wide = {{4}, {6}};
  const auto part = [&](const Box* box, const Shape& shape) {
    return IndexEntry{"w", DType::kInt8, &shape, box, {}};
  };
  const IndexEntry whole = part(nullptr, ten);
  EXPECT_OK(encode_bundle_index({part(&low, ten), part(&high, ten)}, 1));
  EXPECT_ERROR(encode_bundle_index({whole, whole}, 1), kInvalidArgument, "\"w\"", "twice");
  EXPECT_ERROR(encode_bundle_index({part(&low, ten), part(&high, ten), whole}, 1), kInvalidArgument,
               "twice");
  EXPECT_ERROR(encode_bundle_index({part(&low, ten)}, 1), kInvalidArgument, "\"w\"", "gap");
  EXPECT_ERROR(encode_bundle_index({part(&low, ten), part(&wide, ten)}, 1), kInvalidArgument,
               "overlap");
  EXPECT_ERROR(encode_bundle_index({part(&low, nine), part(&high, ten)}, 1), kInvalidArgument,
               "disagree");
  EXPECT_ERROR(encode_bundle_index({part(&high, nine)}, 1), kInvalidArgument, "slice");
  EXPECT_ERROR(encode_bundle_index({whole}, 0), kInvalidArgument, "shard 0 of 0");
  EXPECT_ERROR(encode_bundle_index({IndexEntry{"", DType::kInt8, &ten, nullptr, {}}}, 1),
               kInvalidArgument, "empty name");
}

TEST(BundleIndexTest, TakesUnknownFieldsAndDTypesInAnyOrder) {
  ASSERT_OK_AND_ASSIGN(const BundleIndex index,
                       decode_entries({{"a", number_field(5, 8) + bytes_field(99, "later") +
                                                 shape_field(2, {2}) + number_field(1, 1)},
                                       {"b", entry_of({3}, 1, static_cast<DType>(77))}}));
  EXPECT_EQ(index.shape(0), (Shape{2}));
  EXPECT_EQ(index.dtype(1), static_cast<DType>(77));
}

TEST(BundleIndexTest, NamesTheTensorWhoseEntryIsWrong) {
  const int64_t huge = int64_t{1} << 62;
  const TableEntries cases = {
      {"takes 40 bytes", entry_of({10}, 39)},
      {"over 2^63", entry_of({huge}, 0)},
      {"negative", entry_of({-1}, 0)},
      {"overflows", entry_of({huge, huge}, 0)},
      {"cannot fit", entry_of({huge}, 100, DType::kString)},
      {"shard 2", entry_of({}, 4) + number_field(3, 2)},
      {"shard -1", entry_of({}, 4) + number_field(3, -1)},
      {"offset -4", entry_of({}, 4) + number_field(4, -4)},
      {"no file can hold", entry_of({huge}, huge, DType::kInt8) + number_field(4, huge)},
      {"no dtype", shape_field(2, {})},
      {"malformed", entry_of({}, 4) + "\x12\x7F"},
  };
  for (const auto& [cause, entry] : cases) {
    EXPECT_ERROR(decode_entries({{"w", entry}}), kDataLoss, "\"w\"", cause);
  }
}

TEST(BundleIndexTest, ChecksSlices) {
  const Box low = {{0}, {5}};
  const Box high = {{5}, {5}};
  EXPECT_OK(decode_entries(sliced_entries({low})));
  EXPECT_ERROR(decode_entries(sliced_entries({low, low})), kDataLoss, "\"w\"", "twice");
  EXPECT_ERROR(decode_entries(sliced_entries({low, {{4}, {6}}})), kDataLoss, "overlap");
  EXPECT_ERROR(decode_entries(sliced_entries({{{6}, {5}}})), kDataLoss, "outside");
  EXPECT_ERROR(decode_entries(sliced_entries({{{0, 0}, {1, 1}}})), kDataLoss, "rank");
  TableEntries entries = sliced_entries({low, high});
  entries[slice_key("w", high)] = entry_of({5}, 20, DType::kInt32);
  EXPECT_ERROR(decode_entries(entries), kDataLoss, "stored as int32");
  entries[slice_key("w", high)] = entry_of({5}, 0) + slice_field(7, low);
  EXPECT_ERROR(decode_entries(entries), kDataLoss);
  entries.erase(slice_key("w", high));
  EXPECT_ERROR(decode_entries(entries), kDataLoss, "[5:10]", "no entry");
}

TEST(BundleIndexTest, ChecksTheHeader) {
  const auto with_version = [](const std::string& version) {
    return decode_entries({{"", number_field(1, 1) + bytes_field(3, version)}});
  };
  EXPECT_OK(with_version(number_field(1, 9) + number_field(2, 1) + number_field(3, 2)));
  for (const std::string& version :
       {number_field(1, -1), number_field(2, 2), number_field(3, 1), bytes_field(3, "\x05\x01")}) {
    EXPECT_ERROR(with_version(version), kFailedPrecondition, "version");
  }
  EXPECT_ERROR(decode_entries({{"", number_field(1, -1)}}), kDataLoss, "-1 shards");
  EXPECT_ERROR(decode_entries({{"", number_field(1, 1) + number_field(2, 2)}}), kDataLoss,
               "byte order");
  EXPECT_ERROR(BundleIndex::decode(table_of({{"w", entry_of({}, 4)}})), kDataLoss, "no header");
  EXPECT_ERROR(BundleIndex::decode(file_contents(data_path("tensorflow/v1_single/model"))),
               kDataLoss, "V1");
}

TEST(BundleIndexTest, NamesItsLimits) {
  const auto of_rank = [](size_t rank) { return entry_of(std::vector<int>(rank, 1), 4); };
  EXPECT_OK(decode_entries({{std::string(65536, 'n'), of_rank(254)}}));
  EXPECT_ERROR(decode_entries({{"w", of_rank(255)}}), kResourceExhausted, "254");
  EXPECT_ERROR(decode_entries({{std::string(65537, 'n'), of_rank(1)}}), kResourceExhausted,
               "64 KiB");
}

TEST(BundleIndexTest, ADTypeThatTensorFlowLacksIsReadInBothItsForms) {
  const auto decoded = [](DType stored, int real) {
    const std::string extra = real == 0 ? "" : number_field(2000, real);
    return decode_entries({{"w", entry_of({4}, 4, stored) + extra}})->dtype(0);
  };
  EXPECT_EQ(decoded(DType::kFloat8E8M0FNU, 0), DType::kFloat8E8M0FNU);  // As release 0.1 has it.
  EXPECT_EQ(decoded(DType::kUInt8, 34), DType::kFloat8E8M0FNU);
  EXPECT_EQ(decoded(DType::kUInt8, 99), DType::kUInt8);
  EXPECT_EQ(decoded(DType::kUInt8, 1), DType::kUInt8);
  EXPECT_EQ(decoded(DType::kInt8, 34), DType::kInt8);
}

}  // namespace
}  // namespace tfckpt::test
