// The framing of an event file, which is nothing but records like this one:
//
//   u64 n | u32 checksum of those 8 bytes | n bytes | u32 checksum of those
//
// Integers are little-endian, and checksums are masked CRC-32C.

#ifndef TFCKPT_FORMAT_EVENTS_EVENT_RECORD_H_
#define TFCKPT_FORMAT_EVENTS_EVENT_RECORD_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace tfckpt::internal {

inline constexpr size_t kRecordHeaderSize = 12;
inline constexpr size_t kRecordFooterSize = 4;
inline constexpr size_t kRecordOverhead = kRecordHeaderSize + kRecordFooterSize;

// Protocol buffers go no further.
inline constexpr size_t kMaxEventSize = std::numeric_limits<int32_t>::max();

// Writes the header and footer around the payload at `record` + kRecordHeaderSize.
void frame_record(char* record, size_t payload_size);

// The payload's size from a whole header, or nothing if the checksum is wrong.
std::optional<uint64_t> record_payload_size(std::string_view header);

// The payload of a whole record, or nothing if its checksum is wrong.
std::optional<std::string_view> record_payload(std::string_view record);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EVENTS_EVENT_RECORD_H_
