#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/files/bytes.h"
#include "cli/files/npy_header.h"
#include "cli/files/npz.h"
#include "cli/files/streams.h"
#include "cli/files/zip_format.h"
#include "cli/files/zip_writer.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

constexpr size_t kMostNumpyAxes = 64;

absl::Status produce_npy_strings(const LazyTensor& lazy, const Consumer& consume) {
  TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, lazy.load());
  TFCKPT_ASSIGN_OR_RETURN(const auto strings, tensor.values<std::string>());
  size_t width = 1;
  for (const std::string& element : strings) width = std::max(width, element.size());
  std::string pending = npy_header_bytes(DType::kString, width, lazy.shape);
  for (const std::string& element : strings) {
    pending.append(element).append(width - element.size(), '\0');
    if (pending.size() < kChunkBytes) continue;
    TFCKPT_RETURN_IF_ERROR(consume(bytes_of(pending)));
    pending.clear();
  }
  return consume(bytes_of(pending));
}

absl::Status produce_npy(const LazyTensor& tensor, const Consumer& consume) {
  if (tensor.dtype == DType::kString) return produce_npy_strings(tensor, consume);
  TFCKPT_RETURN_IF_ERROR(
      consume(bytes_of(npy_header_bytes(tensor.dtype, dtype_size(tensor.dtype), tensor.shape))));
  return drain(tensor, consume);
}

}  // namespace

absl::StatusOr<std::string> npz_objection(const LazyTensor& tensor) {
  if (!numpy_has(tensor.dtype)) return "NumPy has no " + dtype_name(tensor.dtype);
  if (tensor.shape.rank() > kMostNumpyAxes) {
    return absl::StrCat("NumPy allows only ", kMostNumpyAxes, " axes");
  }
  if (!internal::is_utf8(tensor.name)) return "its name is not UTF-8";
  if (absl::StrContains(tensor.name, '\0')) return "NumPy would cut its name at the NUL";
  if ((tensor.name + kNpyExtension).size() > zip::kLongestField) {
    return "its name is too long for a zip archive";
  }
  if (tensor.dtype != DType::kString) return "";
  TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded, tensor.load());
  TFCKPT_ASSIGN_OR_RETURN(const auto strings, loaded.values<std::string>());
  for (const std::string& element : strings) {
    if (!element.empty() && element.back() == '\0') return "NumPy would drop a string's final NUL";
  }
  return "";
}

absl::Status write_npz(const std::vector<LazyTensor>& tensors, bool compress, OutputFile& out) {
  zip::Writer archive(out, compress);
  for (const LazyTensor& tensor : tensors) {
    TFCKPT_RETURN_IF_ERROR(archive.add(tensor.name + kNpyExtension, [&](const Consumer& consume) {
      return produce_npy(tensor, consume);
    }));
  }
  return archive.finish();
}

}  // namespace tfckpt::cli
