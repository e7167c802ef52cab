// The table key under which one slice of a tensor is stored, in V1 and V2.
//
// It is a zero byte, the escaped name, the rank, and each axis's start and length, all
// in TensorFlow's order-preserving code.

#ifndef TFCKPT_FORMAT_BUNDLE_SLICE_KEY_H_
#define TFCKPT_FORMAT_BUNDLE_SLICE_KEY_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tfckpt/shape.h"

namespace tfckpt::internal {

// The length that stands for a whole axis. Its key differs from that of the same extent
// spelled out, so a slice is looked up just as its tensor lists it.
inline constexpr int64_t kWholeAxis = -1;

// `slice` may have lengths of kWholeAxis.
std::string slice_key(std::string_view name, const Box& slice);
// Appends the same to `key`.
void put_slice_key(std::string& key, std::string_view name, const Box& slice);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BUNDLE_SLICE_KEY_H_
