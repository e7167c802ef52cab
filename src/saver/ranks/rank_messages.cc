#include "saver/ranks/rank_messages.h"

#include <algorithm>
#include <utility>

#include "base/crc32c.h"
#include "io/chunks.h"
#include "io/path.h"
#include "tensor/views.h"
#include "tfckpt/ranks.pb.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status garbled_message() {
  return absl::InternalError(
      "a message from another rank does not parse; all ranks must make the "
      "same calls, with the same version of tfckpt");
}

// `Described` is a TensorView or a Piece.
template <typename Described>
void tensor_to_wire(const Described& tensor, ranks_wire::Tensor& wire) {
  wire.set_name(tensor.name);
  wire.set_dtype(static_cast<int>(tensor.dtype));
  wire.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
  if (!tensor.box) return;
  wire.set_sliced(true);
  wire.mutable_box_start()->Add(tensor.box->start.begin(), tensor.box->start.end());
  wire.mutable_box_shape()->Add(tensor.box->shape.begin(), tensor.box->shape.end());
}

Piece piece_from_wire(ranks_wire::Tensor& wire) {
  const auto shape_of = [](const auto& sizes) { return Shape(sizes.begin(), sizes.end()); };
  Piece piece;
  piece.name = std::move(*wire.mutable_name());
  piece.dtype = static_cast<DType>(wire.dtype());
  piece.shape = shape_of(wire.shape());
  if (wire.sliced()) piece.box = Box{shape_of(wire.box_start()), shape_of(wire.box_shape())};
  piece.shard = wire.shard();
  piece.offset = wire.offset();
  piece.size = wire.size();
  piece.masked_crc = wire.crc();
  return piece;
}

absl::StatusOr<uint32_t> checksum_values(const TensorView& view) {
  uint32_t crc = 0;
  if (holds_strings(view.dtype)) {
    for (const std::string& element :
         absl::MakeConstSpan(static_cast<const std::string*>(view.data), element_count(view))) {
      const uint64_t length = element.size();
      crc = crc32c_extend(crc32c_extend(crc, &length, sizeof length), element.data(), length);
    }
    return crc;
  }
  if (!view.copier) return crc32c_extend(0, view.data, byte_size(view));

  std::vector<uint8_t> chunk;
  for (uint64_t offset = 0; offset < byte_size(view); offset += kChunkBytes) {
    chunk.resize(std::min<uint64_t>(kChunkBytes, byte_size(view) - offset));
    TFCKPT_RETURN_IF_ERROR(view.copier->read(offset, absl::MakeSpan(chunk)));
    crc = crc32c_extend(crc, chunk.data(), chunk.size());
  }
  return crc;
}

}  // namespace

absl::StatusOr<std::string> encode_manifest(const std::string& checkpoint,
                                            absl::Span<const TensorView> views,
                                            bool check_replicas) {
  ranks_wire::Manifest wire;
  wire.set_checkpoint(checkpoint);
  wire.set_check_replicas(check_replicas);
  for (const TensorView& view : views) {
    ranks_wire::Tensor& tensor = *wire.add_tensors();
    tensor_to_wire(view, tensor);
    tensor.set_size(byte_size(view));
    tensor.set_frozen(view.frozen);
    if (check_replicas || holds_strings(view.dtype)) {
      TFCKPT_ASSIGN_OR_RETURN(const uint32_t crc, checksum_values(view));
      tensor.set_crc(crc);
    }
  }
  return wire.SerializeAsString();
}

absl::StatusOr<Manifest> decode_manifest(const std::string& bytes) {
  ranks_wire::Manifest wire;
  if (!wire.ParseFromString(bytes)) return garbled_message();
  Manifest manifest{wire.checkpoint(), wire.check_replicas(), {}};
  manifest.claims.reserve(static_cast<size_t>(wire.tensors_size()));
  for (ranks_wire::Tensor& tensor : *wire.mutable_tensors()) {
    manifest.claims.push_back({piece_from_wire(tensor), tensor.frozen()});
  }
  return manifest;
}

std::string encode_part(const Part& part) {
  ranks_wire::Part wire;
  for (const std::string& shard : part.shards) wire.add_shards(base_name(shard));
  for (const Piece& piece : part.pieces) {
    ranks_wire::Tensor& tensor = *wire.add_tensors();
    tensor_to_wire(piece, tensor);
    tensor.set_shard(piece.shard);
    tensor.set_offset(piece.offset);
    tensor.set_size(piece.size);
    tensor.set_crc(piece.masked_crc);
  }
  wire.set_bytes(part.bytes);
  wire.set_bytes_written(part.bytes_written);
  return wire.SerializeAsString();
}

absl::StatusOr<Part> merge_parts(std::vector<std::string>& messages, const std::string& directory) {
  Part merged;
  ranks_wire::Part wire;
  for (std::string& message : messages) {
    if (!wire.ParseFromString(std::exchange(message, {}))) return garbled_message();
    const auto first_shard = static_cast<int>(merged.shards.size());
    for (const std::string& shard : wire.shards())
      merged.shards.push_back(join_path(directory, shard));
    for (ranks_wire::Tensor& tensor : *wire.mutable_tensors()) {
      merged.pieces.push_back(piece_from_wire(tensor));
      merged.pieces.back().shard += first_shard;
    }
    merged.bytes += wire.bytes();
    merged.bytes_written += wire.bytes_written();
  }
  return merged;
}

std::string encode_strings(const std::vector<std::string>& items) {
  ranks_wire::Strings wire;
  for (const std::string& item : items) wire.add_items(item);
  return wire.SerializeAsString();
}

absl::StatusOr<std::vector<std::string>> decode_strings(const std::string& bytes) {
  ranks_wire::Strings wire;
  if (!wire.ParseFromString(bytes)) return garbled_message();
  return std::vector<std::string>(wire.items().begin(), wire.items().end());
}

}  // namespace tfckpt::internal
