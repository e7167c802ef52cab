#include "publish/safetensors_writer.h"

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "base/utf8.h"
#include "format/safetensors/header.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

std::string why_not_in_safetensors(const LazyTensor& tensor) {
  if (!safetensors_dtype_name(tensor.dtype))
    return "safetensors has no " + dtype_name(tensor.dtype);
  if (tensor.name == kSafetensorsMetadataKey) return "safetensors reserves this name";
  return is_utf8(tensor.name) ? "" : "its name is not UTF-8";
}

absl::Status write_safetensors(std::vector<LazyTensor> tensors,
                               const std::map<std::string, std::string>& metadata,
                               OutputFile& out) {
  // The widest elements go first, after a padded header, so that every tensor is aligned.
  std::stable_sort(tensors.begin(), tensors.end(), [](const LazyTensor& a, const LazyTensor& b) {
    return dtype_size(a.dtype) > dtype_size(b.dtype);
  });
  SafetensorsHeader header{{}, metadata};
  uint64_t begin = 0;
  for (const LazyTensor& tensor : tensors) {
    const uint64_t end = begin + tensor.count() * dtype_size(tensor.dtype);
    header.entries.push_back(
        {tensor.name, safetensors_dtype_name(tensor.dtype).value_or(""), tensor.shape, begin, end});
    begin = end;
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string start, encode_safetensors_header(header));
  TFCKPT_RETURN_IF_ERROR(out.append(bytes_of(start)));
  for (const LazyTensor& tensor : tensors) {
    TFCKPT_RETURN_IF_ERROR(drain(tensor, [&out](Bytes chunk) { return out.append(chunk); }));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
