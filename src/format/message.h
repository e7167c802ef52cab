// Structs as Protobuf messages. The Protobuf library is not linked, since a process can hold only
// one release of it, and TensorFlow and libtorch each bring their own.
//
// A struct becomes a message by listing its fields, in the order of their numbers:
//
//   template <>
//   inline constexpr auto wire::kFields<Child> = [](auto& child, auto& field) {
//     field(1, child.node_id);
//     field(2, child.name);
//   };
//
// A member's type gives the field's:
//
//   bool, integer, enum, float, double   that number; not written if zero
//   std::string, std::string_view        bytes; not written if empty. A view points into the input
//   a struct listed earlier              a message; always written
//   std::optional                        written if it has a value, even zero
//   std::vector, Shape                   repeated; numbers are written packed, and read either way
//   std::pair                            a message of the fields 1 and 2
//   std::map                             repeated pairs
//   one_of<i>(a std::variant)            one member of a oneof
//
// Reading follows Protobuf. Unknown fields are skipped, a missing number is zero whatever the
// struct's default, the last of several values wins, and the repeats of a message are merged.
// Input that is padded with empty elements, which take far more room in memory, is refused.

#ifndef TFCKPT_FORMAT_MESSAGE_H_
#define TFCKPT_FORMAT_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/casts.h"
#include "format/wire.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal::wire {

template <typename Struct>
inline constexpr auto kFields = nullptr;

template <typename Key, typename Value>
inline constexpr auto kFields<std::pair<Key, Value>> = [](auto& entry, auto& field) {
  field(1, entry.first);
  field(2, entry.second);
};

// A third argument of field(), for an integer whose type does not tell its coding.
enum class Form {
  kPlain,
  // Protobuf's sint64.
  kZigZag,
  // Protobuf's fixed32.
  kFourBytes,
  // An int32 that is read as unsigned, into a wider member.
  kLow32Bits,
};

template <size_t kIndex, typename Variant>
struct OneOf {
  Variant& variant;
};

template <size_t kIndex, typename Variant>
OneOf<kIndex, Variant> one_of(Variant& variant) {
  return {variant};
}

template <typename T>
inline constexpr bool kIsMessage = !std::is_null_pointer_v<decltype(kFields<T>)>;
template <typename T>
inline constexpr bool kIsNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
inline constexpr bool kIsList = std::is_same_v<T, Shape>;
template <typename T>
inline constexpr bool kIsList<std::vector<T>> = true;

template <typename T>
constexpr Type type_of(Form form) {
  if (!kIsNumber<T>) return kBytes;
  if (std::is_same_v<T, double>) return kFixed64;
  return std::is_same_v<T, float> || form == Form::kFourBytes ? kFixed32 : kVarint;
}

template <typename Number>
uint64_t to_bits(Number number, Form form) {
  if constexpr (std::is_same_v<Number, double>) {
    return absl::bit_cast<uint64_t>(number);
  } else if constexpr (std::is_same_v<Number, float>) {
    return absl::bit_cast<uint32_t>(number);
  } else {
    const auto bits = static_cast<uint64_t>(number);
    return form == Form::kZigZag ? (bits << 1) ^ (0 - (bits >> 63)) : bits;
  }
}

template <typename Number>
Number from_bits(uint64_t bits, Form form) {
  if constexpr (std::is_same_v<Number, double>) {
    return absl::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<Number, float>) {
    return absl::bit_cast<float>(static_cast<uint32_t>(bits));
  } else {
    if (form == Form::kLow32Bits) bits = static_cast<uint32_t>(bits);
    return static_cast<Number>(form == Form::kZigZag ? (bits >> 1) ^ (0 - (bits & 1)) : bits);
  }
}

// Calls `field` for each field of `message`. A lone list stands for a message that has it as
// field 1.
template <typename Message, typename Field>
void visit_fields(Message& message, Field& field) {
  if constexpr (kIsList<std::remove_const_t<Message>>) {
    field(1, message);
  } else {
    static_assert(kIsMessage<std::remove_const_t<Message>>, "list its fields in wire::kFields");
    kFields<std::remove_const_t<Message>>(message, field);
  }
}

// The `field` that writes.
class Encoder {
 public:
  // With no `out` it only counts the bytes. Otherwise `out` must have room for that count.
  explicit Encoder(char* out = nullptr) : out_(out) {}

  size_t size() const { return size_; }

  template <typename T>
  void operator()(uint32_t number, const T& value, Form form = Form::kPlain) {
    if constexpr (kIsMessage<T>) {
      put(number, value, form);
    } else if constexpr (kIsNumber<T>) {
      if (to_bits(value, form) != 0) put(number, value, form);
    } else if constexpr (!kIsList<T>) {
      if (!value.empty()) put(number, std::string_view(value), form);
    } else if constexpr (!kIsNumber<typename T::value_type>) {
      for (const auto& element : value) put(number, element, form);
    } else if (!value.empty()) {
      put_sized(number, [&](Encoder& list) {
        for (const typename T::value_type element : value) list.put_payload(element, form);
      });
    }
  }

  template <typename T>
  void operator()(uint32_t number, const std::optional<T>& value, Form form = Form::kPlain) {
    if (value) put(number, *value, form);
  }

  template <typename Key, typename Value>
  void operator()(uint32_t number, const std::map<Key, Value>& map) {
    for (const auto& entry : map) put(number, entry, Form::kPlain);
  }

  template <size_t kIndex, typename Variant>
  void operator()(uint32_t number, OneOf<kIndex, Variant> member) {
    if (const auto* value = std::get_if<kIndex>(&member.variant)) put(number, *value, Form::kPlain);
  }

  // A message whose one field has the number `inner`.
  template <typename T>
  void wrap(uint32_t number, uint32_t inner, const T& value) {
    put_sized(number, [&](Encoder& field) { field(inner, value); });
  }

  // A piece of the content of put_sized().
  void put_raw(std::string_view bytes) {
    if (out_ != nullptr) bytes.copy(out_ + size_, bytes.size());
    size_ += bytes.size();
  }

  // A field of bytes whose content is what `fill` gives to the Encoder that it is passed.
  template <typename Fill>
  void put_sized(uint32_t number, const Fill& fill) {
    put_varint(tag(number, kBytes));
    // Most lengths take one byte, so the content goes after one, and is moved if that is too few.
    const size_t start = size_++;
    fill(*this);
    const size_t length = size_ - start - 1;
    if (out_ != nullptr && varint_size(length) > 1)
      std::memmove(out_ + start + varint_size(length), out_ + start + 1, length);
    size_ = start;
    put_varint(length);
    size_ += length;
  }

 private:
  template <typename T>
  void put(uint32_t number, const T& value, Form form) {
    if constexpr (kIsNumber<T>) {
      put_varint(tag(number, type_of<T>(form)));
      put_payload(value, form);
    } else if constexpr (kIsMessage<T>) {
      put_sized(number, [&](Encoder& fields) { visit_fields(value, fields); });
    } else {
      put_varint(tag(number, kBytes));
      put_varint(value.size());
      put_raw(value);
    }
  }

  template <typename Number>
  void put_payload(Number number, Form form) {
    const uint64_t bits = to_bits(number, form);
    if (type_of<Number>(form) == kFixed64) return put_word(bits);
    if (type_of<Number>(form) == kFixed32) return put_word(static_cast<uint32_t>(bits));
    put_varint(bits);
  }

  void put_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) put_word(static_cast<uint8_t>(value | 0x80));
    put_word(static_cast<uint8_t>(value));
  }

  template <typename Unsigned>
  void put_word(Unsigned word) {
    if (out_ != nullptr) store(out_ + size_, word);
    size_ += sizeof word;
  }

  char* out_;
  size_t size_ = 0;
};

// For a list of fields that must tell writing from reading: `kEncoding<decltype(field)>`.
template <typename Field>
inline constexpr bool kEncoding = std::is_same_v<Field, Encoder&>;

// Makes the numbers of a newly made value zero.
template <typename T>
T& zeroed(T& value) {
  if constexpr (kIsNumber<T>) {
    value = T{};
  } else if constexpr (kIsMessage<T>) {
    const auto zero = [](uint32_t /*number*/, auto&& member, Form = {}) { zeroed(member); };
    visit_fields(value, zero);
  }
  return value;
}

// The `field` that reads. Each field of the input is offered to each member.
class Decoder {
 public:
  // `room` is how many more bytes the strings and messages in lists may take up.
  template <typename Message>
  static bool merge(std::string_view bytes, Message& message, int depth, uint64_t& room) {
    Decoder decoder(bytes, depth, room);
    while (decoder.ok_ && decoder.fields_.next()) visit_fields(message, decoder);
    return decoder.ok_ && decoder.fields_.ok();
  }

  template <typename T>
  void operator()(uint32_t number, T& value, Form form = Form::kPlain) {
    if constexpr (!kIsList<T>) {
      if (is_at<T>(number, form)) take(value, form);
    } else if constexpr (kIsNumber<typename T::value_type>) {
      using Number = typename T::value_type;
      if (is_at<Number>(number, form)) value.push_back(from_bits<Number>(fields_.number(), form));
      if (fields_.tag() != tag(number, kBytes)) return;
      if constexpr (std::is_floating_point_v<Number>) {
        if (value.empty()) value.reserve(fields_.bytes().size() / sizeof(Number));
      }
      uint64_t bits = 0;
      for (std::string_view rest = fields_.bytes(); ok_ && !rest.empty();) {
        ok_ = take_number(rest, type_of<Number>(form), bits);
        value.push_back(from_bits<Number>(bits, form));
      }
    } else if (fields_.tag() == tag(number, kBytes)) {
      ok_ = room_ >= sizeof(typename T::value_type);
      if (!ok_) return;
      room_ -= sizeof(typename T::value_type);
      take(zeroed(value.emplace_back()), form);
    }
  }

  template <typename T>
  void operator()(uint32_t number, std::optional<T>& value, Form form = Form::kPlain) {
    if (!is_at<T>(number, form)) return;
    if (!value) zeroed(value.emplace(T{}));
    take(*value, form);
  }

  template <typename Key, typename Value>
  void operator()(uint32_t number, std::map<Key, Value>& map) {
    if (fields_.tag() != tag(number, kBytes)) return;
    std::pair<Key, Value> entry;
    take(zeroed(entry), Form::kPlain);
    map.insert_or_assign(std::move(entry.first), std::move(entry.second));
  }

  template <size_t kIndex, typename Variant>
  void operator()(uint32_t number, OneOf<kIndex, Variant> member) {
    if (!is_at<std::variant_alternative_t<kIndex, Variant>>(number, Form::kPlain)) return;
    if (member.variant.index() != kIndex) zeroed(member.variant.template emplace<kIndex>());
    take(*std::get_if<kIndex>(&member.variant), Form::kPlain);
  }

 private:
  Decoder(std::string_view bytes, int depth, uint64_t& room)
      : fields_(bytes, depth), depth_(depth), room_(room) {}

  template <typename T>
  bool is_at(uint32_t number, Form form) const {
    return fields_.tag() == tag(number, type_of<T>(form));
  }

  template <typename T>
  void take(T& value, Form form) {
    if constexpr (kIsNumber<T>) {
      value = from_bits<T>(fields_.number(), form);
    } else if constexpr (kIsMessage<T>) {
      ok_ = merge(fields_.bytes(), value, depth_ + 1, room_);
    } else {
      value = fields_.bytes();
    }
  }

  Fields fields_;
  int depth_;
  uint64_t& room_;
  bool ok_ = true;
};

template <typename Message>
size_t encoded_size(const Message& message) {
  Encoder counter;
  visit_fields(message, counter);
  return counter.size();
}

// `out` must have room for encoded_size() bytes.
template <typename Message>
void encode_to(const Message& message, char* out) {
  Encoder encoder(out);
  visit_fields(message, encoder);
}

template <typename Message>
std::string encode(const Message& message) {
  std::string bytes(encoded_size(message), '\0');
  encode_to(message, bytes.data());
  return bytes;
}

// Fills a newly made `message`. False if `bytes` are malformed.
template <typename Message>
[[nodiscard]] bool decode(std::string_view bytes, Message& message) {
  // A summary's scalar with a tag of one letter, the extreme among real elements, grows 40 times.
  uint64_t room = (uint64_t{32} << 20) + 48 * uint64_t{bytes.size()};
  return Decoder::merge(bytes, zeroed(message), 0, room);
}

}  // namespace tfckpt::internal::wire

#endif  // TFCKPT_FORMAT_MESSAGE_H_
