// An object as a ReadableFile.

#ifndef TFCKPT_IO_BUCKET_OBJECT_READER_H_
#define TFCKPT_IO_BUCKET_OBJECT_READER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// Opens the object at its present version. If it is then replaced or deleted, a read gives Aborted,
// where a local file would have kept its content. `url` is for messages.
absl::StatusOr<std::unique_ptr<ReadableFile>> open_object(std::shared_ptr<ObjectStore> store,
                                                          std::string key, std::string url);

// The same for an object whose start has been fetched already.
std::unique_ptr<ReadableFile> open_object(std::shared_ptr<ObjectStore> store, std::string key,
                                          std::string url, ObjectStart start);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_BUCKET_OBJECT_READER_H_
