// A new object as a WritableFile.
//
// The bytes come in order, and gather in a buffer of one part. An object that fits in it is sent in
// one request. A larger one becomes an upload in parts, which go out while the next ones gather.
// Either way nothing shows in the bucket until sync() or close(), and then all of it does.

#ifndef TFCKPT_IO_BUCKET_OBJECT_WRITER_H_
#define TFCKPT_IO_BUCKET_OBJECT_WRITER_H_

#include <memory>
#include <string>

#include "tfckpt/file_system.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// It is sync() or close() that gives AlreadyExists if the key is taken, unless `replace`. An object
// that fits one part may be written on after a sync, and the next one sends it all again. `url` is
// for messages.
std::unique_ptr<WritableFile> create_object(std::shared_ptr<ObjectStore> store, std::string key,
                                            std::string url, bool replace = false);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_BUCKET_OBJECT_WRITER_H_
