#include "cloud/dialect.h"

#include <cstdint>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::cloud {

using internal::cat;

const char* scheme_of(Dialect dialect) { return dialect == Dialect::kGoogle ? "gs" : "s3"; }

std::string vendor_header(Dialect dialect, const char* name) {
  return cat(dialect == Dialect::kGoogle ? "x-goog-" : "x-amz-", name);
}

std::string version_in(Dialect dialect, const HttpHeaders& reply) {
  return dialect == Dialect::kGoogle ? header_of(reply, "x-goog-generation")
                                     : unquoted_etag(header_of(reply, "etag"));
}

std::string unquoted_etag(const std::string& etag) {
  return std::string(absl::StripSuffix(absl::StripPrefix(etag, "\""), "\""));
}

Header version_condition(Dialect dialect, const std::string& version) {
  const bool absent = version == internal::kAbsent;
  if (dialect == Dialect::kS3) {
    return absent ? Header{"if-none-match", "*"} : Header{"if-match", cat("\"", version, "\"")};
  }
  // A condition on a made-up version must fail, but Google calls anything but a number a bad
  // request. Generations are far above 1.
  int64_t generation = 0;
  if (!absent && (!absl::SimpleAtoi(version, &generation) || generation < 1)) generation = 1;
  return {"x-goog-if-generation-match", cat(generation)};
}

Header source_condition(Dialect dialect, const std::string& version) {
  return {dialect == Dialect::kGoogle ? "x-goog-copy-source-if-generation-match"
                                      : "x-amz-copy-source-if-match",
          version_condition(dialect, version).value};
}

Header checksum_header(Dialect dialect, uint32_t crc32c) {
  if (dialect == Dialect::kGoogle) return {"x-goog-hash", "crc32c=" + checksum_in_base64(crc32c)};
  return {"x-amz-checksum-crc32c", checksum_in_base64(crc32c)};
}

std::string checksum_in_base64(uint32_t crc32c) {
  std::string big_endian;
  for (int shift = 24; shift >= 0; shift -= 8) big_endian += static_cast<char>(crc32c >> shift);
  return absl::Base64Escape(big_endian);
}

}  // namespace tfckpt::cloud
