#include "cli/files/safetensors.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/figures.h"
#include "cli/files/bytes.h"
#include "cli/files/safetensors_header.h"
#include "cli/files/streams.h"
#include "cli/json.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// The reference implementation's.
constexpr uint64_t kMostSafetensorsHeaderBytes = 100'000'000;

constexpr std::array<std::pair<DType, const char*>, 19> kSafetensorsDTypes = {{
    {DType::kBool, "BOOL"},
    {DType::kInt8, "I8"},
    {DType::kInt16, "I16"},
    {DType::kInt32, "I32"},
    {DType::kInt64, "I64"},
    {DType::kUInt8, "U8"},
    {DType::kUInt16, "U16"},
    {DType::kUInt32, "U32"},
    {DType::kUInt64, "U64"},
    {DType::kFloat16, "F16"},
    {DType::kBFloat16, "BF16"},
    {DType::kFloat32, "F32"},
    {DType::kFloat64, "F64"},
    {DType::kComplex64, "C64"},
    {DType::kFloat8E5M2, "F8_E5M2"},
    {DType::kFloat8E4M3FN, "F8_E4M3"},
    {DType::kFloat8E5M2FNUZ, "F8_E5M2FNUZ"},
    {DType::kFloat8E4M3FNUZ, "F8_E4M3FNUZ"},
    {DType::kFloat8E8M0FNU, "F8_E8M0"},
}};

const char* safetensors_name_of(DType dtype) {
  for (const auto& [known, name] : kSafetensorsDTypes) {
    if (known == dtype) return name;
  }
  return nullptr;
}

absl::StatusOr<LazyTensor> tensor_of_entry(const InputFile& file, const SafetensorsEntry& entry,
                                           uint64_t data_start) {
  LazyTensor tensor;
  tensor.name = entry.name;
  tensor.shape = entry.shape;
  tensor.bytes = entry.end - entry.begin;
  for (const auto& [dtype, name] : kSafetensorsDTypes) {
    if (entry.dtype == name) tensor.dtype = dtype;
  }
  if (tensor.dtype == DType::kInvalid) {
    tensor.readable =
        absl::UnimplementedError("its dtype " + quote(entry.dtype) + " has no counterpart here");
  } else if (byte_size(dtype_size(tensor.dtype), tensor.shape) != tensor.bytes) {
    return file.damaged(absl::StrCat("tensor ", quote(entry.name), " has ", tensor.bytes,
                                     " bytes, which is not the size of ", tensor.type()));
  }
  tensor.open = [file, start = data_start + entry.begin, size = tensor.bytes] {
    return make_stream(size, [file, offset = start](MutableBytes out) mutable {
      return file.read(std::exchange(offset, offset + out.size()), out);
    });
  };
  return tensor;
}

absl::StatusOr<std::string> read_safetensors_json(const InputFile& file) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string start,
                          file.read(0, std::min<uint64_t>(file.size(), 9)));
  const uint64_t size = little_endian_at(start, 0, 8);
  if (start.size() < 9 || (!file.holds(8, size) && start[8] != '{')) {
    return file.is_not("a safetensors file",
                       absl::StartsWith(start, "PK")
                           ? "it is a zip archive, such as an .npz or a PyTorch file"
                           : "it does not start with a header");
  }
  if (file.holds(8, size) && size > kMostSafetensorsHeaderBytes) {
    return file.over_limit("the header", size, kMostSafetensorsHeaderBytes);
  }
  return file.read(8, size);
}

}  // namespace

absl::StatusOr<TensorFile> read_safetensors(const InputFile& file) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string json, read_safetensors_json(file));
  absl::StatusOr<SafetensorsHeader> header = parse_safetensors_header(json);
  if (!header.ok()) return file.damaged(absl::StrCat("in its header, ", header.status().message()));
  std::sort(header->entries.begin(), header->entries.end(), [](const auto& a, const auto& b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });

  TensorFile result;
  result.format = "safetensors";
  result.metadata = std::move(header->metadata);
  const uint64_t data_start = 8 + json.size();
  uint64_t end = 0;
  for (const SafetensorsEntry& entry : header->entries) {
    if (entry.begin != end) {
      return file.damaged(absl::StrCat("tensor ", quote(entry.name), " starts at offset ",
                                       entry.begin, ", but those before it end at ", end));
    }
    end = entry.end;
    TFCKPT_ASSIGN_OR_RETURN(result.tensors.emplace_back(),
                            tensor_of_entry(file, entry, data_start));
  }
  if (end != file.size() - data_start) {
    return file.damaged(absl::StrCat("it has ", file.size(), " bytes, but its header describes ",
                                     saturating_add(data_start, end)));
  }
  return result;
}

std::string safetensors_objection(const LazyTensor& tensor) {
  if (safetensors_name_of(tensor.dtype) == nullptr) {
    return "safetensors has no " + dtype_name(tensor.dtype);
  }
  if (tensor.name == kSafetensorsMetadataKey) return "safetensors reserves this name";
  return internal::is_utf8(tensor.name) ? "" : "its name is not UTF-8";
}

absl::Status write_safetensors(std::vector<LazyTensor> tensors,
                               const std::map<std::string, std::string>& metadata,
                               OutputFile& out) {
  // The widest elements go first, after a padded header, so that every tensor is aligned.
  std::stable_sort(tensors.begin(), tensors.end(), [](const LazyTensor& a, const LazyTensor& b) {
    return dtype_size(a.dtype) > dtype_size(b.dtype);
  });
  Json header = Json::object();
  if (!metadata.empty()) {
    Json strings = Json::object();
    for (const auto& [key, value] : metadata) strings.set(key, value);
    header.set(kSafetensorsMetadataKey, std::move(strings));
  }
  uint64_t begin = 0;
  for (const LazyTensor& tensor : tensors) {
    const uint64_t end = begin + tensor.count() * dtype_size(tensor.dtype);
    header.set(tensor.name, Json::object()
                                .set("dtype", safetensors_name_of(tensor.dtype))
                                .set("shape", Json::array_of(tensor.shape))
                                .set("data_offsets", Json::array().push(begin).push(end)));
    begin = end;
  }
  std::string json = header.compact();
  json.resize((json.size() + 7) / 8 * 8, ' ');
  if (json.size() > kMostSafetensorsHeaderBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the header would take ", format_count(json.size()),
                     " bytes; safetensors allows ", format_count(kMostSafetensorsHeaderBytes)));
  }

  TFCKPT_RETURN_IF_ERROR(out.append(bytes_of(little_endian(json.size(), 8) + json)));
  for (const LazyTensor& tensor : tensors) {
    TFCKPT_RETURN_IF_ERROR(drain(tensor, [&out](Bytes chunk) { return out.append(chunk); }));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
