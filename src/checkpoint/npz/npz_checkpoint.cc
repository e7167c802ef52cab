#include "checkpoint/npz/npz_checkpoint.h"

#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/lazy_tensor.h"
#include "checkpoint/npz/fortran_order.h"
#include "checkpoint/npz/zip_reader.h"
#include "checkpoint/scatter.h"
#include "checkpoint/single_file.h"
#include "format/bundle/byte_order.h"
#include "format/npz/npy_header.h"
#include "format/wire.h"
#include "io/files.h"
#include "io/path.h"
#include "os/paths.h"
#include "tensor/boxes.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status ignore_bytes(Bytes /*bytes*/) { return absl::OkStatus(); }

// Copies a stream to a temporary file that has no name, and so goes when the result does.
absl::StatusOr<ReadAt> copy_to_scratch_file(TensorStream& stream, uint64_t size) {
  const std::string path = temporary_path(join_path(os::scratch_directory(), "array"));
  const std::shared_ptr<FileSystem> fs = file_system_for(path);
  TFCKPT_ASSIGN_OR_RETURN(const auto writable, fs->create(path));
  absl::StatusOr<std::shared_ptr<ReadableFile>> readable = fs->open(path);
  TFCKPT_RETURN_IF_ERROR(fs->remove(path));
  TFCKPT_RETURN_IF_ERROR(readable.status());
  uint64_t end = 0;
  TFCKPT_RETURN_IF_ERROR(drain(stream, size, [&](Bytes chunk) {
    return write_fully(*writable, std::exchange(end, end + chunk.size()), chunk);
  }));
  TFCKPT_RETURN_IF_ERROR(writable->close());
  return ReadAt([file = *std::move(readable), path](uint64_t offset, MutableBytes out) {
    return read_exactly(*file, path, offset, out);
  });
}

// A piece's share of a CRC-32. The CRC is the exclusive or of the shares of all the pieces.
uLong crc32_share(uLong piece_crc, uint64_t bytes_after) {
  constexpr auto kMost = uint64_t{std::numeric_limits<z_off_t>::max()};  // 2 GiB on Windows.
  for (; bytes_after > kMost; bytes_after -= kMost) piece_crc = crc32_combine(piece_crc, 0, kMost);
  return crc32_combine(piece_crc, 0, static_cast<z_off_t>(bytes_after));
}

class NpzCheckpoint final : public SingleFileCheckpoint {
 public:
  NpzCheckpoint(const std::string& path, std::unique_ptr<ReadableFile> opened)
      : SingleFileCheckpoint(path, std::move(opened)), zip_(file(), path) {}

  absl::Status read_headers() {
    TFCKPT_RETURN_IF_ERROR(zip_.open());
    arrays_.resize(zip_.members().size());
    std::vector<Entry> entries;
    for (size_t number = 0; number < arrays_.size(); ++number) {
      const ZipMember& member = zip_.members()[number];
      const bool is_directory = ends_with(member.name, "/") && member.size == 0;
      if (is_directory) continue;
      Entry& entry = entries.emplace_back();
      entry.number = number;
      entry.stored.name = std::string(absl::StripSuffix(member.name, kNpyExtension));
      entry.stored.shape = {0};
      entry.stored.bytes = member.stored_size;
      entry.readable = read_header(member, entry);
    }
    return set_entries(std::move(entries));
  }

  std::string format_name() const override { return "npz"; }

  absl::Status check_backed(size_t tensor, const std::optional<Box>& /*box*/) const override {
    TFCKPT_RETURN_IF_ERROR(check_readable(tensor));
    if (!holds_strings(dtype(tensor))) return absl::OkStatus();
    const NpyHeader& header = array_of(tensor).header;
    const uint64_t memory = npy_strings_memory(header.element_size, header.shape);
    if (memory <= kMaxNpzStringBytes) return absl::OkStatus();
    return file_over_limit(prefix(), "the string array " + quote(member_of(tensor).name), memory,
                           kMaxNpzStringBytes);
  }

  absl::Status read(absl::Span<const ReadTarget> targets,
                    const TransferOptions& options) const override {
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t total, bytes_to_read(targets));
    Progress progress(options, total);
    std::vector<ReadTarget> raw;
    for (const ReadTarget& target : targets) {
      if (is_raw(target.tensor)) {
        raw.push_back(target);
        continue;
      }
      TFCKPT_RETURN_IF_ERROR(holds_strings(dtype(target.tensor)) ? read_strings(target)
                                                                 : read_streamed(target));
      progress.advance(entry(target.tensor).stored.bytes);
    }
    TFCKPT_RETURN_IF_ERROR(read_and_check_raw(raw, options, progress));
    progress.finish();
    return absl::OkStatus();
  }

  absl::StatusOr<Stream> stream(size_t tensor, const TransferOptions& /*options*/) const override {
    const NpyHeader& header = array_of(tensor).header;
    const uint64_t size = entry(tensor).stored.bytes;
    TFCKPT_ASSIGN_OR_RETURN(Stream stream, zip_.stream(entry(tensor).number));
    TFCKPT_RETURN_IF_ERROR(drain(*stream, header.size, ignore_bytes));
    if (is_column_major(tensor)) {
      TFCKPT_ASSIGN_OR_RETURN(ReadAt read_at, random_access(tensor, std::move(stream)));
      stream = row_major_stream(std::move(read_at), header.shape, header.element_size);
    }
    if (!header.big_endian) return stream;
    const DType word = header.unicode ? DType::kUInt32 : header.dtype;
    return make_stream(size, [word, source = std::move(stream)](MutableBytes out) {
      absl::Status status = source->read(out);
      swap_bytes(word, out);
      return status;
    });
  }

 private:
  struct Array {
    NpyHeader header;
    // The CRC-32 of the header's bytes.
    uLong header_crc = 0;
  };

  const ZipMember& member_of(size_t tensor) const { return zip_.members()[entry(tensor).number]; }
  const Array& array_of(size_t tensor) const { return arrays_[entry(tensor).number]; }

  bool is_column_major(size_t tensor) const {
    const NpyHeader& header = array_of(tensor).header;
    return header.fortran_order && header.shape.rank() > 1 && entry(tensor).stored.bytes > 0;
  }

  // Whether the file holds the elements just as memory does.
  bool is_raw(size_t tensor) const {
    return !member_of(tensor).deflated && !holds_strings(dtype(tensor)) &&
           !array_of(tensor).header.big_endian && !is_column_major(tensor);
  }

  absl::Status read_header(const ZipMember& member, Entry& entry) {
    if (!ends_with(member.name, kNpyExtension)) {
      return absl::UnimplementedError("it is not an .npy array");
    }
    Array& array = arrays_[entry.number];
    TFCKPT_ASSIGN_OR_RETURN(const Stream stream, zip_.stream(entry.number));
    const auto read_next = [&](MutableBytes out) {
      TFCKPT_RETURN_IF_ERROR(stream->read(out));
      array.header_crc = crc32_z(array.header_crc, out.data(), out.size());
      return absl::OkStatus();
    };
    const absl::StatusOr<NpyHeader> header = read_npy_header(read_next, member.size);
    if (absl::IsInvalidArgument(header.status())) {
      return file_is_damaged(prefix(), cat(quote(member.name), ": ", header.status().message()));
    }
    TFCKPT_ASSIGN_OR_RETURN(array.header, header);
    entry.stored.dtype = header->dtype;
    entry.stored.shape = header->shape;
    entry.stored.bytes = member.size - header->size;
    entry.offset = member.data_offset + header->size;
    return absl::OkStatus();
  }

  absl::Status read_and_check_raw(absl::Span<const ReadTarget> targets,
                                  const TransferOptions& options, Progress& progress) const {
    std::vector<std::atomic<uLong>> crcs(targets.size());
    const auto add_to_crc = [&](size_t i, uint64_t offset, Bytes bytes) {
      crcs[i] ^= crc32_share(crc32_z(0, bytes.data(), bytes.size()),
                             entry(targets[i].tensor).stored.bytes - offset - bytes.size());
    };
    TFCKPT_RETURN_IF_ERROR(read_raw(targets, add_to_crc, options, progress));
    for (size_t i = 0; i < targets.size(); ++i) {
      const size_t tensor = targets[i].tensor;
      crcs[i] ^= crc32_share(array_of(tensor).header_crc, entry(tensor).stored.bytes);
      TFCKPT_RETURN_IF_ERROR(zip_.check_crc(member_of(tensor), crcs[i]));
    }
    return absl::OkStatus();
  }

  absl::Status read_streamed(const ReadTarget& target) const {
    TFCKPT_ASSIGN_OR_RETURN(const Stream elements, stream(target.tensor, {}));
    const Box whole = Box::whole(shape(target.tensor));
    uint64_t done = 0;
    return drain(*elements, entry(target.tensor).stored.bytes, [&](Bytes chunk) {
      if (target.view == nullptr) return absl::OkStatus();
      return scatter(whole, std::exchange(done, done + chunk.size()), chunk, *target.view);
    });
  }

  absl::Status read_strings(const ReadTarget& target) const {
    const NpyHeader& header = array_of(target.tensor).header;
    const std::string& member = member_of(target.tensor).name;
    TFCKPT_ASSIGN_OR_RETURN(const Stream padded, stream(target.tensor, {}));
    std::vector<std::string> strings(static_cast<size_t>(header.shape.num_elements()));
    for (std::string& element : strings) {
      element.resize(header.element_size);
      TFCKPT_RETURN_IF_ERROR(padded->read(mutable_bytes_of(element)));
      if (header.unicode && !convert_from_utf32(element)) {
        return file_is_damaged(prefix(), quote(member) + " holds text that is not Unicode");
      }
      element.resize(element.find_last_not_of('\0') + 1);
    }
    if (target.view == nullptr) return absl::OkStatus();
    auto* const out = static_cast<std::string*>(target.view->data);
    const auto keep = [&](uint64_t from, uint64_t to, uint64_t count) {
      std::move(strings.data() + from, strings.data() + from + count, out + to);
      return absl::OkStatus();
    };
    return for_each_run(Box::whole(header.shape), held_box(*target.view), keep);
  }

  static bool convert_from_utf32(std::string& text) {
    const std::string units = std::exchange(text, {});
    for (size_t at = 0; at < units.size(); at += 4) {
      if (!append_utf8(wire::load<uint32_t>(&units[at]), text)) return false;
    }
    return true;
  }

  // Takes the stream of a tensor's elements, and has their CRC checked before any is trusted.
  absl::StatusOr<ReadAt> random_access(size_t tensor, Stream stream) const {
    const uint64_t size = entry(tensor).stored.bytes;
    if (size <= kTransposeWindowBytes) {
      return ReadAt([source = std::shared_ptr<TensorStream>(std::move(stream))](
                        uint64_t /*offset*/, MutableBytes out) { return source->read(out); });
    }
    if (member_of(tensor).deflated) return copy_to_scratch_file(*stream, size);
    TFCKPT_RETURN_IF_ERROR(drain(*stream, size, ignore_bytes));
    return ReadAt([this, tensor](uint64_t offset, MutableBytes out) {
      return read_exactly(file(), prefix(), entry(tensor).offset + offset, out);
    });
  }

  ZipReader zip_;
  // One for each member of the archive.
  std::vector<Array> arrays_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Checkpoint>> open_npz(FileSystem& fs,
                                                           const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> file, fs.open(path));
  auto checkpoint = std::make_shared<NpzCheckpoint>(path, std::move(file));
  TFCKPT_RETURN_IF_ERROR(checkpoint->read_headers());
  return checkpoint;
}

}  // namespace tfckpt::internal
