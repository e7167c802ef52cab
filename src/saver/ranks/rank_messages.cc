#include "saver/ranks/rank_messages.h"

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <utility>

#include "base/crc32c.h"
#include "format/message.h"
#include "format/wire.h"
#include "io/chunks.h"
#include "io/path.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

template <>
inline constexpr auto wire::kFields<Piece> = [](auto& piece, auto& field) {
  field(1, piece.name);
  field(2, piece.dtype);
  field(3, piece.shape);
  bool sliced = piece.box.has_value();
  field(4, sliced);
  if constexpr (!wire::kEncoding<decltype(field)>) {
    if (sliced && !piece.box) piece.box.emplace();
  }
  if (piece.box) {
    field(5, piece.box->start);
    field(6, piece.box->shape);
  }
  field(7, piece.size);
  field(8, piece.masked_crc, wire::Form::kFourBytes);
  // 9 is taken by Manifest::Entry.
  field(10, piece.shard);
  field(11, piece.offset);
  field(12, piece.holds_nan);
};

template <>
inline constexpr auto wire::kFields<Manifest::Entry> = [](auto& entry, auto& field) {
  wire::visit_fields(entry.piece, field);
  field(9, entry.tracked);
};

template <>
inline constexpr auto wire::kFields<Manifest> = [](auto& manifest, auto& field) {
  field(1, manifest.checkpoint);
  field(2, manifest.check_replicas);
  field(3, manifest.entries);
};

template <>
inline constexpr auto wire::kFields<Assignment> = [](auto& assignment, auto& field) {
  field(1, assignment.writes);
  field(2, assignment.base);
};

template <>
inline constexpr auto wire::kFields<FileCount> =
    [](auto& files, auto& field) { field(1, files.count); };

template <>
inline constexpr auto wire::kFields<WriteTargets> = [](auto& targets, auto& field) {
  field(1, targets.data_files);
  field(2, targets.shard_count);
  field(3, targets.first_files);
};

template <>
inline constexpr auto wire::kFields<Part> = [](auto& part, auto& field) {
  if constexpr (wire::kEncoding<decltype(field)>) {
    for (const std::string& shard : part.shards) field(1, std::optional(base_name(shard)));
  } else {
    field(1, part.shards);
  }
  field(2, part.pieces);
  field(3, part.bytes);
  field(4, part.bytes_written);
};

template <>
inline constexpr auto wire::kFields<Totals> = [](auto& totals, auto& field) {
  field(1, totals.bytes);
  field(2, totals.bytes_written);
};

namespace {

// A message travels as one field, whose number tells its kind. That shows up ranks that are not
// making the same call.
template <typename Message>
constexpr uint32_t message_tag() {
  uint32_t number = 0;
  if (std::is_same_v<Message, Nothing>) return wire::tag(1, wire::kVarint);
  if (std::is_same_v<Message, std::string>) number = 2;
  if (std::is_same_v<Message, Names>) number = 3;
  if (std::is_same_v<Message, Manifest>) number = 4;
  if (std::is_same_v<Message, WritePlan>) number = 5;
  if (std::is_same_v<Message, WriteTargets>) number = 6;
  if (std::is_same_v<Message, Part>) number = 7;
  if (std::is_same_v<Message, Totals>) number = 8;
  if (std::is_same_v<Message, FileCount>) number = 9;
  return wire::tag(number, wire::kBytes);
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
    manifest.entries.push_back({std::move(piece), view.frozen || view.incremental});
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
  static_assert(message_tag<Message>() >> 3 != 0, "give it a number in message_tag()");
  std::string bytes;
  if constexpr (std::is_same_v<Message, Nothing>) {
    wire::put_number(bytes, message_tag<Message>(), 1);
  } else if constexpr (std::is_same_v<Message, std::string>) {
    wire::put_bytes(bytes, message_tag<Message>(), message);
  } else {
    wire::put_bytes(bytes, message_tag<Message>(), wire::encode(message));
  }
  return bytes;
}

template <typename Message>
absl::StatusOr<Message> decode_message(const std::string& bytes) {
  wire::Fields fields(bytes);
  const bool expected = fields.next() && fields.tag() == message_tag<Message>();
  const std::string_view content = fields.bytes();
  if (expected && !fields.next() && fields.ok()) {
    if constexpr (std::is_same_v<Message, Nothing>) {
      return Nothing{};
    } else if constexpr (std::is_same_v<Message, std::string>) {
      return std::string(content);
    } else if (Message message; wire::decode(content, message)) {
      return message;
    }
  }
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
TFCKPT_RANK_MESSAGE(FileCount);
TFCKPT_RANK_MESSAGE(WriteTargets);
TFCKPT_RANK_MESSAGE(Part);
TFCKPT_RANK_MESSAGE(Totals);
#undef TFCKPT_RANK_MESSAGE

}  // namespace tfckpt::internal
