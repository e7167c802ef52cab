#include "io/bucket/requests.h"

#include <cmath>
#include <functional>
#include <utility>

#include "base/crc32c.h"
#include "base/parallel.h"
#include "base/text.h"

namespace tfckpt::internal {

Payload payload_of(absl::Span<const uint8_t> bytes) {
  return {bytes, crc32c_extend(0, bytes.data(), bytes.size())};
}

FileInfo file_info_of(const ObjectInfo& object) {
  FileInfo info;
  info.size = object.size;
  // Listings have milliseconds, and headers only seconds.
  info.modified = std::floor(object.modified);
  info.inode = std::hash<std::string>()(object.version) | 1;
  return info;
}

absl::Status request_all(const ObjectStore& store, size_t count,
                         absl::FunctionRef<absl::Status(size_t)> request) {
  return parallel_for(count, store.settings().connections,
                      [&](size_t i, int /*worker*/) { return request(i); });
}

VersionCondition condition_for(const ObjectStore& store, std::string version) {
  return store.settings().single_writer ? std::nullopt : VersionCondition(std::move(version));
}

absl::StatusOr<std::string> swap_object(ObjectStore& store, const std::string& key,
                                        absl::Span<const uint8_t> bytes,
                                        const std::string& version) {
  absl::StatusOr<std::string> swapped =
      store.put(key, payload_of(bytes), condition_for(store, version));
  if (swapped.ok()) return swapped;
  const absl::StatusOr<ObjectStart> found = store.get(key, bytes.size() + 1);
  if (found.ok() && bytes_of(found->bytes) == bytes) return found->info.version;
  // A refusal that cannot be told from success is no proof that somebody else was first.
  const bool unexplained =
      absl::IsAlreadyExists(swapped.status()) && !found.ok() && !absl::IsNotFound(found.status());
  return unexplained ? found.status() : swapped.status();
}

}  // namespace tfckpt::internal
