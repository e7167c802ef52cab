#include "format/bundle/string_coding.h"

#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "base/crc32c.h"
#include "base/format_text.h"
#include "base/text.h"
#include "format/byte_stream.h"
#include "format/wire.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// The running checksum of a string or variant tensor. Small pieces are gathered first.
class ElementsCrc {
 public:
  explicit ElementsCrc(bool big_endian = false) : big_endian_(big_endian) {}

  void add(std::string_view bytes) {
    if (pending_.size() + bytes.size() > kBatchBytes) flush();
    if (bytes.size() > kBatchBytes) {
      crc_ = crc32c_extend(crc_, bytes.data(), bytes.size());
    } else {
      pending_.append(bytes);
    }
  }

  template <typename Unsigned>
  void add_number(Unsigned value) {
    if (pending_.size() > kBatchBytes) flush();
    wire::put_fixed(pending_, value, big_endian_);
  }

  // The first TensorFlow knew only 32-bit lengths, and its files must still verify.
  void add_string_length(uint64_t length) {
    if (length <= std::numeric_limits<uint32_t>::max()) {
      add_number(static_cast<uint32_t>(length));
    } else {
      add_number(length);
    }
  }

  uint32_t masked() {
    flush();
    return mask_crc(crc_);
  }

  // Gives the checksum so far. The file stores it at this point, so it enters the checksum too.
  uint32_t embed_checksum() {
    const uint32_t value = masked();
    add_number(value);
    return value;
  }

 private:
  static constexpr size_t kBatchBytes = 4096;

  void flush() {
    crc_ = crc32c_extend(crc_, pending_.data(), pending_.size());
    pending_.clear();
  }

  bool big_endian_;
  uint32_t crc_ = 0;
  std::string pending_;
};

absl::Status check_elements_crc(std::string_view what, uint32_t masked, uint32_t recorded) {
  if (masked == recorded) return absl::OkStatus();
  return absl::DataLossError(format_text("%s have the checksum (CRC32C) %08x, but %08x is recorded",
                                         what, unmask_crc(masked), unmask_crc(recorded)));
}

absl::Status check_embedded_checksum(ByteStream& in, ElementsCrc& crc, bool big_endian,
                                     std::string_view what) {
  char recorded[4];
  TFCKPT_RETURN_IF_ERROR(in.read(recorded, sizeof(recorded)));
  return check_elements_crc(what, crc.embed_checksum(), wire::load<uint32_t>(recorded, big_endian));
}

absl::Status take_element(ByteStream& in, uint64_t length, ElementsCrc& crc, std::string* out) {
  if (out == nullptr) return in.pass(length, [&](std::string_view piece) { crc.add(piece); });
  TFCKPT_RETURN_IF_ERROR(in.check_remaining(length));
  out->resize(length);
  TFCKPT_RETURN_IF_ERROR(in.read(out->data(), length));
  crc.add(*out);
  return absl::OkStatus();
}

using ElementPlace = absl::FunctionRef<std::string*(uint64_t)>;

absl::Status take_strings(ByteStream& in, const StoredStrings& stored, ElementsCrc& crc,
                          ElementPlace place) {
  if (stored.count == 0 && stored.size == 0) return absl::OkStatus();
  // The elements to keep, already at their size, each with the bytes to pass over before it.
  std::vector<std::pair<uint64_t, std::string*>> kept;
  uint64_t passed = 0;
  uint64_t total = 0;
  for (uint64_t i = 0; i < stored.count; ++i) {
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t length, in.read_varint());
    if (length > stored.size - total) {
      return absl::DataLossError(
          cat("the strings' lengths add up to more than their ", stored.size, " bytes"));
    }
    total += length;
    crc.add_string_length(length);
    if (std::string* const out = place(i)) {
      out->resize(length);
      kept.emplace_back(std::exchange(passed, 0), out);
    } else {
      passed += length;
    }
  }
  TFCKPT_RETURN_IF_ERROR(
      check_embedded_checksum(in, crc, stored.big_endian, "the strings' lengths"));
  for (const auto& [before, out] : kept) {
    if (before > 0) TFCKPT_RETURN_IF_ERROR(take_element(in, before, crc, nullptr));
    TFCKPT_RETURN_IF_ERROR(take_element(in, out->size(), crc, out));
  }
  return take_element(in, passed, crc, nullptr);
}

absl::Status take_variants(ByteStream& in, const StoredStrings& stored, ElementsCrc& crc,
                           ElementPlace place) {
  if (stored.big_endian) {
    return absl::UnimplementedError("variants in a big-endian checkpoint have no defined form");
  }
  for (uint64_t i = 0; i < stored.count; ++i) {
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t length, in.read_varint());
    crc.add_number(length);
    TFCKPT_RETURN_IF_ERROR(take_element(in, length, crc, place(i)));
    TFCKPT_RETURN_IF_ERROR(check_embedded_checksum(in, crc, false, "the variant's bytes"));
  }
  return absl::OkStatus();
}

}  // namespace

uint64_t encoded_strings_size(DType dtype, absl::Span<const std::string> elements) {
  uint64_t size = sizeof(uint32_t) * (dtype == DType::kVariant ? elements.size() : 1);
  for (const std::string& element : elements) {
    size += wire::varint_size(element.size()) + element.size();
  }
  return size;
}

absl::StatusOr<uint32_t> encode_strings(DType dtype, absl::Span<const std::string> elements,
                                        absl::FunctionRef<absl::Status(std::string_view)> write) {
  constexpr size_t kBatchBytes = size_t{256} << 10;
  ElementsCrc crc;
  std::string batch;
  const auto flush = [&] {
    absl::Status status = batch.empty() ? absl::OkStatus() : write(batch);
    batch.clear();
    return status;
  };
  const auto put_element = [&](std::string_view element) {
    crc.add(element);
    if (batch.size() + element.size() > kBatchBytes) TFCKPT_RETURN_IF_ERROR(flush());
    if (element.size() > kBatchBytes) return write(element);
    batch.append(element);
    return absl::OkStatus();
  };

  if (dtype == DType::kVariant) {
    for (const std::string& element : elements) {
      wire::put_varint(batch, element.size());
      crc.add_number(uint64_t{element.size()});
      TFCKPT_RETURN_IF_ERROR(put_element(element));
      wire::put_fixed(batch, crc.embed_checksum());
    }
  } else {
    for (const std::string& element : elements) {
      if (batch.size() > kBatchBytes) TFCKPT_RETURN_IF_ERROR(flush());
      wire::put_varint(batch, element.size());
      crc.add_string_length(element.size());
    }
    wire::put_fixed(batch, crc.embed_checksum());
    for (const std::string& element : elements) TFCKPT_RETURN_IF_ERROR(put_element(element));
  }
  TFCKPT_RETURN_IF_ERROR(flush());
  return crc.masked();
}

absl::Status decode_strings(const StoredStrings& stored,
                            absl::FunctionRef<absl::Status(uint64_t, absl::Span<uint8_t>)> read,
                            absl::FunctionRef<std::string*(uint64_t)> element) {
  ByteStream in(stored.size, read);
  ElementsCrc crc(stored.big_endian);
  TFCKPT_RETURN_IF_ERROR(stored.dtype == DType::kVariant ? take_variants(in, stored, crc, element)
                                                         : take_strings(in, stored, crc, element));
  if (in.remaining() != 0) {
    return absl::DataLossError(
        cat("the elements take ", in.position(), " bytes, but ", stored.size, " are recorded"));
  }
  return check_elements_crc("the elements", crc.masked(), stored.masked_crc);
}

}  // namespace tfckpt::internal
