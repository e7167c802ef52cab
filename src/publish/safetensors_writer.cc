#include "publish/safetensors_writer.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/v2/copier_bytes.h"
#include "format/safetensors/header.h"
#include "io/chunked_writer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status write_variables(const std::string& start, const std::vector<LazyTensor>& tensors,
                             ChunkedWriter writer, Progress& progress) {
  const TransferOptions unreported;
  Progress of_header(unreported, start.size());
  TFCKPT_RETURN_IF_ERROR(writer.append(bytes_of(start), of_header).status());
  std::vector<WriteRange> ranges;
  ranges.reserve(tensors.size());
  uint64_t end = start.size();
  for (const LazyTensor& tensor : tensors) {
    const TensorView& view = *tensor.view;
    const auto* const source = view.copier ? nullptr : static_cast<const uint8_t*>(view.data);
    ranges.push_back({end, tensor.bytes, source, preferred_call_bytes(view)});
    end += tensor.bytes;
  }
  CopierBytes copiers;
  const auto fill = [&](size_t range, uint64_t offset, MutableBytes out) {
    return copiers.read(*tensors[range].view, offset, out);
  };
  TFCKPT_RETURN_IF_ERROR(writer.append(absl::MakeSpan(ranges), end, fill, progress));
  return writer.finish();
}

}  // namespace

std::string why_not_in_safetensors(const LazyTensor& tensor) {
  if (!safetensors_dtype_name(tensor.dtype))
    return "safetensors has no " + dtype_name(tensor.dtype);
  if (tensor.name == kSafetensorsMetadataKey) return "safetensors reserves this name";
  return is_utf8(tensor.name) ? "" : "its name is not UTF-8";
}

absl::Status write_safetensors(std::vector<LazyTensor> tensors,
                               const std::map<std::string, std::string>& metadata,
                               const TransferOptions& transfer, Progress& progress,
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
  TFCKPT_RETURN_IF_ERROR(out.expect(start.size() + begin));
  const auto is_variable = [](const LazyTensor& tensor) { return tensor.view != nullptr; };
  if (std::all_of(tensors.begin(), tensors.end(), is_variable)) {
    return write_variables(start, tensors, ChunkedWriter(out.release(), transfer), progress);
  }
  TFCKPT_RETURN_IF_ERROR(out.append(bytes_of(start)));
  for (const LazyTensor& tensor : tensors) {
    TFCKPT_RETURN_IF_ERROR(drain(tensor, [&out](Bytes chunk) { return out.append(chunk); }));
  }
  return out.close();
}

}  // namespace tfckpt::internal
