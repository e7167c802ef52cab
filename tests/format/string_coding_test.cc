#include "format/bundle/string_coding.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "format/bundle/byte_order.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

struct EncodedStrings {
  EncodedStrings(DType dtype, const std::vector<std::string>& elements) {
    const auto write = [this](std::string_view piece) {
      bytes.append(piece);
      return absl::OkStatus();
    };
    const uint32_t crc = internal::encode_strings(dtype, elements, write).value();
    stored = {dtype, elements.size(), internal::encoded_strings_size(dtype, elements), crc, false};
  }

  absl::Status operator()(uint64_t offset, absl::Span<uint8_t> out) const {
    if (offset + out.size() > bytes.size()) return absl::InternalError("read past the end");
    std::copy_n(bytes.data() + offset, out.size(), out.data());
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> decode() const {
    std::vector<std::string> elements(stored.count, "stale");
    const auto keep_all = [&](uint64_t index) { return &elements[index]; };
    const auto keep_none = [](uint64_t /*index*/) -> std::string* { return nullptr; };
    const absl::Status status = internal::decode_strings(stored, *this, keep_all);
    EXPECT_EQ(internal::decode_strings(stored, *this, keep_none).code(), status.code());
    if (!status.ok()) return status;
    return elements;
  }

  std::string bytes;
  internal::StoredStrings stored;
};

TEST(StringCodingTest, GivesTensorFlowsBytesAndChecksum) {
  const EncodedStrings two(DType::kString, {"ab", ""});
  EXPECT_EQ(absl::BytesToHexString(two.bytes), "020078270b346162");
  EXPECT_EQ(two.stored.masked_crc, 0x4DB08891);
  EncodedStrings none(DType::kString, {});
  EXPECT_EQ(absl::BytesToHexString(none.bytes), "d8ea82a2");
  EXPECT_OK(none.decode());
  none.stored = {DType::kString, 0, 0, 0xA282EAD8, false};
  EXPECT_OK(none.decode());
}

TEST(StringCodingTest, ElementsOfAnySizeComeBackAllOrInPart) {
  std::vector<std::string> elements;
  for (const int size : {0, 127, 128, 4097, 262143, 3, 262145, 700000, 0, 1}) {
    elements.emplace_back(static_cast<size_t>(size), static_cast<char>('a' + elements.size()));
  }
  for (const DType dtype : {DType::kString, DType::kVariant}) {
    const EncodedStrings encoded(dtype, elements);
    EXPECT_EQ(encoded.bytes.size(), encoded.stored.size);
    EXPECT_TRUE(encoded.decode().value() == elements);
    std::string some[4];
    const auto every_third = [&](uint64_t i) { return i % 3 == 1 ? &some[i / 3] : nullptr; };
    EXPECT_OK(internal::decode_strings(encoded.stored, encoded, every_third));
    EXPECT_TRUE(some[0] == elements[1] && some[1] == elements[4] && some[2] == elements[7]);
  }
}

TEST(StringCodingTest, EveryFlippedBitAndWrongSizeIsDataLoss) {
  for (const DType dtype : {DType::kString, DType::kVariant}) {
    const EncodedStrings whole(dtype, {"first", "", std::string(130, 'x')});
    for (size_t bit = 0; bit < 8 * whole.bytes.size(); ++bit) {
      EncodedStrings damaged = whole;
      damaged.bytes[bit / 8] = static_cast<char>(damaged.bytes[bit / 8] ^ (1 << bit % 8));
      EXPECT_ERROR(damaged.decode(), kDataLoss) << bit;
    }
    for (EncodedStrings resized = whole; resized.stored.size-- > 0;) {
      EXPECT_ERROR(resized.decode(), kDataLoss);
    }
    EncodedStrings longer = whole;
    longer.bytes += "?";
    ++longer.stored.size;
    EXPECT_ERROR(longer.decode(), kDataLoss, "are recorded");
  }
}

TEST(StringCodingTest, AllocatesNothingForALengthThatTheBytesCannotBack) {
  for (const DType dtype : {DType::kString, DType::kVariant}) {
    EncodedStrings encoded(dtype, {"a long enough element"});
    encoded.bytes.replace(0, 9, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F");
    EXPECT_ERROR(encoded.decode(), kDataLoss);
  }
}

TEST(ByteOrderTest, SwapsEachElementAndEachHalfOfAComplexOne) {
  const auto swapped = [](DType dtype) {
    std::string text = "0123456789abcdef";
    internal::swap_bytes(dtype, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
    return text;
  };
  EXPECT_EQ(swapped(DType::kInt8), "0123456789abcdef");
  EXPECT_EQ(swapped(DType::kBFloat16), "1032547698badcfe");
  EXPECT_EQ(swapped(DType::kComplex64), "32107654ba98fedc");
  EXPECT_EQ(swapped(DType::kComplex128), "76543210fedcba98");
  EXPECT_EQ(swapped(DType::kInt64), "76543210fedcba98");
}

}  // namespace
}  // namespace tfckpt::test
