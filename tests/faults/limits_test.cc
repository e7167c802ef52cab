// Files that ask for too much are refused by name, with 48 MiB of memory to spare.

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/crc32c.h"
#include "faults/folder_test.h"
#include "faults/process_limits.h"
#include "format/table/table.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/restorer.h"

namespace tfckpt::test {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value > 127; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string number_field(uint64_t number, uint64_t value) {
  return varint(number * 8) + varint(value);
}

std::string message_field(uint64_t number, const std::string& bytes) {
  return varint(number * 8 + 2) + varint(bytes.size()) + bytes;
}

std::string entry_of(DType dtype, const std::vector<uint64_t>& sizes, uint64_t bytes) {
  std::string shape;
  for (const uint64_t size : sizes) shape += message_field(2, number_field(1, size));
  return number_field(1, static_cast<uint64_t>(dtype)) + message_field(2, shape) +
         number_field(5, bytes);
}

std::string index_of(const std::string& name, const std::string& entry, uint64_t shards = 1) {
  internal::TableWriter table;
  table.add("", number_field(1, shards));
  table.add(name, entry);
  return std::move(table).finish();
}

class LimitsTest : public FolderTest {
 protected:
  void SetUp() override { train(1, 1); }

  absl::StatusOr<Tensor> read(const std::string& index_bytes) {
    set_file_contents(index(1), index_bytes);
    return load_variable(run_, "w");
  }

  const ScopedLimit cap_ = cap_memory(48);
};

TEST_F(LimitsTest, Rank) {
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kUInt8, std::vector<uint64_t>(255, 1), 1))),
               kResourceExhausted, index(1), "\"w\"", "254");
  float x = 3;
  EXPECT_THAT(Variables().add("w", &x, std::vector<int>(255, 1)).status().ToString(),
              ::testing::HasSubstr("254"));

  ASSERT_OK_AND_ASSIGN(Saver saver,
                       Saver::open(Variables().add("w", &x, std::vector<int>(254, 1)), in("m")));
  ASSERT_OK(saver.save(2));
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, load_variable(run_, "w"));
  EXPECT_EQ(tensor.shape().rank(), 254);
}

TEST_F(LimitsTest, NameLength) {
  const std::string longest(65536, 'n');
  const auto names_limit = ::testing::AllOf(::testing::ContainsRegex("64 KiB|65536"),
                                            ::testing::SizeIs(::testing::Lt(1000)));
  EXPECT_THAT(read(index_of(longest + "n", entry_of(DType::kUInt8, {}, 1))).status().ToString(),
              names_limit);
  float x = 3;
  EXPECT_THAT(Variables().add(longest + "n", x).status().ToString(), names_limit);

  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add(longest, x), in("m")));
  ASSERT_OK(saver.save(2));
  EXPECT_OK(load_variable(run_, longest));
}

TEST_F(LimitsTest, IndexSize) {
  // A sparse file that still ends as an index does.
  const std::string whole = file_contents(index(1));
  std::filesystem::resize_file(index(1), uint64_t{1} << 30);
  std::ofstream(index(1), std::ios::binary | std::ios::app) << whole;
  EXPECT_ERROR(CheckpointReader::open(run_), kResourceExhausted, index(1), "1 GiB");
  EXPECT_ERROR(trainer_.start(), kResourceExhausted, index(1));

  // Below the limit but beyond the memory there is: an error, and no exception.
  std::filesystem::resize_file(index(1), 900 << 20);
  std::ofstream(index(1), std::ios::binary | std::ios::app) << whole;
  if (kMemoryIsMeasurable) {
    EXPECT_THAT(CheckpointReader::open(run_).status().ToString(), ::testing::HasSubstr(index(1)));
  }
}

TEST_F(LimitsTest, IndexSizeOnceDecompressed) {
  for (const uint64_t claimed : {uint64_t{1} << 31, uint64_t{1} << 29}) {
    std::string block = varint(claimed) + std::string(100, '\0') + '\1';
    const uint32_t crc = internal::mask_crc(internal::crc32c(block));
    std::string footer = varint(0) + varint(0) + varint(0) + varint(block.size() - 1);
    footer.resize(40);
    for (int shift = 0; shift < 32; shift += 8) block += static_cast<char>(crc >> shift);
    const auto result = read(block + footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb");
    if (claimed > internal::kMaxIndexBytes) {
      EXPECT_ERROR(result, kResourceExhausted, index(1), "1 GiB");
    } else {
      EXPECT_ERROR(result, kDataLoss, index(1));
    }
  }
}

TEST_F(LimitsTest, StateFileSize) {
  std::filesystem::resize_file(in("checkpoint"), (64 << 20) + 1);
  EXPECT_ERROR(get_checkpoint_state(run_), kResourceExhausted, in("checkpoint"), "64 MiB");
  EXPECT_THAT(resume(), ::testing::AnyOf("1", ::testing::HasSubstr("64 MiB")));
}

TEST_F(LimitsTest, NothingIsAllocatedThatTheFilesCannotBack) {
  constexpr uint64_t kTerabyte = uint64_t{1} << 40;
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kUInt8, {kTerabyte}, kTerabyte))), kDataLoss,
               shard(1), "\"w\"");
  std::vector<uint8_t> resizable;
  EXPECT_ERROR(Restorer(Variables().add_resizable("w", resizable)).restore(run_), kDataLoss, "w");

  EXPECT_ERROR(read(index_of("w", entry_of(DType::kUInt8, {kTerabyte}, 8))), kDataLoss, "\"w\"");
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kString, {kTerabyte}, 8))), kDataLoss, "\"w\"");
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kUInt8, {kTerabyte, kTerabyte}, 0))), kDataLoss,
               "\"w\"");
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kUInt8, {}, 1), 2000000000)), kDataLoss, "\"w\"");

  set_file_contents(shard(1), varint(kTerabyte) + std::string(100, 'x'));
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kString, {}, 100))), kDataLoss, "\"w\"");
}

TEST_F(LimitsTest, ATensorLargerThanMemoryIsAnErrorButCanStillBeVerified) {
  if (!kMemoryIsMeasurable) GTEST_SKIP() << "memory cannot be capped under a sanitizer";
  constexpr uint64_t kSize = 200 << 20;
  std::filesystem::resize_file(shard(1), kSize);
  EXPECT_ERROR(read(index_of("w", entry_of(DType::kUInt8, {kSize}, kSize))), kResourceExhausted);
  ReaderOptions options;
  options.transfer.max_threads = 4;  // Their stacks count against the cap.
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run_, options));
  EXPECT_ERROR(reader.verify("w"), kDataLoss, "CRC32C");
}

using SecondCopyTest = FolderTest;

TEST_F(SecondCopyTest, IsNotNeededToSaveOrRestore) {
  std::string bytes(size_t{exhaustive() ? 400U : 100U} << 20, 'a');
  Variables variables;
  variables.add("w", reinterpret_cast<uint8_t*>(bytes.data()), {bytes.size()});
  const ScopedLimit cap = cap_memory(80);
  SaverOptions options;
  options.transfer.max_threads = 2;  // Their stacks count against the cap.
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, in("m"), options));
  ASSERT_OK(saver.save(1));
  ASSERT_OK(saver.save_async(2));
  bytes.replace(0, bytes.size(), bytes.size(), 'b');
  ASSERT_OK(saver.wait());
  if (kMemoryIsMeasurable) {
    EXPECT_NE(log_.text(), "") << "a background save that had no buffer says so";
  }
  ASSERT_OK(saver.restore_latest());
  EXPECT_EQ(bytes.find('b'), std::string::npos);
}

}  // namespace
}  // namespace tfckpt::test
