// The FileSystem of all URLs. Files are objects, and a directory is whatever their keys share.
//
// It differs from a disk in these ways:
//  - An empty directory does not exist, so making one does nothing.
//  - A rename is a copy within the store, and then a removal. A file's new name changes atomically.
//    A directory moves file by file, those at its top last.
//  - There are no locks and no links. A run's commit does without them, and without renames; see
//    store/bucket/conditional_committer.h.

#ifndef TFCKPT_IO_BUCKET_BUCKET_FILE_SYSTEM_H_
#define TFCKPT_IO_BUCKET_BUCKET_FILE_SYSTEM_H_

#include <memory>

#include "tfckpt/file_system.h"

namespace tfckpt::internal {

std::shared_ptr<FileSystem> bucket_file_system();

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_BUCKET_BUCKET_FILE_SYSTEM_H_
