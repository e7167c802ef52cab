#include "saver/mirror/sent_files.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/buffer.h"
#include "base/text.h"
#include "checkpoint/incremental/stored_table.h"
#include "io/chunks.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Both lists ascend.
bool spans_cover(absl::Span<const ByteSpan> spans, absl::Span<const Piece> pieces) {
  const ByteSpan* span = spans.begin();
  for (const Piece& piece : pieces) {
    while (span != spans.end() && span->end < piece.offset + piece.size) ++span;
    if (span == spans.end() || span->start > piece.offset) return false;
  }
  return true;
}

// DataLoss if the next part of the copy differs from the source.
absl::Status compare_next_part(FileSystem& fs, SharedFile& copy, uint64_t total,
                               const Shard& source) {
  TFCKPT_ASSIGN_OR_RETURN(const auto file, fs.open(copy.path));
  const auto [start, end] = next_part_to_check(fs, copy, total);
  const size_t room = round_up(std::min<uint64_t>(end - start, kChunkBytes), kDirectIoAlignment);
  TFCKPT_ASSIGN_OR_RETURN(const Buffer buffer, Buffer::allocate(2 * room));
  for (uint64_t at = start; at < end; at += room) {
    const size_t size = std::min<uint64_t>(room, end - at);
    TFCKPT_RETURN_IF_ERROR(read_pages(*file, copy.path, at, {buffer.data(), size}, true));
    TFCKPT_RETURN_IF_ERROR(
        read_exactly(*source.file, source.path, at, {buffer.data() + room, size}));
    if (std::memcmp(buffer.data(), buffer.data() + room, size) != 0)
      return absl::DataLossError(cat(copy.path, " differs from ", source.path));
  }
  return absl::OkStatus();
}

}  // namespace

SentFile SentFile::of(const Shard& source, absl::Span<const Piece> pieces, double local_time,
                      SharedFile copy, std::optional<os::Hash128> hash) {
  const FileInfo info = source.file->info();
  SentFile sent{info, info.inode != 0 && info.modified < local_time, std::move(copy), {}, hash};
  for (const Piece& piece : pieces)
    append_span(sent.verified, {piece.offset, piece.offset + piece.size});
  return sent;
}

absl::StatusOr<std::optional<SentFile>> SentFiles::reuse(const Shard& source,
                                                         absl::Span<const Piece> pieces,
                                                         double local_time, FileSystem& fs,
                                                         const std::string& path, Rehash rehash) {
  const auto found = std::find_if(files.begin(), files.end(), [&](const SentFile& sent) {
    return is_unchanged(sent.source, source.file->info()) && sent.copy.info.size >= source.needed;
  });
  if (found == files.end() || source.needed == 0) return std::nullopt;
  SentFile sent = *found;
  if (!sent.source_is_unique || !spans_cover(sent.verified, pieces)) {
    if (!sent.hash) return std::nullopt;
    TFCKPT_ASSIGN_OR_RETURN(const os::Hash128 hash, rehash(sent.copy.info.size));
    if (!(hash == *sent.hash)) return std::nullopt;
    sent = SentFile::of(source, pieces, local_time, sent.copy, hash);
  }

  uint64_t total = 0;
  for (const SentFile& file : files) total += file.copy.info.size;
  absl::Status status = compare_next_part(fs, sent.copy, total, source);
  if (status.ok()) status = share_file(fs, sent.copy, path);
  if (status.ok()) return sent;
  if (absl::IsDataLoss(status)) {
    warn(status.message(),
         ", so one of them is damaged, with the checkpoints that share it; "
         "sending it afresh");
  } else if (absl::IsUnimplemented(status) && !warned_of_links_.exchange(true)) {
    warn("copying checkpoints to ", directory_name(path), " in full: ", status.message());
  }
  return std::nullopt;
}

}  // namespace tfckpt::internal
