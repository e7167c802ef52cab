// Small requests to an object store, made safe against lost replies.

#ifndef TFCKPT_IO_BUCKET_REQUESTS_H_
#define TFCKPT_IO_BUCKET_REQUESTS_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/file_system.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

Payload payload_of(absl::Span<const uint8_t> bytes);

// The inode stands for the version, so that is_unchanged() sees an object being replaced.
FileInfo file_info_of(const ObjectInfo& object);

// Runs request(0) to request(count - 1), as many at once as the store has connections. After a
// failure no more start, and the first error is returned.
absl::Status request_all(const ObjectStore& store, size_t count,
                         absl::FunctionRef<absl::Status(size_t)> request);

// `version`, or no condition if the user has declared that the store need not heed any.
VersionCondition condition_for(const ObjectStore& store, std::string version);

// Writes an object if it is still at `version`, which may be kAbsent, and gives the new version.
// When a reply is lost, the repeated request is refused because of the first. So after any failure
// this reads the object back, and takes finding these very bytes for success.
absl::StatusOr<std::string> swap_object(ObjectStore& store, const std::string& key,
                                        absl::Span<const uint8_t> bytes,
                                        const std::string& version);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_BUCKET_REQUESTS_H_
