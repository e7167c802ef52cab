#include "format/table/table.h"

#include <string>
#include <vector>

#include "base/crc32c.h"
#include "format/crafted.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

namespace wire = internal::wire;

absl::StatusOr<TableEntries> entries_of(std::string_view file) {
  TableEntries entries;
  TFCKPT_RETURN_IF_ERROR(
      internal::visit_table(file, [&](std::string_view key, std::string_view value) {
        entries.emplace(key, value);
        return absl::OkStatus();
      }));
  return entries;
}

std::string raw_entry(size_t shared, std::string_view ending, std::string_view value = "") {
  std::string out;
  for (const size_t number : {shared, ending.size(), value.size()}) wire::put_varint(out, number);
  return out.append(ending).append(value);
}

std::string with_restart(const std::string& entries) {
  return entries + std::string("\0\0\0\0\1\0\0\0", 8);
}

// Appends a block, and gives its handle.
std::string add_raw_block(std::string& file, const std::string& contents, char type = 0) {
  std::string handle;
  wire::put_varint(handle, file.size());
  wire::put_varint(handle, contents.size());
  file += contents + type;
  wire::put_fixed(file, internal::mask_crc(internal::crc32c(contents + type)));
  return handle;
}

std::string close_raw_table(std::string file, const std::vector<std::string>& handles) {
  std::string index;
  for (size_t i = 0; i < handles.size(); ++i)
    index += raw_entry(0, std::string(i + 1, '~'), handles[i]);
  std::string footer = add_raw_block(file, with_restart(""));
  footer += add_raw_block(file, with_restart(index));
  footer.resize(40);
  wire::put_fixed(footer, internal::kTableMagic);
  return file + footer;
}

std::string one_block_table(const std::string& contents, char type = 0) {
  std::string file;
  const std::string handle = add_raw_block(file, contents, type);
  return close_raw_table(file, {handle});
}

TEST(TableTest, RewritingTensorFlowsTablesGivesTheirBytes) {
  for (const char* name : {"basic/model.index", "index_blocks/model.index", "odd_names/model.index",
                           "partitioned_two_axes/model.index", "v1_single/model"}) {
    const std::string file = file_contents(data_path(std::string("tensorflow/") + name));
    ASSERT_OK_AND_ASSIGN(const TableEntries entries, entries_of(file));
    EXPECT_TRUE(table_of(entries) == file) << name;
  }
}

TEST(TableTest, KeepsHugeValuesAndKeysThatHaveNoSuccessor) {
  const TableEntries entries = {
      {"a", "1"}, {"b", std::string(600000, 'x')}, {"\xFF", ""}, {"\xFF\xFF", "2"}};
  EXPECT_TRUE(entries_of(table_of(entries)).value() == entries);
  EXPECT_TRUE(entries_of(table_of({})).value().empty());
}

TEST(TableTest, NoFlippedBitOrTruncationChangesWhatIsRead) {
  const TableEntries entries = {{"", "header"}, {"key", "1"}, {"keys", "22"}};
  const std::string file = table_of(entries);
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    std::string damaged = file;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    const auto read = entries_of(damaged);
    EXPECT_TRUE(read.ok() ? *read == entries : absl::IsDataLoss(read.status())) << bit;
  }
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_ERROR(entries_of(file.substr(0, size)), kDataLoss, "truncated");
  }
}

TEST(TableTest, RefusesKeysThatDoNotAscend) {
  for (const std::string& second : {raw_entry(0, "a"), raw_entry(0, "b"), raw_entry(1, "")}) {
    EXPECT_ERROR(entries_of(one_block_table(with_restart(raw_entry(0, "b") + second))), kDataLoss,
                 "ascend");
  }
  std::string file;
  const std::string first = add_raw_block(file, with_restart(raw_entry(0, "b")));
  const std::string second = add_raw_block(file, with_restart(raw_entry(0, "b")));
  EXPECT_ERROR(entries_of(close_raw_table(file, {first, second})), kDataLoss, "ascend");
}

TEST(TableTest, RefusesMalformedBlocks) {
  EXPECT_ERROR(entries_of(one_block_table(with_restart(raw_entry(1, "a")))), kDataLoss,
               "malformed");
  EXPECT_ERROR(entries_of(one_block_table(with_restart(raw_entry(0, "a", "value").substr(0, 6)))),
               kDataLoss, "malformed");
  EXPECT_ERROR(entries_of(one_block_table("\xFF\xFF\xFF\xFF")), kDataLoss, "restart points");
  EXPECT_ERROR(entries_of(one_block_table("ab")), kDataLoss, "restart points");
  EXPECT_ERROR(entries_of(one_block_table(with_restart(""), 2)), kDataLoss, "compression type 2");
  EXPECT_ERROR(entries_of(close_raw_table("", {"\x01\xFF\x7F"})), kDataLoss, "does not fit");
}

TEST(TableTest, RefusesABlockThatIsListedTwice) {
  std::string file;
  const std::string handle = add_raw_block(file, with_restart(""));
  EXPECT_OK(entries_of(close_raw_table(file, {handle})));
  EXPECT_ERROR(entries_of(close_raw_table(file, {handle, handle})), kDataLoss, "starts before");
}

TEST(TableTest, DoesNotBelieveTheSizeThatSnappyClaims) {
  const auto claiming = [](uint64_t size) {
    std::string contents;
    wire::put_varint(contents, size);
    return entries_of(one_block_table(contents + "junk", internal::kSnappyBlock));
  };
  EXPECT_ERROR(claiming(uint64_t{3} << 30), kResourceExhausted, "1 GiB");
  EXPECT_ERROR(claiming(900'000'000), kDataLoss, "cannot hold");
  EXPECT_ERROR(claiming(20), kDataLoss, "Snappy");
}

TEST(TableTest, RefusesKeysThatBlowUpThroughSharedPrefixes) {
  std::string entries = raw_entry(0, std::string(60000, 'k'));
  for (size_t i = 0; i < 20000; ++i) entries += raw_entry(60000 + i, "k");
  size_t seen = 0;
  const auto count = [&](std::string_view /*key*/, std::string_view /*value*/) {
    ++seen;
    return absl::OkStatus();
  };
  EXPECT_ERROR(internal::visit_table(one_block_table(with_restart(entries)), count),
               kResourceExhausted, "limit");
  EXPECT_LT(seen, 400);
}

TEST(TableTest, ReadsItsOwnLongestKeysWhateverTheyShare) {
  internal::TableWriter table;
  for (int i = 1000; i < 1400; ++i) table.add(std::string(65532, 'k') + std::to_string(i), "");
  EXPECT_EQ(entries_of(std::move(table).finish()).value().size(), 400);
}

}  // namespace
}  // namespace tfckpt::test
