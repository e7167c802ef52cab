// The local data files of which the mirror has a copy. A checkpoint that shares such a file is
// given that copy in the mirror too, by a link or on the server, and so is not sent the bytes
// again.

#ifndef TFCKPT_SAVER_MIRROR_SENT_FILES_H_
#define TFCKPT_SAVER_MIRROR_SENT_FILES_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/incremental/row_plan.h"
#include "checkpoint/v2/part.h"
#include "checkpoint/v2/shard_files.h"
#include "io/shared_file.h"
#include "os/hash128.h"

namespace tfckpt::internal {

struct SentFile {
  // `pieces` ascend, and `copy` holds them as they should be. `local_time` is the time of something
  // on the local disk, taken while `source` has been open.
  static SentFile of(const Shard& source, absl::Span<const Piece> pieces, double local_time,
                     SharedFile copy, std::optional<os::Hash128> hash);

  FileInfo source;
  // No later file can have that info. One that gets the inode within the same tick of the clock
  // can.
  bool source_is_unique = false;
  // It may be shorter than the source.
  SharedFile copy;
  // The bytes that have passed their checksums, and a hash of all in the copy.
  std::vector<ByteSpan> verified;
  std::optional<os::Hash128> hash;
};

class SentFiles {
 public:
  // Verifies the pieces of the source, and gives the hash of its first `size` bytes.
  using Rehash = absl::FunctionRef<absl::StatusOr<os::Hash128>(uint64_t size)>;

  // Makes `path` from an earlier copy of `source`, a part of which it first compares. None if the
  // caller must copy the bytes. Only `rehash` gives errors. Thread-safe.
  absl::StatusOr<std::optional<SentFile>> reuse(const Shard& source, absl::Span<const Piece> pieces,
                                                double local_time, FileSystem& fs,
                                                const std::string& path, Rehash rehash);

  // Those of the newest checkpoint in the mirror.
  std::vector<SentFile> files;

 private:
  std::atomic<bool> warned_of_links_{false};
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_SENT_FILES_H_
