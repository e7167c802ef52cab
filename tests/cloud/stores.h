// Shorthands for the tests of an ObjectStore.

#ifndef TFCKPT_TESTS_CLOUD_STORES_H_
#define TFCKPT_TESTS_CLOUD_STORES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/crc32c.h"
#include "base/text.h"
#include "cloud/system.h"
#include "tfckpt/internal/object_store.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {

inline internal::Payload payload_of(std::string_view bytes) {
  return {internal::bytes_of(bytes), internal::crc32c(bytes)};
}

// The object's bytes, or the error as text.
inline std::string contents_of(internal::ObjectStore& store, const std::string& key) {
  const absl::StatusOr<internal::ObjectStart> start = store.get(key, SIZE_MAX);
  return start.ok() ? start->bytes : start.status().ToString();
}

// Sends the parts last to first.
inline absl::StatusOr<std::vector<internal::UploadedPart>> put_parts(internal::ObjectStore& store,
                                                                     const internal::Upload& upload,
                                                                     std::string_view bytes) {
  constexpr size_t kPart = internal::kSmallestPart;
  std::vector<internal::UploadedPart> parts((bytes.size() + kPart - 1) / kPart);
  for (size_t i = parts.size(); i-- > 0;) {
    TFCKPT_ASSIGN_OR_RETURN(parts[i], store.put_part(upload, static_cast<int>(i),
                                                     payload_of(bytes.substr(i * kPart, kPart))));
  }
  return parts;
}

// The real clock, with only these variables.
inline cloud::System system_with(std::map<std::string, std::string> variables) {
  cloud::System system = cloud::real_system();
  system.variable = [variables = std::move(variables)](const std::string& name) {
    const auto found = variables.find(name);
    return found == variables.end() ? std::string() : found->second;
  };
  return system;
}

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_CLOUD_STORES_H_
