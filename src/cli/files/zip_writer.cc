#include "cli/files/zip_writer.h"

#include <zlib.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "cli/files/bytes.h"
#include "cli/files/zip_format.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli::zip {
namespace {

constexpr uint64_t kVersion64 = 45;
constexpr uint64_t kMadeOnUnix = 3 << 8 | kVersion64;
constexpr uint64_t kNameIsUtf8 = 1 << 11;
constexpr uint64_t kStartOf1980 = 0x00210000;
constexpr uint64_t kRegularFileMode = uint64_t{0100644} << 16;

// Takes {value, size in bytes} pairs.
std::string fields(std::initializer_list<std::pair<uint64_t, size_t>> values) {
  std::string bytes;
  for (const auto& [value, size] : values) bytes += little_endian(value, size);
  return bytes;
}

// What a local header and a directory entry have in common.
std::string common_fields(const Member& member, size_t extra_size) {
  return fields({{kVersion64, 2}, {kNameIsUtf8, 2}, {member.method, 2}, {kStartOf1980, 4}}) +
         fields({{member.crc, 4}, {kSeeExtra, 4}, {kSeeExtra, 4}}) +
         fields({{member.name.size(), 2}, {extra_size, 2}});
}

std::string local_header(const Member& member) {
  const std::string extra =
      fields({{kExtra64Id, 2}, {16, 2}, {member.size, 8}, {member.stored_size, 8}});
  return std::string(kLocalHeader.signature) + common_fields(member, extra.size()) + member.name +
         extra;
}

std::string directory_entry(const Member& member) {
  const std::string extra =
      fields({{kExtra64Id, 2}, {24, 2}}) +
      fields({{member.size, 8}, {member.stored_size, 8}, {member.header_offset, 8}});
  return std::string(kDirectoryEntry.signature) + fields({{kMadeOnUnix, 2}}) +
         common_fields(member, extra.size()) +
         fields({{0, 6}, {kRegularFileMode, 4}, {kSeeExtra, 4}}) + member.name + extra;
}

class Deflater {
 public:
  explicit Deflater(OutputFile& out) : out_(out) {
    deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  absl::Status add(Bytes bytes) {
    for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
      TFCKPT_RETURN_IF_ERROR(run(bytes.subspan(at, kChunkBytes), Z_NO_FLUSH));
    }
    return absl::OkStatus();
  }
  absl::Status finish() { return run({}, Z_FINISH); }

 private:
  absl::Status run(Bytes bytes, int flush) {
    stream_.next_in = const_cast<uint8_t*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = buffer_.data();
      stream_.avail_out = static_cast<uInt>(buffer_.size());
      // This is also where a failure to initialise shows.
      if (deflate(&stream_, flush) == Z_STREAM_ERROR) {
        return absl::ResourceExhaustedError("out of memory");
      }
      TFCKPT_RETURN_IF_ERROR(out_.append({buffer_.data(), buffer_.size() - stream_.avail_out}));
    } while (stream_.avail_out == 0);
    return absl::OkStatus();
  }

  OutputFile& out_;
  z_stream stream_{};
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(64 << 10);
};

}  // namespace

absl::Status Writer::add(const std::string& name,
                         const std::function<absl::Status(const Consumer&)>& produce) {
  Member member;
  member.name = name;
  member.method = deflate_ ? kDeflated : kStored;
  member.header_offset = out_.size();
  TFCKPT_RETURN_IF_ERROR(out_.append(bytes_of(local_header(member))));
  member.data_offset = out_.size();

  std::optional<Deflater> deflater;
  if (deflate_) deflater.emplace(out_);
  TFCKPT_RETURN_IF_ERROR(produce([&](Bytes bytes) {
    // zlib takes a null buffer as a request to start again.
    if (!bytes.empty()) member.crc = crc32_z(member.crc, bytes.data(), bytes.size());
    member.size += bytes.size();
    return deflater ? deflater->add(bytes) : out_.append(bytes);
  }));
  if (deflater) TFCKPT_RETURN_IF_ERROR(deflater->finish());
  member.stored_size = out_.size() - member.data_offset;

  directory_ += directory_entry(member);
  ++count_;
  return out_.overwrite(member.header_offset, bytes_of(local_header(member)));
}

absl::Status Writer::finish() {
  const uint64_t offset = out_.size();
  const uint64_t size = directory_.size();
  std::string end;
  // NumPy knows an empty archive by its starting with the plain end record.
  if (count_ > 0) {
    end = std::string(kEnd64.signature) +
          fields({{kEnd64.size - 12, 8}, {kMadeOnUnix, 2}, {kVersion64, 2}, {0, 8}}) +
          fields({{count_, 8}, {count_, 8}, {size, 8}, {offset, 8}}) +
          std::string(kLocator64.signature) + fields({{0, 4}, {offset + size, 8}, {1, 4}});
  }
  const uint64_t count = std::min<uint64_t>(count_, 0xffff);
  end += std::string(kEnd.signature) + fields({{0, 4}, {count, 2}, {count, 2}}) +
         fields({{std::min(size, kSeeExtra), 4}, {std::min(offset, kSeeExtra), 4}, {0, 2}});
  return out_.append(bytes_of(directory_ + end));
}

}  // namespace tfckpt::cli::zip
