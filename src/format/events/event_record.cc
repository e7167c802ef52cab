#include "format/events/event_record.h"

#include "base/crc32c.h"
#include "format/wire.h"
#include "google/protobuf/io/coded_stream.h"

namespace tfckpt::internal {
namespace {

using google::protobuf::io::CodedOutputStream;

// In these two functions, the four bytes of the checksum follow the `size` bytes of `data`.
void put_record_checksum(char* data, size_t size) {
  CodedOutputStream::WriteLittleEndian32ToArray(mask_crc(crc32c({data, size})),
                                                reinterpret_cast<uint8_t*>(data + size));
}

bool record_checksum_holds(const char* data, size_t size) {
  return wire::load<uint32_t>(data + size) == mask_crc(crc32c({data, size}));
}

}  // namespace

void frame_record(char* record, size_t payload_size) {
  CodedOutputStream::WriteLittleEndian64ToArray(payload_size, reinterpret_cast<uint8_t*>(record));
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
