#include "cli/files/tensor_file.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "checkpoint/open.h"
#include "cli/files/npz.h"
#include "cli/files/safetensors.h"
#include "cli/text.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

absl::StatusOr<TensorFile> open_checkpoint(const std::string& path,
                                           const std::shared_ptr<FileSystem>& file_system) {
  ReaderOptions options;
  options.file_system = file_system;
  TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::open(path, options));
  TensorFile file;
  file.path = reader.prefix();
  file.format = absl::StrCat("v", reader.format_version());
  file.checkpoint = reader;
  for (const StoredTensor& stored : reader.tensors()) {
    LazyTensor& tensor = file.tensors.emplace_back();
    tensor.name = stored.name;
    tensor.dtype = stored.dtype;
    tensor.shape = stored.shape;
    tensor.bytes = stored.bytes;
    tensor.slices = stored.slices.size();
    tensor.open = [reader, name = stored.name] { return reader.open_stream(name); };
    tensor.load = [reader, name = stored.name] { return reader.get_tensor(name); };
    if (dtype_size(stored.dtype) == 0 && !holds_strings(stored.dtype)) {
      tensor.readable = absl::UnimplementedError(
          absl::StrCat("its dtype, ", static_cast<int>(stored.dtype), ", is unknown"));
    }
  }
  return file;
}

bool name_is_before(const LazyTensor& tensor, const std::string& name) {
  return tensor.name < name;
}

}  // namespace

Format format_of(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".safetensors")) return Format::kSafetensors;
  return absl::EndsWithIgnoreCase(path, ".npz") ? Format::kNpz : Format::kCheckpoint;
}

std::string LazyTensor::type() const {
  return dtype == DType::kInvalid ? "unreadable" : dtype_name(dtype) + " " + shape.to_string();
}

bool TensorFile::has_match(const std::string& pattern) const {
  return std::any_of(tensors.begin(), tensors.end(),
                     [&](const LazyTensor& tensor) { return name_matches(pattern, tensor.name); });
}

absl::Status TensorFile::check_readable(const LazyTensor& tensor) const {
  if (!absl::IsUnimplemented(tensor.readable)) return tensor.readable;
  return annotate(tensor.readable, absl::StrCat("cannot read ", quote(tensor.name), " in ", path));
}

const LazyTensor* TensorFile::find_exact(const std::string& name) const {
  const auto found = std::lower_bound(tensors.begin(), tensors.end(), name, name_is_before);
  return found != tensors.end() && found->name == name ? &*found : nullptr;
}

absl::StatusOr<LazyTensor> TensorFile::find(const std::string& name) const {
  std::string key = name;
  if (checkpoint) {
    TFCKPT_ASSIGN_OR_RETURN(const StoredTensor stored, checkpoint->describe(name));
    key = stored.name;
  } else if (find_exact(name) == nullptr && absl::EndsWith(name, ":0")) {
    key.resize(key.size() - 2);
  }
  if (const LazyTensor* tensor = find_exact(key)) return *tensor;

  std::vector<std::string> similar;
  const std::string wanted = absl::AsciiStrToLower(key);
  for (const LazyTensor& tensor : tensors) {
    if (absl::StrContains(absl::AsciiStrToLower(tensor.name), wanted)) {
      similar.push_back(tensor.name);
    }
  }
  return absl::NotFoundError(absl::StrCat(
      path, " has no tensor ", quote(name), "; ",
      similar.empty() ? "`tfckpt ls` lists its names" : "it has " + quote_list(similar)));
}

absl::StatusOr<TensorFile> open_tensor_file(const std::string& path,
                                            const std::shared_ptr<FileSystem>& file_system) {
  const Format format = format_of(path);
  if (format == Format::kCheckpoint) return open_checkpoint(path, file_system);

  TFCKPT_ASSIGN_OR_RETURN(auto readable, file_system->open(path));
  const InputFile input(std::move(readable), path);
  TFCKPT_ASSIGN_OR_RETURN(TensorFile file,
                          format == Format::kNpz ? read_npz(input) : read_safetensors(input));
  file.path = path;
  std::sort(file.tensors.begin(), file.tensors.end(),
            [](const LazyTensor& a, const LazyTensor& b) { return a.name < b.name; });
  for (size_t i = 1; i < file.tensors.size(); ++i) {
    if (file.tensors[i].name == file.tensors[i - 1].name) {
      return input.damaged("it has two tensors called " + quote(file.tensors[i].name));
    }
  }
  return file;
}

std::optional<uint64_t> byte_size(uint64_t element_size, const Shape& shape) {
  constexpr uint64_t kMostBytes = std::numeric_limits<int64_t>::max();
  if (!shape.valid()) return std::nullopt;
  const auto count = static_cast<uint64_t>(shape.num_elements());
  if (element_size > 0 && count > kMostBytes / element_size) return std::nullopt;
  return count * element_size;
}

uint64_t saturating_add(uint64_t a, uint64_t b) { return a + std::min(b, ~a); }

uint64_t total_bytes(const std::vector<LazyTensor>& tensors) {
  uint64_t total = 0;
  for (const LazyTensor& tensor : tensors) total = saturating_add(total, tensor.bytes);
  return total;
}

}  // namespace tfckpt::cli
