#include "format/event_record.h"

#include "base/crc32c.h"
#include "google/protobuf/io/coded_stream.h"

namespace tfckpt::internal {
namespace {

// Both take bytes that are followed by the four of their checksum.
void put_record_checksum(char* data, size_t size) {
  google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(
      mask_crc(crc32c({data, size})), reinterpret_cast<uint8_t*>(data + size));
}

bool record_checksum_holds(const char* data, size_t size) {
  uint32_t stored = 0;
  google::protobuf::io::CodedInputStream::ReadLittleEndian32FromArray(
      reinterpret_cast<const uint8_t*>(data + size), &stored);
  return stored == mask_crc(crc32c({data, size}));
}

}  // namespace

void frame_record(char* record, size_t payload_size) {
  google::protobuf::io::CodedOutputStream::WriteLittleEndian64ToArray(
      payload_size, reinterpret_cast<uint8_t*>(record));
  put_record_checksum(record, sizeof(uint64_t));
  put_record_checksum(record + kRecordHeaderSize, payload_size);
}

std::optional<uint64_t> record_payload_size(std::string_view header) {
  if (!record_checksum_holds(header.data(), sizeof(uint64_t))) return std::nullopt;
  uint64_t size = 0;
  google::protobuf::io::CodedInputStream::ReadLittleEndian64FromArray(
      reinterpret_cast<const uint8_t*>(header.data()), &size);
  return size;
}

std::optional<std::string_view> record_payload(std::string_view record) {
  const std::string_view payload =
      record.substr(kRecordHeaderSize, record.size() - kRecordOverhead);
  if (!record_checksum_holds(payload.data(), payload.size())) return std::nullopt;
  return payload;
}

}  // namespace tfckpt::internal
