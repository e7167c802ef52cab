// Varints, fixed-width integers and Protobuf's wire format.
//
// Index entries and V1 values are coded with these rather than with generated messages,
// which would allocate for each of a million entries and hold a whole V1 tensor at once.

#ifndef TFCKPT_FORMAT_WIRE_H_
#define TFCKPT_FORMAT_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tfckpt::internal::wire {

inline constexpr size_t kMaxVarintBytes = 10;

enum Type : uint32_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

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

// Takes a varint off the front of `in`. False if it is cut short or passes 64 bits.
inline bool take_varint(std::string_view& in, uint64_t& value) {
  const char* const bytes = in.data();
  const size_t most = in.size() < kMaxVarintBytes ? in.size() : kMaxVarintBytes;
  value = 0;
  for (size_t i = 0; i < most; ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    value |= uint64_t{byte & 0x7Fu} << (7 * i);
    if (byte < 0x80) {
      in.remove_prefix(i + 1);
      return i + 1 < kMaxVarintBytes || byte <= 1;
    }
  }
  return false;
}

// Steps through the fields of one message:
//
//   Fields fields(message);
//   while (fields.next()) switch (fields.tag()) { ... }
//   if (!fields.ok()) ...
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty() || !ok_) return false;
    ok_ = take_field();
    return ok_;
  }

  // False once the message has turned out malformed.
  bool ok() const { return ok_; }
  uint64_t tag() const { return tag_; }
  uint64_t number() const { return number_; }
  std::string_view bytes() const { return bytes_; }

 private:
  bool take_field() {
    if (!take_varint(rest_, tag_) || tag_ < 8) return false;
    switch (tag_ & 7) {
      case kVarint:
        return take_varint(rest_, number_);
      case kBytes:
        return take_varint(rest_, number_) && take_bytes(number_);
      case kFixed64:
        return take_bytes(8);
      case kFixed32:
        if (!take_bytes(4)) return false;
        number_ = load<uint32_t>(bytes_.data());
        return true;
      default:
        return false;
    }
  }

  bool take_bytes(uint64_t size) {
    if (size > rest_.size()) return false;
    bytes_ = {rest_.data(), static_cast<size_t>(size)};
    rest_.remove_prefix(bytes_.size());
    return true;
  }

  std::string_view rest_;
  bool ok_ = true;
  uint64_t tag_ = 0;
  uint64_t number_ = 0;
  std::string_view bytes_;
};

}  // namespace tfckpt::internal::wire

#endif  // TFCKPT_FORMAT_WIRE_H_
