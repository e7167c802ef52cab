#include "checkpoint/npz/zip_reader.h"

#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/format_count.h"
#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/single_file.h"
#include "format/npz/npy_header.h"
#include "format/wire.h"
#include "io/chunks.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr uint64_t kBestDeflateRatio = 1032;

// libzip sees nothing of the disk's errors, so its own are about the content or about memory.
absl::Status zip_failure(std::string_view path, std::string_view what, zip_error_t* error) {
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY ||
      (code == ZIP_ER_ZLIB && zip_error_code_system(error) == Z_MEM_ERROR)) {
    return absl::ResourceExhaustedError(cat("out of memory while reading ", path));
  }
  return file_is_damaged(path, cat(what, ": ", zip_error_strerror(error)));
}

// Release 0.1 flagged every name as UTF-8, and libzip refuses an archive in which such a name has a
// control character. Names are taken as bytes here, so the flag can go.
void clear_utf8_flags(MutableBytes directory) {
  constexpr uint8_t kEntryStart[] = {'P', 'K', 1, 2, 45, 3, 45, 0, 0, /*the flag*/ 8};
  for (uint8_t* at = directory.begin();; at += sizeof(kEntryStart)) {
    at = std::search(at, directory.end(), std::begin(kEntryStart), std::end(kEntryStart));
    if (at == directory.end()) return;
    at[sizeof(kEntryStart) - 1] = 0;
  }
}

}  // namespace

// The file as a source for libzip.
class ZipReader::Input {
 public:
  Input(const ReadableFile& file, const std::string& path) : file_(file), path_(path) {}

  static zip_int64_t callback(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    return static_cast<Input*>(self)->answer(data, size, command);
  }

  // The first error since the last call. libzip is given zeros in place of what could not be
  // read, because it would take an error for the end of the whole archive.
  absl::Status take_failure() { return std::exchange(failure_, absl::OkStatus()); }

  // Where libzip last asked to be, counting from the start of the file.
  uint64_t last_seek() const { return last_seek_; }

  void end_directory() { directory_bytes_.reset(); }

 private:
  zip_int64_t answer(void* data, zip_uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE |
               ZIP_SOURCE_MAKE_COMMAND_BITMASK(ZIP_SOURCE_ACCEPT_EMPTY);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ: {
        const MutableBytes out(static_cast<uint8_t*>(data), std::min(size, size_ - position_));
        if (failure_.ok()) failure_ = unless_out_of_memory([&] { return read(out); });
        if (!failure_.ok()) std::fill(out.begin(), out.end(), 0);
        position_ += out.size();
        return static_cast<zip_int64_t>(out.size());
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(position_, size_, data, size, &error_);
        if (to < 0) return -1;
        position_ = static_cast<uint64_t>(to);
        if (static_cast<zip_source_args_seek_t*>(data)->whence == SEEK_SET) last_seek_ = position_;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, size);
      default:  // Opening and closing need no work, and an empty file is not accepted.
        return 0;
    }
  }

  // libzip asks for a few bytes at a time, so this reads ahead.
  absl::Status read(MutableBytes out) {
    constexpr uint64_t kReadAheadBytes = 32 << 10;
    if (directory_bytes_ && (*directory_bytes_ += out.size()) > kMaxZipDirectoryBytes) {
      return absl::ResourceExhaustedError(cat(path_,
                                              ": the zip directory is too large; the limit is ",
                                              format_count(kMaxZipDirectoryBytes), " bytes"));
    }
    if (position_ < buffer_start_ || position_ + out.size() > buffer_start_ + buffer_.size()) {
      buffer_start_ = position_;
      buffer_.resize(std::clamp<uint64_t>(kReadAheadBytes, out.size(), size_ - position_));
      absl::Status status = read_exactly(file_, path_, position_, absl::MakeSpan(buffer_));
      if (!status.ok()) {
        buffer_.clear();
        return status;
      }
    }
    std::copy_n(buffer_.data() + (position_ - buffer_start_), out.size(), out.data());
    if (directory_bytes_) clear_utf8_flags(out);
    return absl::OkStatus();
  }

  const ReadableFile& file_;
  const std::string& path_;
  const uint64_t size_ = file_.info().size;
  uint64_t position_ = 0;
  uint64_t last_seek_ = 0;
  // How much libzip has read in search of the directory; none once it has that.
  std::optional<uint64_t> directory_bytes_ = 0;
  std::vector<uint8_t> buffer_;
  uint64_t buffer_start_ = 0;
  absl::Status failure_;
  zip_error_t error_{};
};

// Gives the content of a deflated member.
class ZipReader::Inflater {
 public:
  Inflater(const ZipReader& reader, size_t number) : reader_(reader), number_(number) {}
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  ~Inflater() {
    const os::MutexLock lock(reader_.mutex_);
    if (member_ != nullptr) zip_fclose(member_);
  }

  absl::Status read(MutableBytes out) {
    const os::MutexLock lock(reader_.mutex_);
    if (member_ == nullptr) member_ = zip_fopen_index(reader_.archive_, number_, 0);
    const zip_int64_t count = member_ ? zip_fread(member_, out.data(), out.size()) : -1;
    TFCKPT_RETURN_IF_ERROR(reader_.input_->take_failure());
    if (count == static_cast<zip_int64_t>(out.size())) return absl::OkStatus();

    const std::string what = quote(reader_.members_[number_].name) + " does not inflate";
    if (member_ == nullptr)
      return zip_failure(reader_.path_, what, zip_get_error(reader_.archive_));
    // After a short read, the next one tells why.
    if (zip_fread(member_, out.data(), 1) < 0) {
      return zip_failure(reader_.path_, what, zip_file_get_error(member_));
    }
    return file_is_damaged(reader_.path_, what + ": it ends too soon");
  }

 private:
  const ZipReader& reader_;
  const size_t number_;
  zip_file_t* member_ = nullptr;
};

ZipReader::ZipReader(const ReadableFile& file, std::string path)
    : file_(file), path_(std::move(path)), input_(std::make_unique<Input>(file_, path_)) {}

ZipReader::~ZipReader() { zip_discard(archive_); }

absl::Status ZipReader::open() {
  const os::MutexLock lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(open_directory());
  input_->end_directory();
  const auto count = static_cast<uint64_t>(zip_get_num_entries(archive_, 0));
  for (uint64_t number = 0; number < count; ++number) TFCKPT_RETURN_IF_ERROR(add_member(number));
  return check_overlaps();
}

absl::Status ZipReader::open_directory() {
  zip_error_t error{};
  const absl::Cleanup free_error = [&error] { zip_error_fini(&error); };
  zip_source_t* const source = zip_source_function_create(Input::callback, input_.get(), &error);
  if (source != nullptr) archive_ = zip_open_from_source(source, ZIP_RDONLY, &error);
  if (archive_ == nullptr) zip_source_free(source);
  TFCKPT_RETURN_IF_ERROR(input_->take_failure());
  if (archive_ != nullptr) return absl::OkStatus();
  if (zip_error_code_zip(&error) != ZIP_ER_NOZIP) {
    return zip_failure(path_, "its zip directory is garbled", &error);
  }

  const uint64_t size = file_.info().size;
  std::string start(std::min<uint64_t>(size, 2), '\0');
  TFCKPT_RETURN_IF_ERROR(read_exactly(file_, path_, 0, mutable_bytes_of(start)));
  if (start != "PK") return file_is_not(file_, path_, "an .npz archive", "it is no zip file");
  return file_is_damaged(
      path_, cat("it is cut short or garbled: its ", size, " bytes end with no zip directory"));
}

absl::Status ZipReader::add_member(uint64_t number) {
  zip_stat_t listed;
  if (zip_stat_index(archive_, number, ZIP_FL_ENC_RAW, &listed) != 0) {
    return zip_failure(path_, "its zip directory is garbled", zip_get_error(archive_));
  }
  ZipMember& member = members_.emplace_back();
  member.name = listed.name;
  member.deflated = listed.comp_method == ZIP_CM_DEFLATE;
  member.size = listed.size;
  member.crc = listed.crc;
  member.stored_size = listed.comp_size;
  if (listed.encryption_method != ZIP_EM_NONE) {
    member.supported = absl::UnimplementedError("it is encrypted");
  } else if (!member.deflated && listed.comp_method != ZIP_CM_STORE) {
    member.supported = absl::UnimplementedError(
        cat("it is compressed by zip method ", listed.comp_method, ", not by deflate"));
  } else if (member.deflated ? member.size / kBestDeflateRatio > member.stored_size
                             : member.size != member.stored_size) {
    return file_is_damaged(path_, cat(quote(member.name), " claims ", member.size,
                                      " bytes but is stored in ", member.stored_size));
  }
  if (member.stored_size == 0) return absl::OkStatus();

  // libzip has no call that tells where a member is, but it seeks there to open it.
  zip_file_t* const opened =
      zip_fopen_index(archive_, number, ZIP_FL_COMPRESSED | ZIP_FL_ENCRYPTED);
  if (opened != nullptr) zip_fclose(opened);
  TFCKPT_RETURN_IF_ERROR(input_->take_failure());
  if (opened == nullptr) {
    return zip_failure(path_, quote(member.name) + " is not where its zip directory says",
                       zip_get_error(archive_));
  }
  member.header_offset = input_->last_seek();
  TFCKPT_ASSIGN_OR_RETURN(member.data_offset, find_data(member));
  return absl::OkStatus();
}

// The local header repeats the name, which no CRC covers. It has 30 bytes, ending with the sizes
// of the name and of the extra fields that follow it.
absl::StatusOr<uint64_t> ZipReader::find_data(const ZipMember& member) const {
  std::string header(30 + member.name.size(), '\0');
  TFCKPT_RETURN_IF_ERROR(
      read_exactly(file_, path_, member.header_offset, mutable_bytes_of(header)));
  if (!starts_with(header, "PK\3\4") || wire::load<uint16_t>(&header[26]) != member.name.size() ||
      !ends_with(header, member.name)) {
    return file_is_damaged(path_, quote(member.name) + " is not where its zip directory says");
  }
  return member.header_offset + header.size() + wire::load<uint16_t>(&header[28]);
}

absl::Status ZipReader::check_overlaps() const {
  std::vector<const ZipMember*> order;
  for (const ZipMember& member : members_) {
    if (member.stored_size != 0) order.push_back(&member);
  }
  std::sort(order.begin(), order.end(),
            [](const auto* a, const auto* b) { return a->header_offset < b->header_offset; });
  for (size_t i = 0; i < order.size(); ++i) {
    const ZipMember& member = *order[i];
    const uint64_t limit = i + 1 < order.size() ? order[i + 1]->header_offset : file_.info().size;
    if (member.data_offset > limit || member.stored_size > limit - member.data_offset) {
      return file_is_damaged(path_, quote(member.name) + " overlaps what follows it");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Stream> ZipReader::stream(size_t number) const {
  const ZipMember& member = members_[number];
  TFCKPT_RETURN_IF_ERROR(member.supported);
  auto read_next = [this, &member, done = uint64_t{0}, crc = uLong{0},
                    inflater = member.deflated ? std::make_unique<Inflater>(*this, number)
                                               : nullptr](MutableBytes out) mutable {
    TFCKPT_RETURN_IF_ERROR(inflater ? inflater->read(out)
                                    : read_exactly(file_, path_, member.data_offset + done, out));
    crc = crc32_z(crc, out.data(), out.size());
    done += out.size();
    return done < member.size ? absl::OkStatus() : check_crc(member, crc);
  };
  return make_stream(member.size, std::move(read_next), kStepBytes);
}  // NOLINT(*NewDeleteLeaks): the analyzer misses that a lambda owns its captures.

absl::Status ZipReader::check_crc(const ZipMember& member, uint64_t crc) const {
  if (crc == member.crc) return absl::OkStatus();
  return file_is_damaged(path_, format_text("%s has CRC-32 %08x but the archive records %08x",
                                            quote(member.name), crc, member.crc));
}

}  // namespace tfckpt::internal
