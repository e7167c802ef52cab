// The fields of TensorFlow's BundleHeaderProto and BundleEntryProto.

#ifndef TFCKPT_FORMAT_BUNDLE_BUNDLE_FIELDS_H_
#define TFCKPT_FORMAT_BUNDLE_BUNDLE_FIELDS_H_

#include <cstdint>

#include "format/wire.h"

namespace tfckpt::internal::bundle_field {

inline constexpr uint32_t kShardCount = wire::tag(1, wire::kVarint);
inline constexpr uint32_t kEndianness = wire::tag(2, wire::kVarint);
inline constexpr uint32_t kVersion = wire::tag(3, wire::kBytes);
// The header's fields from 2000 on are in index_notes.cc.

inline constexpr uint32_t kDType = wire::tag(1, wire::kVarint);
inline constexpr uint32_t kShape = wire::tag(2, wire::kBytes);
inline constexpr uint32_t kShard = wire::tag(3, wire::kVarint);
inline constexpr uint32_t kOffset = wire::tag(4, wire::kVarint);
inline constexpr uint32_t kSize = wire::tag(5, wire::kVarint);
inline constexpr uint32_t kCrc = wire::tag(6, wire::kFixed32);
inline constexpr uint32_t kSlice = wire::tag(7, wire::kBytes);
// This library's own field, which TensorFlow passes over: the real dtype, where kDType holds
// another in its place (see stored_dtype.h).
inline constexpr uint32_t kRealDType = wire::tag(2000, wire::kVarint);

}  // namespace tfckpt::internal::bundle_field

#endif  // TFCKPT_FORMAT_BUNDLE_BUNDLE_FIELDS_H_
