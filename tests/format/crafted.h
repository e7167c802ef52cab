// Makes the bytes that no correct writer would.

#ifndef TFCKPT_TESTS_FORMAT_CRAFTED_H_
#define TFCKPT_TESTS_FORMAT_CRAFTED_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "format/bundle/tensor_messages.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "tfckpt/shape.h"

namespace tfckpt::test {

inline std::string number_field(uint32_t number, int64_t value) {
  std::string out;
  internal::wire::put_varint(out, internal::wire::tag(number, internal::wire::kVarint));
  internal::wire::put_varint(out, static_cast<uint64_t>(value));
  return out;
}

inline std::string bytes_field(uint32_t number, std::string_view bytes) {
  std::string out;
  internal::wire::put_bytes(out, internal::wire::tag(number, internal::wire::kBytes), bytes);
  return out;
}

inline std::string shape_field(uint32_t number, const Shape& shape) {
  std::string out(internal::most_shape_bytes(shape.rank()), '\0');
  const uint32_t tag = internal::wire::tag(number, internal::wire::kBytes);
  out.resize(static_cast<size_t>(internal::store_shape(out.data(), tag, shape) - out.data()));
  return out;
}

inline std::string slice_field(uint32_t number, const Box& box) {
  std::string out;
  internal::put_slice(out, internal::wire::tag(number, internal::wire::kBytes), box);
  return out;
}

using TableEntries = std::map<std::string, std::string>;

inline std::string table_of(const TableEntries& entries) {
  internal::TableWriter table;
  for (const auto& [key, value] : entries) table.add(key, value);
  return std::move(table).finish();
}

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FORMAT_CRAFTED_H_
