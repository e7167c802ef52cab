#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cli/files/bytes.h"
#include "cli/files/fortran_order.h"
#include "cli/files/npy_header.h"
#include "cli/files/npz.h"
#include "cli/files/streams.h"
#include "cli/files/zip_reader.h"
#include "cli/text.h"
#include "cli/values/numbers.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// Strings are read whole, and a few deflated bytes can stand for a great many.
constexpr uint64_t kMostNpzStringBytes = 256 << 20;

absl::Status ignore_bytes(Bytes /*bytes*/) { return absl::OkStatus(); }

// Copies a stream to a temporary file that has no name, and so goes when it is closed.
absl::StatusOr<InputFile> spill(TensorStream& stream, uint64_t size) {
  const char* directory = std::getenv("TMPDIR");
  const std::string path = temporary_name(directory != nullptr && *directory ? directory : "/tmp");
  const std::shared_ptr<FileSystem> file_system = posix_file_system();
  TFCKPT_ASSIGN_OR_RETURN(const auto writable, file_system->create(path));
  auto readable = file_system->open(path);
  TFCKPT_RETURN_IF_ERROR(file_system->remove(path));
  TFCKPT_RETURN_IF_ERROR(readable.status());
  uint64_t offset = 0;
  TFCKPT_RETURN_IF_ERROR(drain(stream, size, [&](Bytes chunk) {
    return write_fully(*writable, std::exchange(offset, offset + chunk.size()), chunk);
  }));
  TFCKPT_RETURN_IF_ERROR(writable->close());
  return InputFile(*std::move(readable), path);
}

class NpyArray {
 public:
  NpyArray(InputFile file, zip::Member member, NpyHeader header)
      : file_(std::move(file)), member_(std::move(member)), header_(std::move(header)) {}

  absl::StatusOr<Stream> open() const {
    TFCKPT_ASSIGN_OR_RETURN(Stream stream, zip::open_member(file_, member_));
    TFCKPT_RETURN_IF_ERROR(drain(*stream, header_.size, ignore_bytes));
    if (header_.fortran_order && header_.shape.rank() > 1 && data_size() > 0) {
      TFCKPT_ASSIGN_OR_RETURN(ReadAt read_at, random_access(std::move(stream)));
      stream = row_major_stream(std::move(read_at), header_.shape, header_.element_size);
    }
    const size_t word = word_size();
    if (!header_.big_endian || word < 2) return stream;
    return make_stream(data_size(), [word, source = std::move(stream)](MutableBytes out) {
      absl::Status status = source->read(out);
      for (uint8_t* at = out.begin(); at != out.end(); at += word) std::reverse(at, at + word);
      return status;
    });
  }

  absl::StatusOr<Tensor> load_strings() const {
    const auto count = static_cast<uint64_t>(header_.shape.num_elements());
    const uint64_t memory =
        byte_size(header_.element_size + sizeof(std::string), header_.shape).value_or(UINT64_MAX);
    if (memory > kMostNpzStringBytes) {
      return file_.over_limit("the string array " + quote(member_.name), memory,
                              kMostNpzStringBytes);
    }
    TFCKPT_ASSIGN_OR_RETURN(const Stream stream, open());
    return Tensor::create(DType::kString, header_.shape, [&](void* elements) -> absl::Status {
      for (std::string& element : absl::MakeSpan(static_cast<std::string*>(elements), count)) {
        element.resize(header_.element_size);
        TFCKPT_RETURN_IF_ERROR(stream->read(mutable_bytes_of(element)));
        if (header_.unicode) {
          TFCKPT_ASSIGN_OR_RETURN(element, from_utf32(element));
        }
        element.resize(element.find_last_not_of('\0') + 1);
      }
      return absl::OkStatus();
    });
  }

 private:
  uint64_t data_size() const { return member_.size - header_.size; }

  // The unit whose bytes the other byte order reverses.
  size_t word_size() const {
    if (header_.unicode) return 4;
    return dtype_size(part_of(header_.dtype));
  }

  // Takes the stream of the elements, and has its CRC checked before any is trusted.
  absl::StatusOr<ReadAt> random_access(Stream stream) const {
    if (data_size() <= kTransposeWindowBytes) {
      return ReadAt([source = std::shared_ptr<TensorStream>(std::move(stream))](
                        uint64_t /*offset*/, MutableBytes out) { return source->read(out); });
    }
    InputFile file = file_;
    uint64_t start = member_.data_offset + header_.size;
    if (member_.method == zip::kStored) {
      TFCKPT_RETURN_IF_ERROR(drain(*stream, data_size(), ignore_bytes));
    } else {
      TFCKPT_ASSIGN_OR_RETURN(file, spill(*stream, data_size()));
      start = 0;
    }
    return ReadAt([file, start](uint64_t offset, MutableBytes out) {
      return file.read(start + offset, out);
    });
  }

  absl::StatusOr<std::string> from_utf32(const std::string& units) const {
    std::string text;
    for (size_t at = 0; at < units.size(); at += 4) {
      if (!internal::append_utf8(static_cast<uint32_t>(little_endian_at(units, at, 4)), text)) {
        return file_.damaged(quote(member_.name) + " holds text that is not Unicode");
      }
    }
    return text;
  }

  InputFile file_;
  zip::Member member_;
  NpyHeader header_;
};

absl::Status describe_array(const InputFile& file, const zip::Member& member, LazyTensor& tensor) {
  if (!absl::EndsWith(member.name, kNpyExtension)) {
    return absl::UnimplementedError("it is not an .npy array");
  }
  TFCKPT_ASSIGN_OR_RETURN(const Stream stream, zip::open_member(file, member));
  const absl::StatusOr<NpyHeader> header = read_npy_header(*stream, member.size);
  if (absl::IsInvalidArgument(header.status())) {
    return file.damaged(absl::StrCat(quote(member.name), ": ", header.status().message()));
  }
  TFCKPT_RETURN_IF_ERROR(header.status());
  tensor.dtype = header->dtype;
  tensor.shape = header->shape;
  tensor.bytes = member.size - header->size;
  const auto array = std::make_shared<const NpyArray>(file, member, *header);
  tensor.open = [array] { return array->open(); };
  tensor.load = [array] { return array->load_strings(); };
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TensorFile> read_npz(const InputFile& file) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<zip::Member> members, zip::read_directory(file));
  TensorFile result;
  result.format = "npz";
  for (const zip::Member& member : members) {
    const bool is_directory = absl::EndsWith(member.name, "/") && member.size == 0;
    if (is_directory) continue;
    LazyTensor& tensor = result.tensors.emplace_back();
    tensor.name = std::string(absl::StripSuffix(member.name, kNpyExtension));
    tensor.shape = {0};
    tensor.bytes = member.stored_size;
    tensor.readable = describe_array(file, member, tensor);
  }
  return result;
}

}  // namespace tfckpt::cli
