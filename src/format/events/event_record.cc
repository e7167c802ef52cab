#include "format/events/event_record.h"

#include "base/crc32c.h"
#include "format/wire.h"

namespace tfckpt::internal {
namespace {

// In these two functions, the four bytes of the checksum follow the `size` bytes of `data`.
void put_record_checksum(char* data, size_t size) {
  wire::store(data + size, mask_crc(crc32c({data, size})));
}

bool record_checksum_holds(const char* data, size_t size) {
  return wire::load<uint32_t>(data + size) == mask_crc(crc32c({data, size}));
}

}  // namespace

void frame_record(char* record, size_t payload_size) {
  wire::store<uint64_t>(record, payload_size);
  put_record_checksum(record, sizeof(uint64_t));
  put_record_checksum(record + kRecordHeaderSize, payload_size);
}

std::optional<uint64_t> record_payload_size(std::string_view header) {
  if (!record_checksum_holds(header.data(), sizeof(uint64_t))) return std::nullopt;
  return wire::load<uint64_t>(header.data());
}

std::optional<std::string_view> record_payload(std::string_view record) {
  const std::string_view payload =
      record.substr(kRecordHeaderSize, record.size() - kRecordOverhead);
  if (!record_checksum_holds(payload.data(), payload.size())) return std::nullopt;
  return payload;
}

}  // namespace tfckpt::internal
