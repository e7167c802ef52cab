#include <zlib.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/files/streams.h"
#include "cli/files/zip_reader.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli::zip {
namespace {

class MemberReader {
 public:
  MemberReader(InputFile file, Member member)
      : file_(std::move(file)), member_(std::move(member)) {}
  MemberReader(const MemberReader&) = delete;
  MemberReader& operator=(const MemberReader&) = delete;
  ~MemberReader() { inflateEnd(&inflater_); }

  absl::Status start() {
    if (member_.method == kDeflated && inflateInit2(&inflater_, -MAX_WBITS) != Z_OK) {
      return absl::ResourceExhaustedError("out of memory");
    }
    return absl::OkStatus();
  }

  // At most kChunkBytes.
  absl::Status read(MutableBytes out) {
    TFCKPT_RETURN_IF_ERROR(member_.method == kDeflated ? inflate_into(out) : read_stored(out));
    crc_ = crc32_z(crc_, out.data(), out.size());
    given_ += out.size();
    if (given_ < member_.size || crc_ == member_.crc) return absl::OkStatus();
    return file_.damaged(absl::StrFormat("%s has CRC-32 %08x but the archive records %08x",
                                         quote(member_.name), crc_, member_.crc));
  }

 private:
  absl::Status read_stored(MutableBytes out) {
    return file_.read(member_.data_offset + std::exchange(taken_, taken_ + out.size()), out);
  }

  absl::Status inflate_into(MutableBytes out) {
    inflater_.next_out = out.data();
    inflater_.avail_out = static_cast<uInt>(out.size());
    while (inflater_.avail_out > 0) {
      if (inflater_.avail_in == 0 && taken_ < member_.stored_size) {
        // Little at first, as a listing wants no more than the start.
        input_.resize(
            std::min<uint64_t>({member_.stored_size - taken_, taken_ + 1024, kChunkBytes}));
        TFCKPT_RETURN_IF_ERROR(read_stored(absl::MakeSpan(input_)));
        inflater_.next_in = input_.data();
        inflater_.avail_in = static_cast<uInt>(input_.size());
      }
      const int result = inflate(&inflater_, Z_NO_FLUSH);
      if (result == Z_MEM_ERROR) return absl::ResourceExhaustedError("out of memory");
      if (result != Z_OK && (result != Z_STREAM_END || inflater_.avail_out > 0)) {
        return file_.damaged(absl::StrCat(quote(member_.name), " does not inflate: ",
                                          inflater_.msg ? inflater_.msg : "it ends too soon"));
      }
    }
    return absl::OkStatus();
  }

  const InputFile file_;
  const Member member_;
  z_stream inflater_{};
  std::vector<uint8_t> input_;
  // Bytes from the file, and to the caller.
  uint64_t taken_ = 0;
  uint64_t given_ = 0;
  uLong crc_ = 0;
};

}  // namespace

absl::StatusOr<Stream> open_member(const InputFile& file, const Member& member) {
  if (member.encrypted) return absl::UnimplementedError("it is encrypted");
  if (member.method != kStored && member.method != kDeflated) {
    return absl::UnimplementedError(
        absl::StrCat("it is compressed by zip method ", member.method, ", not by deflate"));
  }
  auto reader = std::make_unique<MemberReader>(file, member);
  TFCKPT_RETURN_IF_ERROR(reader->start());
  return make_stream(
      member.size, [reader = std::move(reader)](MutableBytes out) { return reader->read(out); },
      kChunkBytes);
}

}  // namespace tfckpt::cli::zip
