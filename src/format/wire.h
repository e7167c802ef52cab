// Varints, fixed-width integers and Protobuf's wire format.
//
// Most messages are coded through format/message.h. Index entries and V1 values use these pieces
// directly, so as not to allocate for each of a million entries or hold a whole V1 tensor at once.

#ifndef TFCKPT_FORMAT_WIRE_H_
#define TFCKPT_FORMAT_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/base/attributes.h"

namespace tfckpt::internal::wire {

inline constexpr size_t kMaxVarintBytes = 10;

// How deep Protobuf lets messages and groups nest.
inline constexpr int kMaxDepth = 100;

enum Type : uint32_t { kVarint, kFixed64, kBytes, kGroupStart, kGroupEnd, kFixed32 };

// What precedes a field's payload. Unlike the number alone it tells the payload's form,
// and Protobuf too takes a field of another form for an unknown one.
constexpr uint32_t tag(uint32_t number, Type type) { return number << 3 | type; }

template <typename Unsigned>
Unsigned load(const char* bytes, bool big_endian = false) {
  Unsigned value = 0;
  for (size_t i = 0; i < sizeof(Unsigned); ++i) {
    const size_t place = big_endian ? sizeof(Unsigned) - 1 - i : i;
    value |= static_cast<Unsigned>(static_cast<uint8_t>(bytes[i])) << (8 * place);
  }
  return value;
}

template <typename Unsigned>
void store(char* bytes, Unsigned value) {
  for (size_t i = 0; i < sizeof(Unsigned); ++i) bytes[i] = static_cast<char>(value >> (8 * i));
}

template <typename Unsigned>
void put_fixed(std::string& out, Unsigned value, bool big_endian = false) {
  for (size_t i = 0; i < sizeof(Unsigned); ++i) {
    out.push_back(static_cast<char>(value >> (8 * (big_endian ? sizeof(Unsigned) - 1 - i : i))));
  }
}

constexpr size_t varint_size(uint64_t value) {
  size_t size = 1;
  for (; value >= 0x80; value >>= 7) ++size;
  return size;
}

inline void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

// Appends a varint field, unless it is zero.
inline void put_number(std::string& out, uint32_t field_tag, uint64_t value) {
  if (value == 0) return;
  put_varint(out, field_tag);
  put_varint(out, value);
}

inline void put_bytes(std::string& out, uint32_t field_tag, std::string_view bytes) {
  put_varint(out, field_tag);
  put_varint(out, bytes.size());
  out.append(bytes);
}

// As put_varint() and put_number(), for hot loops: each writes at `at`, where there is room, and
// gives the end.
inline char* store_varint(char* at, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
  *at++ = static_cast<char>(value);
  return at;
}

inline char* store_number(char* at, uint32_t field_tag, uint64_t value) {
  return value == 0 ? at : store_varint(store_varint(at, field_tag), value);
}

struct Varint {
  uint64_t value = 0;
  // 0 if it is cut short or passes 64 bits.
  size_t size = 0;
};

inline Varint varint_in(std::string_view in) {
  const size_t most = in.size() < kMaxVarintBytes ? in.size() : kMaxVarintBytes;
  uint64_t value = 0;
  for (size_t i = 0; i < most; ++i) {
    const auto byte = static_cast<uint8_t>(in[i]);
    value |= uint64_t{byte & 0x7Fu} << (7 * i);
    if (byte < 0x80) return {value, i + 1 < kMaxVarintBytes || byte <= 1 ? i + 1 : 0};
  }
  return {};
}

// Takes a varint off the front of `in`. False if it is cut short or passes 64 bits. As a call, it
// would force both arguments out of their registers, which doubles the time to decode an index.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool take_varint(std::string_view& in, uint64_t& value) {
  const bool is_one_byte = !in.empty() && static_cast<uint8_t>(in[0]) < 0x80;
  const Varint varint = is_one_byte ? Varint{static_cast<uint8_t>(in[0]), 1} : varint_in(in);
  value = varint.value;
  in.remove_prefix(varint.size);
  return varint.size != 0;
}

// The same for a number of any of the three types.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool take_number(std::string_view& in, Type type,
                                                     uint64_t& value) {
  if (type == kVarint) return take_varint(in, value);
  const size_t size = type == kFixed64 ? 8 : 4;
  if (in.size() < size) return false;
  value = type == kFixed64 ? load<uint64_t>(in.data()) : load<uint32_t>(in.data());
  in.remove_prefix(size);
  return true;
}

// Steps through the fields of one message:
//
//   Fields fields(message);
//   while (fields.next()) switch (fields.tag()) { ... }
//   if (!fields.ok()) ...
class Fields {
 public:
  // `depth` counts the messages around this one.
  explicit Fields(std::string_view message, int depth = 0) : rest_(message), depth_(depth) {}

  ABSL_ATTRIBUTE_ALWAYS_INLINE bool next() {
    return !rest_.empty() && ok_ && (take_plain_field() || take_any_field());
  }

  // False once the message has turned out malformed.
  bool ok() const { return ok_; }
  uint64_t tag() const { return tag_; }
  uint64_t number() const { return number_; }
  std::string_view bytes() const { return bytes_; }

 private:
  // Most fields have a tag of one byte, and then a number, or a length and that many bytes.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool take_plain_field() {
    const auto first = static_cast<uint8_t>(rest_[0]);
    const auto type = static_cast<Type>(first & 7);
    if (first >= 0x80 || first < 8 || (type != kVarint && type != kBytes && type != kFixed32))
      return false;
    std::string_view rest(rest_.data() + 1, rest_.size() - 1);
    uint64_t number = 0;
    if (!(type == kFixed32 ? take_number(rest, kFixed32, number) : take_varint(rest, number)))
      return false;
    if (type == kBytes) {
      if (number > rest.size()) return false;
      bytes_ = {rest.data(), static_cast<size_t>(number)};
      rest.remove_prefix(bytes_.size());
    }
    tag_ = first;
    number_ = number;
    rest_ = rest;
    return true;
  }

  // Out of line, so that next() is small enough to be inlined.
  ABSL_ATTRIBUTE_NOINLINE bool take_any_field() {
    ok_ = take_field() && ((tag_ & 7) == kGroupStart ? skip_group() : (tag_ & 7) != kGroupEnd);
    return ok_;
  }

  // Of a group it takes only the first or the last tag.
  bool take_field() {
    if (!take_varint(rest_, tag_) || tag_ < 8 || tag_ > UINT32_MAX) return false;
    switch (tag_ & 7) {
      case kVarint:
        return take_varint(rest_, number_);
      case kBytes:
        return take_varint(rest_, number_) && take_bytes(number_);
      case kFixed64:
      case kFixed32:
        return take_number(rest_, static_cast<Type>(tag_ & 7), number_);
      default:
        return (tag_ & 7) == kGroupStart || (tag_ & 7) == kGroupEnd;
    }
  }

  // No message here has a group, an obsolete form of field, but one may be among the unknown.
  bool skip_group() {
    const uint64_t start = tag_;
    if (++depth_ > kMaxDepth) return false;
    do {
      if (!take_field() || ((tag_ & 7) == kGroupStart && !skip_group())) return false;
    } while ((tag_ & 7) != kGroupEnd);
    --depth_;
    const bool matches = tag_ >> 3 == start >> 3;
    tag_ = start;
    return matches;
  }

  bool take_bytes(uint64_t size) {
    if (size > rest_.size()) return false;
    bytes_ = {rest_.data(), static_cast<size_t>(size)};
    rest_.remove_prefix(bytes_.size());
    return true;
  }

  std::string_view rest_;
  int depth_;
  bool ok_ = true;
  uint64_t tag_ = 0;
  uint64_t number_ = 0;
  std::string_view bytes_;
};

}  // namespace tfckpt::internal::wire

#endif  // TFCKPT_FORMAT_WIRE_H_
