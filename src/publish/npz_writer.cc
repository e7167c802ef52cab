#include "publish/npz_writer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/format_count.h"
#include "base/text.h"
#include "format/npz/npy_header.h"
#include "io/chunks.h"
#include "publish/zip_writer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kMaxNumpyAxes = 64;

// NumPy pads every string with zeros to the length of the longest.
size_t padded_width(absl::Span<const std::string> strings) {
  size_t width = 1;
  for (const std::string& element : strings) width = std::max(width, element.size());
  return width;
}

// Whether a program that unpacks archives could take a member out of its folder, on any system.
bool leaves_its_folder(const std::string& member) {
  const auto is_separator = [](char c) { return c == '/' || c == '\\'; };
  const bool has_drive = absl::ascii_isalpha(static_cast<unsigned char>(member[0])) &&
                         member[1] == ':' && is_separator(member[2]);
  bool leaves = has_drive || is_separator(member[0]);
  for (const absl::string_view part : absl::StrSplit(member, absl::ByAnyChar("/\\"))) {
    leaves = leaves || part == "..";
  }
  return leaves;
}

absl::StatusOr<NextPiece> npy_of_strings(const LazyTensor& lazy) {
  TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, lazy.load());
  TFCKPT_ASSIGN_OR_RETURN(auto left, tensor.values<std::string>());
  const size_t width = padded_width(left);
  return [header = npy_header_bytes(DType::kString, width, lazy.shape), owner = tensor, left,
          width](std::string& piece) mutable {
    piece = std::exchange(header, {});
    for (; !left.empty() && piece.size() < kStepBytes; left.remove_prefix(1)) {
      piece.append(left.front()).append(width - left.front().size(), '\0');
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<NextPiece> npy_of_numbers(const LazyTensor& tensor) {
  TFCKPT_ASSIGN_OR_RETURN(const std::shared_ptr<TensorStream> stream, tensor.open());
  const size_t width = dtype_size(tensor.dtype);
  return [header = npy_header_bytes(tensor.dtype, width, tensor.shape), stream,
          left = tensor.count() * width](std::string& piece) mutable {
    if (!header.empty()) {
      piece = std::exchange(header, {});
      return absl::OkStatus();
    }
    piece.resize(std::min<uint64_t>(left, kStepBytes));
    left -= piece.size();
    return piece.empty() ? absl::OkStatus() : stream->read(mutable_bytes_of(piece));
  };
}

}  // namespace

absl::StatusOr<std::string> why_not_in_npz(const LazyTensor& tensor) {
  if (!numpy_has(tensor.dtype)) return "NumPy has no " + dtype_name(tensor.dtype);
  if (tensor.shape.rank() > kMaxNumpyAxes) return cat("NumPy allows only ", kMaxNumpyAxes, " axes");
  std::string reason = why_not_zip_name(tensor.name + kNpyExtension);
  if (!reason.empty() || tensor.dtype != DType::kString) return reason;
  TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded, tensor.load());
  TFCKPT_ASSIGN_OR_RETURN(const auto strings, loaded.values<std::string>());
  for (const std::string& element : strings) {
    if (!element.empty() && element.back() == '\0') return "NumPy would drop a string's final NUL";
  }
  const size_t width = padded_width(strings);
  if (npy_strings_memory(width, tensor.shape) <= kMaxNpzStringBytes) return "";
  return cat("NumPy pads each of its ", format_count(strings.size()), " strings to ",
             format_count(width), " bytes, which passes the limit of ",
             format_count(kMaxNpzStringBytes), " for reading them back");
}

absl::Status check_npz_names(const std::vector<std::string_view>& names) {
  // An entry has 46 bytes, the name, and up to 28 for zip64. A reader also searches the last 64
  // KiB.
  uint64_t directory_bytes = 128 << 10;
  std::vector<std::string> leaving;
  for (const std::string_view name : names) {
    const std::string member = cat(name, kNpyExtension);
    directory_bytes += 46 + member.size() + 28;
    if (leaves_its_folder(member)) leaving.emplace_back(name);
    if (std::binary_search(names.begin(), names.end(), member)) {
      return absl::InvalidArgumentError(
          cat("NumPy would load ", quote(name), " for ", quote(member), "; rename one"));
    }
  }
  if (directory_bytes > kMaxZipDirectoryBytes) {
    return absl::ResourceExhaustedError(cat("the names would pass the limit of ",
                                            format_count(kMaxZipDirectoryBytes),
                                            " bytes for a zip directory"));
  }
  if (!leaving.empty()) {
    warn("a careless unzip would write ", quote_list(leaving),
         " outside its folder, though np.load is safe; rename such tensors before you share the "
         ".npz file");
  }
  return absl::OkStatus();
}

absl::Status write_npz(const std::vector<LazyTensor>& tensors, bool compress, OutputFile& out) {
  std::vector<NewZipMember> members;
  members.reserve(tensors.size());
  for (const LazyTensor& tensor : tensors) {
    const auto open = [&tensor] {
      return tensor.dtype == DType::kString ? npy_of_strings(tensor) : npy_of_numbers(tensor);
    };
    members.push_back({tensor.name + kNpyExtension, open});
  }
  return write_zip(members, compress, out);
}

}  // namespace tfckpt::internal
