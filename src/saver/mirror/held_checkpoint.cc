#include "saver/mirror/held_checkpoint.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kCopyBlockBytes = size_t{4} << 20;
constexpr size_t kMostCopyBytes = size_t{256} << 20;

Placement placement_of_piece(const Piece& piece) {
  return {piece.offset, piece.size, piece.shard, piece.masked_crc};
}

// The checksum of strings is not that of their stored bytes.
bool has_plain_checksum(const Piece& piece) { return dtype_size(piece.dtype) != 0; }

absl::Status as_source_error(const absl::Status& status) {
  return is_damage(status) ? absl::DataLossError(status.message()) : status;
}

// Trouble at the destination must not pass for damage to the source.
absl::Status as_destination_error(const absl::Status& status) {
  return is_damage(status) ? absl::UnavailableError(status.message()) : status;
}

// Fills `out`, with several requests at once if the file is far away.
absl::Status read_in_blocks(const Shard& shard, uint64_t offset, absl::Span<uint8_t> out,
                            size_t block) {
  const size_t count = (out.size() + block - 1) / block;
  return parallel_for(count, static_cast<int>(count), [&](size_t i, int /*worker*/) {
    return read_exactly(*shard.file, shard.path, offset + i * block, out.subspan(i * block, block));
  });
}

}  // namespace

absl::StatusOr<HeldCheckpoint> HeldCheckpoint::open(const RunDirectory& directory,
                                                    const std::string& name) {
  const std::string prefix = directory.path_of(name);
  auto opened = V2Checkpoint::open(*directory.fs, prefix);
  TFCKPT_RETURN_IF_ERROR(as_source_error(opened.status()));
  TFCKPT_RETURN_IF_ERROR(as_source_error((*opened)->check_complete()));
  if ((*opened)->index().big_endian())
    return absl::DataLossError(cat(prefix, " is big-endian, and cannot be copied"));

  HeldCheckpoint held;
  held.name_ = name;
  held.fs_ = directory.fs;
  held.checkpoint_ = *std::move(opened);
  absl::StatusOr<std::string> meta =
      read_file(*directory.fs, meta_path(prefix), std::numeric_limits<int32_t>::max());
  if (!absl::IsNotFound(meta.status())) {
    TFCKPT_ASSIGN_OR_RETURN(held.meta_, std::move(meta));
  }
  return held;
}

size_t HeldCheckpoint::fingerprint() const {
  const BundleIndex& index = checkpoint_->index();
  const std::string notes = encode_index_notes(index.notes());
  size_t hash = std::hash<std::string>()(notes);
  for (size_t tensor = 0; tensor < index.tensor_count(); ++tensor) {
    std::string text = cat(hash, " ", index.name(tensor), " ", dtype_name(index.dtype(tensor)),
                           index.shape(tensor).to_string());
    if (index.slices(tensor).empty()) text += cat(index.placement(tensor).masked_crc);
    hash = std::hash<std::string>()(text);
    // A copy may list the slices in another order.
    for (const StoredSlice& slice : index.slices(tensor))
      hash += std::hash<std::string>()(cat(slice.box.to_string(), slice.placement.masked_crc));
  }
  return hash;
}

std::vector<HeldCheckpoint::ShardPieces> HeldCheckpoint::pieces_by_shard() const {
  const BundleIndex& index = checkpoint_->index();
  std::map<int, ShardPieces> by_id;
  for (size_t tensor = 0; tensor < index.tensor_count(); ++tensor) {
    const auto add = [&](const std::optional<Box>& box, const Placement& at) {
      by_id[at.shard].push_back({std::string(index.name(tensor)), index.dtype(tensor),
                                 index.shape(tensor), box, at.shard, at.offset, at.size,
                                 at.masked_crc});
    };
    if (index.slices(tensor).empty()) add(std::nullopt, index.placement(tensor));
    for (const StoredSlice& slice : index.slices(tensor)) add(slice.box, slice.placement);
  }
  std::vector<ShardPieces> shards;
  for (auto& [id, pieces] : by_id) {
    std::sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
      return std::tie(a.offset, a.size) < std::tie(b.offset, b.size);
    });
    shards.push_back(std::move(pieces));
  }
  return shards;
}

// Verifies, in a pass of their own, the tensors that copy_shard() cannot.
absl::Status HeldCheckpoint::verify_irregular(const std::vector<ShardPieces>& shards) const {
  std::set<size_t> tensors;
  for (const ShardPieces& pieces : shards) {
    for (const Piece& piece : pieces) {
      if (!has_plain_checksum(piece)) tensors.insert(checkpoint_->find_exact(piece.name).value());
    }
  }
  std::vector<ReadTarget> targets;
  targets.reserve(tensors.size());
  for (const size_t tensor : tensors) targets.push_back({tensor, nullptr});
  TransferOptions one_thread;
  one_thread.max_threads = 1;
  return as_source_error(checkpoint_->read(targets, one_thread));
}

const Shard& HeldCheckpoint::shard_of(const ShardPieces& pieces) const {
  return checkpoint_->shards().of(placement_of_piece(pieces.front()));
}

// See SentFile::of(). Each commit changes the directory's time.
double HeldCheckpoint::local_time() const {
  return fs_->stat(or_current(directory_name(checkpoint_->prefix()))).value_or(FileInfo()).modified;
}

// Passes the first `size` bytes of a data file to `out`, if there is one, and verifies the pieces.
// Gives a hash of those bytes.
absl::StatusOr<os::Hash128> HeldCheckpoint::read_shard(const ShardPieces& pieces, uint64_t size,
                                                       WritableFile* out,
                                                       const CopyProgress& progress) const {
  const ShardFiles& files = checkpoint_->shards();
  const Shard& shard = shard_of(pieces);
  const PreferredRequests far = shard.file ? shard.file->preferred_requests() : PreferredRequests();
  const size_t block = std::max(far.bytes, kCopyBlockBytes);
  const size_t window =
      std::min(block * static_cast<size_t>(std::max(far.in_flight, 1)), kMostCopyBytes);
  TFCKPT_ASSIGN_OR_RETURN(const Buffer buffer,
                          Buffer::allocate(std::clamp<uint64_t>(size, 1, window)));

  os::Hash128 hash{};
  std::vector<uint32_t> crcs(pieces.size());
  size_t first_open = 0;
  for (uint64_t start = 0; start < size; start += window) {
    TFCKPT_RETURN_IF_ERROR(progress());
    const uint64_t end = std::min<uint64_t>(start + window, size);
    const absl::Span<uint8_t> bytes(buffer.data(), end - start);
    TFCKPT_RETURN_IF_ERROR(as_source_error(read_in_blocks(shard, start, bytes, block)));
    for (size_t i = first_open; i < pieces.size() && pieces[i].offset < end; ++i) {
      const uint64_t piece_end = pieces[i].offset + pieces[i].size;
      const uint64_t from = std::max(pieces[i].offset, start);
      const uint64_t to = std::min(piece_end, end);
      if (from < to) crcs[i] = crc32c_extend(crcs[i], bytes.data() + (from - start), to - from);
      if (i == first_open && piece_end <= end) ++first_open;
    }
    const std::array<os::Hash128, 2> chain = {hash, os::hash128(bytes.data(), bytes.size())};
    hash = os::hash128(chain.data(), sizeof chain);
    if (out == nullptr) continue;
    TFCKPT_RETURN_IF_ERROR(as_destination_error(write_fully(*out, start, bytes)));
    out->start_writeback(start, bytes.size());
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!has_plain_checksum(pieces[i])) continue;
    TFCKPT_RETURN_IF_ERROR(files.check_crc(pieces[i].name, placement_of_piece(pieces[i]), crcs[i]));
  }
  return hash;
}

// An object appears in a bucket only at the sync, by when all its checksums have been checked.
absl::StatusOr<os::Hash128> HeldCheckpoint::copy_shard(const ShardPieces& pieces, FileSystem& fs,
                                                       const std::string& path,
                                                       const CopyProgress& progress) const {
  const absl::StatusOr<std::unique_ptr<WritableFile>> created = fs.create(path);
  TFCKPT_RETURN_IF_ERROR(as_destination_error(created.status()));
  WritableFile& out = **created;
  const uint64_t size = shard_of(pieces).file ? shard_of(pieces).needed : 0;
  // Only a hint here: a lack of space shows at the writes.
  if (size > 0) out.reserve(size).IgnoreError();
  TFCKPT_ASSIGN_OR_RETURN(const os::Hash128 hash, read_shard(pieces, size, &out, progress));
  TFCKPT_RETURN_IF_ERROR(as_destination_error(out.sync()));
  TFCKPT_RETURN_IF_ERROR(as_destination_error(out.close()));
  return hash;
}

std::vector<SentFile> HeldCheckpoint::find_copies(const RunDirectory& directory) const {
  // A checkpoint with frozen or incremental variables has its step in a file apart.
  if (checkpoint_->index().used_shards().size() < 2) return {};
  const absl::StatusOr<HeldCheckpoint> copy = open(directory, name_);
  if (!copy.ok()) return {};
  const auto is_alike = [](const Piece& a, const Piece& b) {
    return std::tie(a.name, a.box, a.offset, a.size, a.masked_crc) ==
           std::tie(b.name, b.box, b.offset, b.size, b.masked_crc);
  };
  const std::vector<ShardPieces> ours = pieces_by_shard();
  const std::vector<ShardPieces> theirs = copy->pieces_by_shard();
  const double now = local_time();
  // A job that is restarted often would otherwise check the same first parts for ever.
  const uint64_t first_part = os::hash128(name_.data(), name_.size()).low;
  std::vector<SentFile> found;
  for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    const Shard& there = copy->shard_of(theirs[i]);
    if (!there.file || !shard_of(ours[i]).file ||
        !std::equal(ours[i].begin(), ours[i].end(), theirs[i].begin(), theirs[i].end(), is_alike))
      continue;
    found.push_back(SentFile::of(shard_of(ours[i]), ours[i], now,
                                 {there.path, there.file->info(), 0, first_part}, {}));
  }
  return found;
}

absl::StatusOr<std::vector<SentFile>> HeldCheckpoint::copy_to(
    Store& store, const RunDirectory& directory,
    absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan, const CopyProgress& progress,
    SentFiles& sent) const {
  std::vector<ShardPieces> shards = pieces_by_shard();
  TFCKPT_RETURN_IF_ERROR(verify_irregular(shards));
  const absl::StatusOr<DataFiles> files =
      store.prepare_copy(name_, fingerprint(), std::max(static_cast<int>(shards.size()), 1));
  TFCKPT_RETURN_IF_ERROR(as_destination_error(files.status()));

  WrittenCheckpoint written{{}, files->shard_count, meta_};
  written.part.notes = checkpoint_->notes();
  std::vector<std::string> temporaries;
  absl::Cleanup remove_temporaries = [&] {
    for (const std::string& path : temporaries) remove_quietly(*directory.fs, path);
  };
  std::vector<std::string>& paths = written.part.shards;
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    paths.push_back(directory.path_of(files->to_write[shard]));
    if (!temporary_stem(paths.back()).empty()) temporaries.push_back(paths.back());
  }

  FileSystem& fs = *directory.fs;
  const double now = local_time();
  std::vector<std::optional<SentFile>> copies(shards.size());
  const auto reuse = [&](size_t shard, int /*worker*/) -> absl::Status {
    const ShardPieces& pieces = shards[shard];
    if (!shard_of(pieces).file) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(progress());
    const auto rehash = [&](uint64_t size) { return read_shard(pieces, size, nullptr, progress); };
    TFCKPT_ASSIGN_OR_RETURN(copies[shard],
                            sent.reuse(shard_of(pieces), pieces, now, fs, paths[shard], rehash));
    return absl::OkStatus();
  };
  if (!sent.files.empty())
    TFCKPT_RETURN_IF_ERROR(parallel_for(shards.size(), sharing_threads(fs, {}), reuse));

  std::vector<SentFile> result;
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    std::optional<SentFile>& copy = copies[shard];
    if (!copy) {
      TFCKPT_ASSIGN_OR_RETURN(const os::Hash128 hash,
                              copy_shard(shards[shard], fs, paths[shard], progress));
      if (shard_of(shards[shard]).file)
        copy = SentFile::of(shard_of(shards[shard]), shards[shard], now, {}, hash);
    }
    // A checkpoint of one file shares nothing, and is spared the request.
    if (copy && shards.size() > 1) {
      copy->copy.path =
          shard_path(directory.path_of(name_), static_cast<int>(shard), files->shard_count);
      copy->copy.info = fs.stat(paths[shard]).value_or(FileInfo());
      result.push_back(*std::move(copy));
    }
    for (Piece& piece : shards[shard]) {
      piece.shard = static_cast<int>(shard);
      written.part.pieces.push_back(std::move(piece));
    }
  }
  // Slices that ascend are the quickest to read.
  const auto first_row = [](const Piece& piece) {
    return piece.box && !piece.box->start.empty() ? piece.box->start[0] : 0;
  };
  std::stable_sort(written.part.pieces.begin(), written.part.pieces.end(),
                   [&](const Piece& a, const Piece& b) { return first_row(a) < first_row(b); });
  TFCKPT_RETURN_IF_ERROR(as_destination_error(store.commit_copy(plan, name_, &written)));
  std::move(remove_temporaries).Cancel();
  return result;
}

}  // namespace tfckpt::internal
