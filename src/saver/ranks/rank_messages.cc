#include "saver/ranks/rank_messages.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/crc32c.h"
#include "format/arena_message.h"
#include "io/chunks.h"
#include "io/path.h"
#include "tensor/views.h"
#include "tfckpt/ranks.pb.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

void piece_to_wire(const Piece& piece, ranks_wire::Tensor& wire) {
  wire.set_name(piece.name);
  wire.set_dtype(static_cast<int>(piece.dtype));
  wire.mutable_shape()->Add(piece.shape.begin(), piece.shape.end());
  wire.set_shard(piece.shard);
  wire.set_offset(piece.offset);
  wire.set_size(piece.size);
  wire.set_crc(piece.masked_crc);
  if (!piece.box) return;
  wire.set_sliced(true);
  wire.mutable_box_start()->Add(piece.box->start.begin(), piece.box->start.end());
  wire.mutable_box_shape()->Add(piece.box->shape.begin(), piece.box->shape.end());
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

// Each from_wire() says whether the message is of its kind.

void to_wire(Nothing /*nothing*/, ranks_wire::Message& wire) { wire.set_nothing(true); }

bool from_wire(ranks_wire::Message& wire, Nothing& /*nothing*/) {
  return wire.kind_case() == ranks_wire::Message::kNothing;
}

void to_wire(const std::string& name, ranks_wire::Message& wire) { wire.set_name(name); }

bool from_wire(ranks_wire::Message& wire, std::string& name) {
  name = wire.name();
  return wire.kind_case() == ranks_wire::Message::kName;
}

void to_wire(const Names& names, ranks_wire::Message& wire) {
  ranks_wire::Names& out = *wire.mutable_names();
  for (const std::string& name : names) out.add_names(name);
}

bool from_wire(ranks_wire::Message& wire, Names& names) {
  names.assign(wire.names().names().begin(), wire.names().names().end());
  return wire.has_names();
}

void to_wire(const Manifest& manifest, ranks_wire::Message& wire) {
  ranks_wire::Manifest& out = *wire.mutable_manifest();
  out.set_checkpoint(manifest.checkpoint);
  out.set_check_replicas(manifest.check_replicas);
  for (const Manifest::Entry& entry : manifest.entries) {
    ranks_wire::Tensor& tensor = *out.add_tensors();
    piece_to_wire(entry.piece, tensor);
    tensor.set_frozen(entry.frozen);
  }
}

bool from_wire(ranks_wire::Message& wire, Manifest& manifest) {
  if (!wire.has_manifest()) return false;
  ranks_wire::Manifest& in = *wire.mutable_manifest();
  manifest = {in.checkpoint(), in.check_replicas(), {}};
  manifest.entries.reserve(static_cast<size_t>(in.tensors_size()));
  for (ranks_wire::Tensor& tensor : *in.mutable_tensors()) {
    manifest.entries.push_back({piece_from_wire(tensor), tensor.frozen()});
  }
  return true;
}

void to_wire(const WritePlan& plan, ranks_wire::Message& wire) {
  ranks_wire::WritePlan& out = *wire.mutable_write_plan();
  for (const Assignment& assignment : plan) {
    ranks_wire::Assignment& rank = *out.add_ranks();
    rank.set_writes(assignment.writes);
    rank.set_first_data_file(assignment.first_data_file);
    rank.set_data_files(assignment.data_files);
  }
}

bool from_wire(ranks_wire::Message& wire, WritePlan& plan) {
  for (const ranks_wire::Assignment& rank : wire.write_plan().ranks()) {
    plan.push_back({rank.writes(), rank.first_data_file(), rank.data_files()});
  }
  return wire.has_write_plan();
}

void to_wire(const WriteTargets& targets, ranks_wire::Message& wire) {
  ranks_wire::WriteTargets& out = *wire.mutable_write_targets();
  for (const std::string& file : targets.data_files) out.add_data_files(file);
  out.set_previous(targets.previous);
}

bool from_wire(ranks_wire::Message& wire, WriteTargets& targets) {
  const ranks_wire::WriteTargets& in = wire.write_targets();
  targets = {{in.data_files().begin(), in.data_files().end()}, in.previous()};
  return wire.has_write_targets();
}

void to_wire(const Part& part, ranks_wire::Message& wire) {
  ranks_wire::Part& out = *wire.mutable_part();
  for (const std::string& shard : part.shards) out.add_shards(base_name(shard));
  for (const Piece& piece : part.pieces) piece_to_wire(piece, *out.add_tensors());
  out.set_bytes(part.bytes);
  out.set_bytes_written(part.bytes_written);
}

bool from_wire(ranks_wire::Message& wire, Part& part) {
  if (!wire.has_part()) return false;
  ranks_wire::Part& in = *wire.mutable_part();
  part = {{in.shards().begin(), in.shards().end()}, {}, in.bytes(), in.bytes_written()};
  part.pieces.reserve(static_cast<size_t>(in.tensors_size()));
  for (ranks_wire::Tensor& tensor : *in.mutable_tensors())
    part.pieces.push_back(piece_from_wire(tensor));
  return true;
}

void to_wire(const Totals& totals, ranks_wire::Message& wire) {
  wire.mutable_totals()->set_bytes(totals.bytes);
  wire.mutable_totals()->set_bytes_written(totals.bytes_written);
}

bool from_wire(ranks_wire::Message& wire, Totals& totals) {
  totals = {wire.totals().bytes(), wire.totals().bytes_written()};
  return wire.has_totals();
}

}  // namespace

absl::StatusOr<Manifest> make_manifest(const std::string& checkpoint,
                                       absl::Span<const TensorView> views, bool check_replicas) {
  Manifest manifest{checkpoint, check_replicas, {}};
  manifest.entries.reserve(views.size());
  for (const TensorView& view : views) {
    Piece piece{view.name, view.dtype, view.shape, view.box};
    piece.size = byte_size(view);
    if (check_replicas || holds_strings(view.dtype)) {
      TFCKPT_ASSIGN_OR_RETURN(piece.masked_crc, checksum_values(view));
    }
    manifest.entries.push_back({std::move(piece), view.frozen});
  }
  return manifest;
}

Part merge_parts(std::vector<Part> parts, const std::string& directory) {
  Part merged;
  for (Part& next : parts) {
    Part part = std::move(next);  // Freed as the merged one grows.
    for (Piece& piece : part.pieces) piece.shard += static_cast<int>(merged.shards.size());
    if (merged.pieces.empty()) merged.pieces.swap(part.pieces);
    std::move(part.pieces.begin(), part.pieces.end(), std::back_inserter(merged.pieces));
    for (const std::string& shard : part.shards)
      merged.shards.push_back(join_path(directory, base_name(shard)));
    merged.bytes += part.bytes;
    merged.bytes_written += part.bytes_written;
  }
  return merged;
}

template <typename Message>
std::string encode_message(const Message& message) {
  const ArenaMessage<ranks_wire::Message> arena;
  ranks_wire::Message& wire = *arena;
  to_wire(message, wire);
  return wire.SerializeAsString();
}

template <typename Message>
absl::StatusOr<Message> decode_message(const std::string& bytes) {
  const ArenaMessage<ranks_wire::Message> arena;
  ranks_wire::Message& wire = *arena;
  if (Message message; wire.ParseFromString(bytes) && from_wire(wire, message)) return message;
  return absl::InternalError(
      "a message from another rank is not the one expected; all ranks must make the same calls, "
      "with the same version of tfckpt");
}

#define TFCKPT_RANK_MESSAGE(Message)                   \
  template std::string encode_message(const Message&); \
  template absl::StatusOr<Message> decode_message(const std::string&)
TFCKPT_RANK_MESSAGE(Nothing);
TFCKPT_RANK_MESSAGE(std::string);
TFCKPT_RANK_MESSAGE(Names);
TFCKPT_RANK_MESSAGE(Manifest);
TFCKPT_RANK_MESSAGE(WritePlan);
TFCKPT_RANK_MESSAGE(WriteTargets);
TFCKPT_RANK_MESSAGE(Part);
TFCKPT_RANK_MESSAGE(Totals);
#undef TFCKPT_RANK_MESSAGE

}  // namespace tfckpt::internal
