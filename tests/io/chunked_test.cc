#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <random>
#include <thread>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/text.h"
#include "io/chunked_reader.h"
#include "io/chunked_writer.h"
#include "io/files.h"
#include "support/random_bytes.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

// Every way in which a file system may fall short, and the real one last.
std::vector<std::shared_ptr<FileSystem>> assorted_file_systems(const std::string& directory) {
  std::vector<test::FileSystemFeatures> features(5);
  features[1].direct_io = features[1].reservation = false;
  features[2].max_transfer = 100'003;
  features[3].max_transfer = 64 * kDirectIoAlignment;
  features[4].writes_in_any_order = false;
  std::vector<std::shared_ptr<FileSystem>> all;
  for (const auto& feature : features) {
    all.push_back(std::make_shared<test::SimulatedFileSystem>(feature));
    EXPECT_OK(make_directories(*all.back(), directory));
  }
  all.push_back(posix_file_system());
  return all;
}

// Ranges of mixed sizes, some with gaps between them, that cover a little over two chunks.
std::vector<WriteRange> mixed_ranges(uint64_t start, std::mt19937& random) {
  std::vector<WriteRange> ranges;
  const size_t long_one = random() % 40;
  for (size_t i = 0; i < 40; ++i) {
    const std::vector<uint64_t> sizes = {0, 1, random() % 5000, random() % 300'000};
    if (random() % 4 == 0) start += random() % 40'000;
    ranges.push_back({start, i == long_one ? 2 * kChunkBytes + 5 : sizes[random() % 4]});
    ranges.back().preferred_bytes = random() % 3 == 0 ? 1 << 20 : 0;
    start += ranges.back().size;
  }
  return ranges;
}

class CollectingSink final : public RangeSink {
 public:
  explicit CollectingSink(std::vector<std::string>& out) : out_(out) {}

  absl::Status take(size_t range, uint64_t offset, absl::Span<uint8_t> bytes) override {
    EXPECT_EQ(offset % kStepBytes, 0U);
    std::memcpy(out_[range].data() + offset, bytes.data(), bytes.size());
    return absl::OkStatus();
  }
  absl::Status explain(size_t range, const absl::Status& cause) override {
    return annotate(cause, cat("range ", range));
  }

 private:
  std::vector<std::string>& out_;
};

TEST(ChunkedTest, WritesRowsInBlocksWhereverTheyStart) {
  const test::TempDir dir;
  std::string bytes = test::random_bytes(1 << 20);
  std::mt19937 random(1);
  const TransferOptions options;
  for (const auto& fs : assorted_file_systems(dir.path())) {
    for (int round = 0; round < 24; ++round) {
      const size_t width = (1 + random() % 3) * kDirectIoAlignment;
      const std::vector<size_t> extras = {0, 1, kDirectIoAlignment, random() % 30'000};
      const BlockGrid grid{1 + random() % 9, width + extras[random() % 4], 1 + random() % 4, width};
      const size_t start = extras[random() % 4];
      const size_t end = start + grid.bytes();
      SCOPED_TRACE(cat(grid.rows, " rows of ", grid.row_bytes, " from ", start));
      const auto fill = [&](const Block& block, uint8_t* out, size_t pitch) {
        for (size_t row = 0; row < block.rows; ++row) {
          std::memcpy(out + row * pitch,
                      &bytes[start + grid.offset_of(block) + row * grid.row_bytes], block.width);
        }
      };
      Progress progress(options, 0);
      ChunkedWriter writer(fs->create(dir / "f").value(), options);
      if (writer.writes_in_order()) break;
      ASSERT_OK(writer.append(test::as_span(bytes).first(start), progress));
      EXPECT_EQ(writer.append_rows(grid, fill, progress).value(),
                crc32c(bytes.substr(start, grid.bytes())));
      ASSERT_OK(writer.append(test::as_span(bytes).subspan(end, 3), progress));
      ASSERT_OK(writer.finish());
      EXPECT_TRUE(read_file(*fs, dir / "f", bytes.size()).value() == bytes.substr(0, end + 3));
      ASSERT_OK(fs->remove(dir / "f"));
    }
  }
}

TEST(ChunkedTest, WritesRangesAndZerosWithTheirChecksums) {
  const test::TempDir dir;
  std::string bytes = test::random_bytes(4 * kChunkBytes);
  std::mt19937 random(1);
  const TransferOptions options;
  for (const auto& fs : assorted_file_systems(dir.path())) {
    Progress progress(options, 0);
    ChunkedWriter writer(fs->create(dir / "f").value(), options);
    // Short appends before and after the long one leave it unaligned at both ends.
    std::string expected = bytes.substr(0, 777);
    EXPECT_EQ(writer.append(test::as_span(expected), progress).value(), crc32c(expected));

    std::vector<WriteRange> ranges = mixed_ranges(writer.size(), random);
    for (WriteRange& range : ranges) {
      if (random() % 2 == 0) range.source = test::as_span(bytes).data() + range.offset;
      expected.resize(range.offset);
      expected.append(bytes, range.offset, range.size);
    }
    expected.resize(expected.size() + 100);
    const auto fill = [&](size_t i, uint64_t offset, absl::Span<uint8_t> out) {
      std::memcpy(out.data(), bytes.data() + ranges[i].offset + offset, out.size());
      return absl::OkStatus();
    };
    ASSERT_OK(writer.append(absl::MakeSpan(ranges), expected.size(), fill, progress));
    ASSERT_OK(writer.append(test::as_span(bytes).first(3), progress));
    expected.append(bytes, 0, 3);
    ASSERT_OK(writer.finish());

    EXPECT_TRUE(read_file(*fs, dir / "f", bytes.size()).value() == expected);
    for (const WriteRange& range : ranges) {
      EXPECT_EQ(range.crc, crc32c_extend(0, bytes.data() + range.offset, range.size));
    }
  }
}

// The first chunk is filled last, so the others wait for their turn when it ends, well or badly.
TEST(ChunkedTest, FillsInParallelAndWritesInOrder) {
  test::FileSystemFeatures features;
  features.writes_in_any_order = false;
  for (const absl::Status& outcome : {absl::OkStatus(), absl::CancelledError("no bytes")}) {
    test::SimulatedFileSystem fs(features);
    const TransferOptions options;
    Progress progress(options, 0);
    ChunkedWriter writer(fs.create("/f").value(), options);
    WriteRange range{0, 3 * kChunkBytes};
    std::atomic<uint64_t> filled{0};
    const auto fill = [&](size_t, uint64_t offset, absl::Span<uint8_t> out) {
      while (offset == 0 && filled < 2 * kChunkBytes) std::this_thread::yield();
      std::memset(out.data(), 'x', out.size());
      filled += out.size();
      return offset == 0 ? outcome : absl::OkStatus();
    };
    EXPECT_EQ(writer.append({&range, 1}, range.size, fill, progress), outcome);
    EXPECT_EQ(fs.bytes_written(), outcome.ok() ? range.size : 0);
  }
}

TEST(ChunkedTest, ReadsRangesInAnyOrderAndOverlap) {
  const test::TempDir dir;
  std::mt19937 random(2);
  for (const auto& fs : assorted_file_systems(dir.path())) {
    std::vector<WriteRange> places = mixed_ranges(random() % 5000, random);
    const std::string bytes = test::random_bytes(places.back().offset + places.back().size);
    places.push_back({places[20].offset, 1000});
    places.push_back({bytes.size() - 9, 9});
    std::shuffle(places.begin(), places.end(), random);
    ASSERT_OK(write_new_file(*fs, dir / "f", bytes));
    ASSERT_OK_AND_ASSIGN(const auto file, fs->open(dir / "f"));

    std::vector<std::string> out(places.size());
    std::vector<ReadRange> ranges;
    uint64_t total = 0;
    for (size_t i = 0; i < places.size(); ++i) {
      out[i].resize(places[i].size);
      uint8_t* const destination = random() % 2 == 0 ? test::as_span(out[i]).data() : nullptr;
      ranges.push_back(
          {file.get(), places[i].offset, places[i].size, destination, places[i].preferred_bytes});
      total += places[i].size;
    }
    std::vector<uint64_t> reports;
    TransferOptions options;
    options.progress = [&](uint64_t done, uint64_t) { reports.push_back(done); };
    Progress progress(options, total + 1);
    CollectingSink sink(out);
    ASSERT_OK(read_ranges(absl::MakeSpan(ranges), sink, options, progress));

    for (size_t i = 0; i < places.size(); ++i) {
      const std::string expected = bytes.substr(places[i].offset, places[i].size);
      EXPECT_TRUE(out[i] == expected) << i;
      EXPECT_EQ(ranges[i].crc, crc32c(expected)) << i;
    }
    EXPECT_TRUE(std::is_sorted(reports.begin(), reports.end()));
    EXPECT_EQ(reports.back(), total);
  }
}

// Some of these distances between the file's page and the memory's take a detour.
TEST(ChunkedTest, ReadsToAnyPlaceInAPage) {
  test::FileSystemFeatures features;
  features.all_cached = true;
  test::SimulatedFileSystem fs(features);
  const std::string bytes = test::random_bytes(8 + kStepBytes + 20'000);
  fs.put("/f", bytes);
  ASSERT_OK_AND_ASSIGN(const auto file, fs.open("/f"));
  ASSERT_OK_AND_ASSIGN(const Buffer memory, Buffer::allocate(bytes.size() + 100));
  for (const size_t place : {0U, 8U, 9U, 16U, 71U, 72U}) {
    std::memset(memory.data(), 0, memory.size());
    ReadRange range{file.get(), 8, bytes.size() - 8, memory.data() + place};
    std::vector<std::string> unused;
    CollectingSink sink(unused);
    const TransferOptions options;
    Progress progress(options, range.size);
    ASSERT_OK(read_ranges({&range, 1}, sink, options, progress));
    std::string expected = std::string(place, '\0') + bytes.substr(8);
    expected.resize(memory.size());
    EXPECT_TRUE(test::as_text({memory.data(), memory.size()}) == expected) << place;
    EXPECT_EQ(range.crc, crc32c(bytes.substr(8))) << place;
  }
}

TEST(ChunkedTest, TellsAShortFileFromAFailingOne) {
  test::SimulatedFileSystem fs;
  fs.put("/f", std::string(kSmallestDirectTransfer, 'x'));
  ASSERT_OK_AND_ASSIGN(const auto file, fs.open("/f"));
  std::vector<std::string> out = {std::string(2 * kSmallestDirectTransfer, '\0')};
  ReadRange range{file.get(), 0, out[0].size()};
  CollectingSink sink(out);
  const TransferOptions options;
  Progress progress(options, 0);
  EXPECT_ERROR(read_ranges({&range, 1}, sink, options, progress), kDataLoss, "range 0",
               "truncated");
  fs.fail_after(0, EIO);
  const absl::Status status = read_ranges({&range, 1}, sink, options, progress);
  EXPECT_FALSE(status.ok() || absl::IsDataLoss(status)) << status;
}

TEST(ChunkedTest, ThreadsObeyTheCapAndTheMemoryBound) {
  EXPECT_EQ(disk_threads(1, kChunkBytes), 1);
  EXPECT_EQ(disk_threads(3, kChunkBytes), 3);
  EXPECT_GE(disk_threads(0, kChunkBytes), 4);
  const size_t largest = chunk_bytes(size_t{1} << 30);
  EXPECT_LT(static_cast<size_t>(disk_threads(1000, largest)) * largest, size_t{64} << 20);
}

TEST(ChunkedTest, ProgressOnlyRisesAndEndsOnce) {
  std::vector<uint64_t> reports;
  TransferOptions options;
  options.progress = [&](uint64_t done, uint64_t) { reports.push_back(done); };
  Progress progress(options, 10);
  for (const uint64_t bytes : {5U, 0U, 1U, 2U, 2U}) progress.advance(bytes);
  progress.finish();
  EXPECT_EQ(reports, (std::vector<uint64_t>{5, 6, 8, 10}));
}

}  // namespace
}  // namespace tfckpt::internal
