#include "base/buffer.h"

#include <limits>

#include "support/random_bytes.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

TEST(BufferTest, IsPageAlignedAndWritableToItsEnd) {
  Buffer buffer;
  for (const size_t size : std::vector<size_t>{1, 5000, 1 << 20, (2 << 20) + 1, 5 << 20}) {
    ASSERT_OK(buffer.grow_to(size));
    ASSERT_EQ(buffer.size(), size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % 4096, 0U);
    buffer.data()[0] = buffer.data()[size - 1] = 7;
  }
  const Buffer moved = std::move(buffer);
  EXPECT_EQ(moved.data()[0], 7);
}

TEST(BufferTest, AnImpossibleSizeIsAStatus) {
  EXPECT_ERROR(Buffer::allocate(size_t{1} << 60), kResourceExhausted, "cannot allocate");
  EXPECT_ERROR(Buffer::allocate(std::numeric_limits<size_t>::max()), kResourceExhausted, "bytes");
}

TEST(BufferTest, StreamingCopyTouchesExactlyItsRange) {
  const std::string from = test::random_bytes(10'000);
  for (const size_t size : std::vector<size_t>{0, 1, 4095, 4096, 4097, 9001}) {
    for (size_t offset = 0; offset < 70; offset += 3) {
      std::string to(10'000, '.');
      const std::string expected = std::string(to).replace(offset, size, from, 5, size);
      streaming_copy(to.data() + offset, from.data() + 5, size);
      ASSERT_TRUE(to == expected) << size << " bytes at " << offset;
    }
  }
}

}  // namespace
}  // namespace tfckpt::internal
