#include "publish/zip_writer.h"

#include <zip.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/wire.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Turns libzip's output into an archive that is written from front to back. A member's checksum and
// sizes then follow its content, in a "data descriptor", and a flag in both of its headers says so
// (APPNOTE.TXT, sections 4.3.7, 4.3.9 and 4.3.12).
class ForwardZip {
 public:
  explicit ForwardZip(OutputFile& file) : file_(file) {}

  // libzip writes the fixed part of a header in one call.
  absl::Status append(absl::Span<const uint8_t> bytes) {
    if (file_.size() != next_header_) return file_.append(bytes);
    std::string header(bytes.begin(), bytes.end());
    if (starts_with(header, "PK\3\4") && header.size() >= kLocalHeaderBytes) {
      header[6] |= kHasDescriptor;
    } else if (starts_with(header, "PK\1\2") && header.size() >= kDirectoryHeaderBytes) {
      header[8] |= kHasDescriptor;
      next_header_ += kDirectoryHeaderBytes;
      for (const size_t length_at : {28U, 30U, 32U}) {
        next_header_ += wire::load<uint16_t>(&header[length_at]);
      }
    }
    return file_.append(bytes_of(header));
  }

  // Takes a piece of the local header that libzip has gone back to fill in.
  void add_to_final_header(absl::Span<const uint8_t> bytes) {
    final_header_.append(bytes.begin(), bytes.end());
  }

  // Appends the descriptor that says what the final header does, if there is one.
  absl::Status end_member() {
    const std::string header = std::exchange(final_header_, {});
    if (header.empty()) return absl::OkStatus();
    // The name is followed by the zip64 field: a tag, a length, the size and the stored size.
    const size_t field = kLocalHeaderBytes + wire::load<uint16_t>(&header[26]);
    if (header.size() < field + 20 || wire::load<uint16_t>(&header[field]) != 1) {
      return absl::InternalError("libzip wrote a header without 64-bit sizes");
    }
    TFCKPT_RETURN_IF_ERROR(
        file_.append(bytes_of("PK\7\10" + header.substr(14, 4) + header.substr(field + 12, 8) +
                              header.substr(field + 4, 8))));
    next_header_ = file_.size();
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kLocalHeaderBytes = 30;
  static constexpr size_t kDirectoryHeaderBytes = 46;
  static constexpr char kHasDescriptor = 8;

  OutputFile& file_;
  uint64_t next_header_ = 0;
  std::string final_header_;
};

// What libzip writes the archive to. It goes back to each member's header to fill in the sizes.
struct ZipOutput {
  static zip_int64_t callback(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    ZipOutput& output = *static_cast<ZipOutput*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_WRITE:
        return output.attempt([&] {
          return output.write({static_cast<uint8_t*>(data), size});
        })
                   ? static_cast<zip_int64_t>(size)
                   : -1;
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t to = zip_source_seek_compute_offset(output.position, output.file.size(),
                                                              data, size, &output.error);
        return to >= 0 && output.attempt([&] { return output.seek(static_cast<uint64_t>(to)); })
                   ? 0
                   : -1;
      }
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(output.position);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&output.error, data, size);
      default:  // There is nothing to read, and whoever owns the file commits or drops it.
        return 0;
    }
  }

  absl::Status write(absl::Span<const uint8_t> bytes) {
    const uint64_t offset = std::exchange(position, position + bytes.size());
    if (offset == file.size()) return forward ? forward->append(bytes) : file.append(bytes);
    if (!forward) return file.overwrite(offset, bytes);
    forward->add_to_final_header(bytes);
    return absl::OkStatus();
  }

  absl::Status seek(uint64_t to) {
    position = to;
    if (!forward || to != file.size()) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(forward->end_member());
    position = file.size();
    return absl::OkStatus();
  }

  // Runs work on libzip's behalf, and keeps the first error, which libzip could not carry.
  template <typename Work>
  bool attempt(const Work& work) {
    if (failure.ok()) failure = unless_out_of_memory(work);
    if (!failure.ok()) zip_error_set(&error, ZIP_ER_INTERNAL, 0);
    return failure.ok();
  }

  OutputFile& file;
  std::optional<ForwardZip> forward{};
  uint64_t position = 0;
  absl::Status failure{};
  zip_error_t error{};
};

// What libzip reads one member's content from.
struct ZipContent {
  static zip_int64_t callback(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    ZipContent& content = *static_cast<ZipContent*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_READ: {
        if (!content.output.attempt([&] { return content.refill(); })) return -1;
        const size_t count = content.piece.copy(static_cast<char*>(data), size, content.given);
        content.given += count;
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_CLOSE:
        content.next = nullptr;
        std::string().swap(content.piece);
        return 0;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&content.output.error, data, size);
      default:  // As it is told no size, libzip leaves room in the header for one of 64 bits.
        return 0;
    }
  }

  absl::Status refill() {
    if (given < piece.size()) return absl::OkStatus();
    if (!next) {
      TFCKPT_ASSIGN_OR_RETURN(next, member.open());
    }
    given = 0;
    return next(piece);
  }

  const NewZipMember& member;
  ZipOutput& output;
  NextPiece next{};
  std::string piece{};
  // How much of `piece` libzip has had.
  size_t given = 0;
};

bool add_zip_member(zip_t* archive, ZipContent& content, bool deflate) {
  constexpr zip_uint16_t kFirstOfJanuary1980 = 0x21;
  constexpr zip_uint32_t kRegularFileMode = 0100644U << 16;
  constexpr zip_uint32_t kDeflateLevel = 6;
  zip_source_t* const source = zip_source_function(archive, ZipContent::callback, &content);
  const zip_int64_t added =
      source ? zip_file_add(archive, content.member.name.c_str(), source, ZIP_FL_ENC_GUESS) : -1;
  if (added < 0) {
    zip_source_free(source);
    return false;
  }
  const auto index = static_cast<zip_uint64_t>(added);
  return zip_set_file_compression(archive, index, deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                  deflate ? kDeflateLevel : 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0) == 0 &&
         zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, kRegularFileMode) == 0;
}

}  // namespace

std::string why_not_zip_name(const std::string& name) {
  const auto has = [&](auto is_wanted) { return std::any_of(name.begin(), name.end(), is_wanted); };
  if (!is_utf8(name)) return "its name is not UTF-8";
  if (name.find('\0') != std::string::npos) return "NumPy would cut its name at the NUL";
  if (name.size() > UINT16_MAX) return "its name is too long for a zip archive";
  // libzip does not mark such a name as UTF-8, so others would read it in another encoding.
  if (has([](uint8_t c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; }) &&
      has([](uint8_t c) { return c >= 0x80; })) {
    return "its name has both control characters and characters outside ASCII";
  }
  return "";
}

absl::Status write_zip(const std::vector<NewZipMember>& members, bool deflate, OutputFile& out) {
  // libzip writes no file for an archive without members, which is an end record of zeros.
  if (members.empty()) return out.append(bytes_of("PK\5\6" + std::string(18, '\0')));

  ZipOutput output{out};
  if (!out.can_overwrite()) output.forward.emplace(out);
  std::vector<ZipContent> contents;
  contents.reserve(members.size());
  zip_source_t* const source = zip_source_function_create(ZipOutput::callback, &output, nullptr);
  zip_t* const archive = zip_open_from_source(source, ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) {
    zip_source_free(source);
    return absl::ResourceExhaustedError("out of memory");
  }
  bool added = true;
  for (const NewZipMember& member : members) {
    contents.push_back({member, output});
    added = added && add_zip_member(archive, contents.back(), deflate);
  }
  if (!added || zip_close(archive) != 0) {
    output.failure.Update(
        absl::InternalError(cat("cannot write a zip archive: ", zip_strerror(archive))));
    zip_discard(archive);
  }
  return output.failure;
}

}  // namespace tfckpt::internal
