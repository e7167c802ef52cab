#include "checkpoint/safetensors/safetensors_checkpoint.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"
#include "checkpoint/file_mappings.h"
#include "checkpoint/lazy_tensor.h"
#include "checkpoint/single_file.h"
#include "format/safetensors/header.h"
#include "format/wire.h"
#include "io/files.h"
#include "io/read_ahead.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class SafetensorsCheckpoint final : public SingleFileCheckpoint {
 public:
  SafetensorsCheckpoint(std::string path, std::unique_ptr<ReadableFile> file)
      : SingleFileCheckpoint(std::move(path), std::move(file)) {}

  absl::Status read_header() {
    TFCKPT_ASSIGN_OR_RETURN(const std::string json, read_json());
    absl::StatusOr<SafetensorsHeader> header = parse_safetensors_json(json);
    if (!header.ok()) return damaged(cat("in its header, ", header.status().message()));
    metadata_ = std::move(header->metadata);
    std::sort(header->entries.begin(), header->entries.end(), [](const auto& a, const auto& b) {
      return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
    });

    const uint64_t data_start = kSafetensorsLengthBytes + json.size();
    std::vector<Entry> entries;
    uint64_t end = 0;
    for (const SafetensorsEntry& listed : header->entries) {
      if (listed.begin != end) {
        return damaged(cat("tensor ", quote(listed.name), " starts at offset ", listed.begin,
                           ", but those before it end at ", end));
      }
      end = listed.end;
      TFCKPT_ASSIGN_OR_RETURN(entries.emplace_back(), entry_of(listed, data_start));
    }
    if (data_start + end != file().info().size) {
      return damaged(cat("it has ", file().info().size, " bytes, but its header describes ",
                         data_start + end));
    }
    return set_entries(std::move(entries));
  }

  std::string format_name() const override { return "safetensors"; }
  std::map<std::string, std::string> metadata() const override { return metadata_; }

  absl::Status read(absl::Span<const ReadTarget> targets,
                    const TransferOptions& options) const override {
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t total, bytes_to_read(targets));
    Progress progress(options, total);
    TFCKPT_RETURN_IF_ERROR(read_raw(targets, /*observe=*/nullptr, options, progress));
    progress.finish();
    return absl::OkStatus();
  }

  absl::StatusOr<Stream> stream(size_t tensor, const TransferOptions& /*options*/) const override {
    const uint64_t size = entry(tensor).stored.bytes;
    return make_stream(size, [this, bytes = RangeReader(file(), entry(tensor).offset, size)](
                                 MutableBytes out) mutable { return bytes.read(prefix(), out); });
  }

  // The format has no checksums, so there is nothing to verify first.
  absl::StatusOr<Tensor> map(size_t tensor, const TransferOptions& options) const override {
    const Entry& found = entry(tensor);
    if (found.stored.bytes == 0 || !suits_elements(found.offset, dtype(tensor))) {
      return Checkpoint::map(tensor, options);
    }
    const absl::StatusOr<std::shared_ptr<const uint8_t>> mapping = mappings_.of(file());
    if (absl::IsUnimplemented(mapping.status())) return Checkpoint::map(tensor, options);
    if (!mapping.ok()) return annotate(mapping.status(), cat("tensor ", quote(name(tensor))));
    return Tensor::adopt(dtype(tensor), shape(tensor), {*mapping, mapping->get() + found.offset});
  }

 private:
  absl::Status damaged(std::string_view cause) const { return file_is_damaged(prefix(), cause); }

  absl::StatusOr<std::string> read_json() const {
    const auto is_not_safetensors = [&] {
      return file_is_not(file(), prefix(), "a safetensors file", "it does not start with a header");
    };
    const uint64_t file_size = file().info().size;
    std::string start(kSafetensorsLengthBytes + 1, '\0');
    if (file_size < start.size()) return is_not_safetensors();
    TFCKPT_RETURN_IF_ERROR(read_exactly(file(), prefix(), 0, mutable_bytes_of(start)));

    const auto size = wire::load<uint64_t>(start.data());
    if (size > file_size - kSafetensorsLengthBytes) {
      if (start.back() != '{') return is_not_safetensors();
      return damaged(cat("it has ", file_size, " bytes, and ends before the ", size, " at offset ",
                         kSafetensorsLengthBytes));
    }
    if (size > kMaxSafetensorsJsonBytes) {
      return file_over_limit(prefix(), "the header", size, kMaxSafetensorsJsonBytes);
    }
    std::string json(size, '\0');
    TFCKPT_RETURN_IF_ERROR(
        read_exactly(file(), prefix(), kSafetensorsLengthBytes, mutable_bytes_of(json)));
    return json;
  }

  absl::StatusOr<Entry> entry_of(const SafetensorsEntry& listed, uint64_t data_start) const {
    const DType type = dtype_from_safetensors_name(listed.dtype);
    const uint64_t bytes = listed.end - listed.begin;
    absl::Status readable;
    if (type == DType::kInvalid) {
      readable = absl::UnimplementedError(
          cat("its dtype ", quote(listed.dtype), " has no counterpart here"));
    } else if (checked_byte_size(type, listed.shape) != bytes) {
      return damaged(cat("tensor ", quote(listed.name), " has ", bytes,
                         " bytes, which is not the size of ", describe_type(type, listed.shape)));
    }
    return Entry{{listed.name, type, listed.shape, bytes, {}}, readable, data_start + listed.begin};
  }

  std::map<std::string, std::string> metadata_;
  mutable FileMappings mappings_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Checkpoint>> open_safetensors(FileSystem& fs,
                                                                   const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> file, fs.open(path));
  auto checkpoint = std::make_shared<SafetensorsCheckpoint>(path, std::move(file));
  TFCKPT_RETURN_IF_ERROR(checkpoint->read_header());
  return checkpoint;
}

}  // namespace tfckpt::internal
