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
#include <string>

#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

std::shared_ptr<FileSystem> bucket_file_system();

// Whether `fs` is that one. A new file there shows whole or not at all, and a rename is slow, so a
// writer does better without a temporary name.
bool is_bucket(const FileSystem& fs);

// FileSystem::create(), except that the new object takes the place of any that is there.
absl::StatusOr<std::unique_ptr<WritableFile>> create_or_replace_object(const std::string& url);

// Has the store copy an object within its bucket. Aborted unless `info` still describes it.
absl::Status copy_object(const std::string& from, const FileInfo& info, const std::string& to);

// Aborts the uploads that killed writers of this object have left, as far as it can.
void abort_uploads_of(const std::string& url);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_BUCKET_BUCKET_FILE_SYSTEM_H_
