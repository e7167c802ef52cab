#include "publish/npz_writer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/text.h"
#include "format/npz/npy_header.h"
#include "io/chunks.h"
#include "publish/zip_writer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kMaxNumpyAxes = 64;

// NumPy pads every string with zeros to the length of the longest.
absl::StatusOr<NextPiece> npy_of_strings(const LazyTensor& lazy) {
  TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, lazy.load());
  TFCKPT_ASSIGN_OR_RETURN(auto left, tensor.values<std::string>());
  size_t width = 1;
  for (const std::string& element : left) width = std::max(width, element.size());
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
  return "";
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
