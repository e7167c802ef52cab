#include "format/bundle/slice_key.h"

#include <cstddef>

namespace tfckpt::internal {
namespace {

// The fewest bytes n whose 7n low bits hold `value` in two's complement, big-endian, with
// the top n bits inverted to tell n.
void put_ordered_signed(std::string& out, int64_t value) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  size_t size = 1;
  while (size < 10 && magnitude >> (7 * size - 1) != 0) ++size;
  // Only the first two bytes can lie beyond the value's 64 bits, or hold inverted ones.
  auto marks = static_cast<uint16_t>(0xFFFF0000u >> size);
  for (size_t shift = 8 * size; shift > 0; marks = static_cast<uint16_t>(marks << 8)) {
    shift -= 8;
    const uint64_t sign_fill = value < 0 ? 0xFF : 0;
    const uint64_t byte = shift < 64 ? static_cast<uint64_t>(value) >> shift : sign_fill;
    out.push_back(static_cast<char>(byte ^ (uint64_t{marks} >> 8)));
  }
}

}  // namespace

void put_slice_key(std::string& key, std::string_view name, const Box& slice) {
  key.push_back('\0');
  for (const char c : name) {
    key.push_back(c);
    if (c == '\0' || c == '\xFF') key.push_back(static_cast<char>(~c));
  }
  key.push_back('\0');
  key.push_back('\1');
  // The rank is a count of bytes and then those bytes, of which it never needs two.
  const size_t rank = slice.shape.rank();
  key.push_back(rank == 0 ? '\0' : '\1');
  if (rank != 0) key.push_back(static_cast<char>(rank));
  for (size_t axis = 0; axis < rank; ++axis) {
    put_ordered_signed(key, slice.start[axis]);
    put_ordered_signed(key, slice.shape[axis]);
  }
}

std::string slice_key(std::string_view name, const Box& slice) {
  std::string key;
  put_slice_key(key, name, slice);
  return key;
}

}  // namespace tfckpt::internal
