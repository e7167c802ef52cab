#include "format/message.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "format/events/event_messages.h"
#include "support/testing.h"

namespace tfckpt::test {

struct InnerMessage {
  int32_t number = -1;
  std::string text;
};

struct OuterMessage {
  int64_t signed_number = -1;
  std::optional<double> maybe;
  InnerMessage inner;
  std::vector<float> floats;
  std::vector<int64_t> numbers;
  std::map<std::string, bool> flags;
  std::variant<std::monostate, bool, InnerMessage> choice;
};

}  // namespace tfckpt::test

namespace tfckpt::internal {

template <>
inline constexpr auto wire::kFields<test::InnerMessage> = [](auto& inner, auto& field) {
  field(1, inner.number);
  field(2, inner.text);
};

template <>
inline constexpr auto wire::kFields<test::OuterMessage> = [](auto& outer, auto& field) {
  field(1, outer.signed_number, wire::Form::kZigZag);
  field(2, outer.maybe);
  field(3, outer.inner);
  field(4, outer.floats);
  field(5, outer.numbers);
  field(6, outer.flags);
  field(7, wire::one_of<1>(outer.choice));
  field(8, wire::one_of<2>(outer.choice));
};

}  // namespace tfckpt::internal

namespace tfckpt::test {
namespace {

// These take and give bytes in hexadecimal.

std::string encoded_message(const OuterMessage& message) {
  return absl::BytesToHexString(internal::wire::encode(message));
}

std::string without_spaces(const std::string& hex) { return absl::StrReplaceAll(hex, {{" ", ""}}); }

std::string recoded_message(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; (at = hex.find_first_not_of(' ', at)) != std::string::npos; at += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  OuterMessage message;
  return internal::wire::decode(bytes, message) ? encoded_message(message) : "malformed";
}

TEST(MessageTest, WritesProtobufsBytes) {
  const std::string hex = without_spaces(
      "0803 110000000000000000 1a0e08ffffffffffffffffff01120161 22040000803f 2a03ac0200 "
      "32050a016b1001 3800");
  EXPECT_EQ(encoded_message({-2, 0.0, {-1, "a"}, {1}, {300, 0}, {{"k", true}}, false}), hex);
  EXPECT_EQ(recoded_message(hex), hex);
}

TEST(MessageTest, ALongerLengthMovesItsContentAndNothingElse) {
  const std::map<size_t, std::string> heads = {{125, "1a7f127d"},
                                               {126, "1a8001127e"},
                                               {128, "1a8301128001"},
                                               {16380, "1aff7f12fc7f"},
                                               {16381, "1a80800112fd7f"}};
  for (const auto& [size, head] : heads) {
    const std::string text = "<" + std::string(size - 2, 'x') + ">";
    EXPECT_EQ(encoded_message({1, {}, {0, text}, {}, {}, {}, true}),
              "0802" + head + absl::BytesToHexString(text) + "3801")
        << size;
  }
}

TEST(MessageTest, AMissingNumberIsZeroWhateverTheDefault) {
  EXPECT_EQ(recoded_message(""), "1a00");
  EXPECT_EQ(recoded_message("4200"), "1a004200");
}

TEST(MessageTest, TheLastValueWinsAndMessagesMerge) {
  EXPECT_EQ(recoded_message("0801 1a020805 0802 1a03120161"), "08021a050805120161");
  EXPECT_EQ(recoded_message("42020805 4203120161"), "1a0042050805120161");
  EXPECT_EQ(recoded_message("42020805 3801 4203120161"), "1a004203120161");
}

TEST(MessageTest, ListsMayBePackedOrNot) {
  EXPECT_EQ(recoded_message("2801 2a020203 250000803f 2804"), "1a0022040000803f2a0401020304");
}

TEST(MessageTest, SkipsUnknownFieldsAndThoseOfAnotherType) {
  EXPECT_EQ(recoded_message("7801 7a0100 7d00000000 0a0100 7b 0801 7374 7c"), "1a00");
}

TEST(MessageTest, RefusesWhatIsMalformed) {
  for (const char* hex : {"08", "00", "1a05", "1a0108", "2203000000", "2a0180", "7b", "7c", "7b74",
                          "7e", "7f", "f8ffffff7f00"}) {
    EXPECT_EQ(recoded_message(hex), "malformed") << hex;
  }
}

TEST(MessageTest, RefusesPaddingThatWouldFillMemory) {
  const auto decodes = [](const std::string& value) {
    std::string bytes;
    for (int i = 0; i < 150000; ++i) bytes += value;
    internal::events::Summary summary;
    return internal::wire::decode(bytes, summary);
  };
  EXPECT_FALSE(decodes({"\x0a\x00", 2}));
  EXPECT_TRUE(decodes("\x0a\x08\x0a\x01x\x15...."));
}

TEST(MessageTest, GroupsNestAHundredDeep) {
  std::string hex;
  for (int depth = 0; depth < 100; ++depth) hex.insert(hex.size() / 2, "7b7c");
  EXPECT_EQ(recoded_message(hex), "1a00");
  EXPECT_EQ(recoded_message("7b" + hex + "7c"), "malformed");
  EXPECT_EQ(recoded_message("1ac801" + hex), "malformed");
}

}  // namespace
}  // namespace tfckpt::test
