// The two spellings of one protocol: S3's, and that of Google Cloud Storage's XML API.
//
// Google also answers requests that are signed as S3's, but then ignores their conditions. So a
// request uses one dialect's headers throughout.

#ifndef TFCKPT_CLOUD_DIALECT_H_
#define TFCKPT_CLOUD_DIALECT_H_

#include <cstdint>
#include <string>

#include "cloud/http.h"

namespace tfckpt::cloud {

enum class Dialect { kS3, kGoogle };

struct Header {
  std::string name;
  std::string value;
};

// "s3" or "gs".
const char* scheme_of(Dialect dialect);

// "x-amz-date" or "x-goog-date" for "date".
std::string vendor_header(Dialect dialect, const char* name);

// An object's version is its ETag, without the quotes, or Google's generation. Empty if the reply
// has none.
std::string version_in(Dialect dialect, const HttpHeaders& reply);
std::string unquoted_etag(const std::string& etag);

// Makes a request depend on the key's version, which may be kAbsent.
Header version_condition(Dialect dialect, const std::string& version);
// Makes a copy depend on its source's.
Header source_condition(Dialect dialect, const std::string& version);

// Makes the store refuse a body with another checksum.
Header checksum_header(Dialect dialect, uint32_t crc32c);
std::string checksum_in_base64(uint32_t crc32c);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_DIALECT_H_
