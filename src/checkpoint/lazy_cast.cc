#include "checkpoint/lazy_cast.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "base/format_count.h"
#include "base/text.h"
#include "io/chunks.h"
#include "tensor/casting_view.h"
#include "tensor/numbers.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Whether no element of a 16-bit float dtype is zero, infinite or NaN. It is quick to tell, and
// true of nearly all pieces of a model.
bool are_all_ordinary(DType dtype, Bytes elements) {
  if (dtype != DType::kFloat16 && dtype != DType::kBFloat16) return false;
  const uint16_t largest = dtype == DType::kFloat16 ? 0x7BFF : 0x7F7F;
  uint16_t most = 0;
  for (size_t at = 0; at < elements.size(); at += 2) {
    uint16_t bits = 0;
    std::memcpy(&bits, elements.data() + at, 2);
    most = std::max(most, static_cast<uint16_t>((bits & 0x7FFF) - 1));  // Zero wraps around.
  }
  return most < largest;
}

// Converts the pieces of one tensor, from any thread. The dtypes are real.
class CheckedCast {
 public:
  // `size` is that of the result.
  CheckedCast(std::string name, DType from, DType to, uint64_t size)
      : name_(std::move(name)), from_(from), to_(to), left_(size) {}

  // The bytes that give this many bytes of the result.
  uint64_t input_bytes(uint64_t bytes) const { return bytes / dtype_size(to_) * dtype_size(from_); }

  absl::Status convert(Bytes in, MutableBytes out) {
    TFCKPT_RETURN_IF_ERROR(
        annotate(cast_elements(from_, in.data(), to_, out.data(), out.size() / dtype_size(to_)),
                 "cannot cast " + quote(name_)));
    if (is_floating(to_)) TFCKPT_RETURN_IF_ERROR(count_losses(in, out));
    if ((left_ -= out.size()) == 0) warn_of_losses();
    return absl::OkStatus();
  }

 private:
  // What the cast has done beyond rounding fractions.
  absl::Status count_losses(Bytes in, Bytes out) {
    const bool integers = is_integral(from_);
    if (!integers && are_all_ordinary(to_, out)) {
      non_zero_ += out.size() / dtype_size(to_);
      return absl::OkStatus();
    }
    std::vector<double> before;
    std::vector<double> after;
    TFCKPT_RETURN_IF_ERROR(decode_numbers(from_, in, before));
    TFCKPT_RETURN_IF_ERROR(decode_numbers(to_, out, after));
    for (size_t i = 0; i < after.size(); ++i) {
      if (before[i] != 0 && after[i] == 0) ++underflows_;
      if (!std::isfinite(after[i])) {
        if (!std::isnan(before[i]) && after[i] != before[i]) ++overflows_;
      } else if (integers &&
                 absl::int128(after[i]) != integer_at(from_, &in[i * dtype_size(from_)])) {
        ++rounded_integers_;
      }
    }
    non_zero_ += before.size() - static_cast<size_t>(std::count(before.begin(), before.end(), 0.0));
    return absl::OkStatus();
  }

  void warn_of_losses() const {
    const auto say = [&](uint64_t count, const char* fault, const char* result) {
      if (count == 0) return;
      warn(quote(name_), " has ", count_of(count, "value"), fault, dtype_name(to_), result);
    };
    say(overflows_, " too large for ", ", now infinite or NaN");
    say(rounded_integers_, " with too many digits for ", ", now other integers");
    // Any large tensor has a few numbers that happen to be next to zero, and that is only rounding.
    if (underflows_ >= non_zero_ / 100) {
      say(underflows_, " too small for ",
          underflows_ == non_zero_ ? ", and is now all zeros" : ", now zero");
    }
  }

  const std::string name_;
  const DType from_;
  const DType to_;
  std::atomic<uint64_t> left_;
  std::atomic<uint64_t> non_zero_{0};
  std::atomic<uint64_t> underflows_{0};
  std::atomic<uint64_t> overflows_{0};
  std::atomic<uint64_t> rounded_integers_{0};
};

class CheckedCastCopier final : public Copier {
 public:
  CheckedCastCopier(TensorView base, DType to, uint64_t size)
      : base_(std::move(base)), cast_(base_.name, part_of(base_.dtype), part_of(to), size) {}

  absl::Status read(uint64_t offset, MutableBytes out) override {
    const uint64_t start = cast_.input_bytes(offset);
    const size_t size = cast_.input_bytes(out.size());
    const auto* in = static_cast<const uint8_t*>(base_.data);
    std::vector<uint8_t> copy(base_.copier ? size : 0);
    if (base_.copier) TFCKPT_RETURN_IF_ERROR(base_.copier->read(start, absl::MakeSpan(copy)));
    in = base_.copier ? copy.data() : in + start;
    // In short pieces, so that one zero does not send much down the slow way.
    constexpr size_t kPiece = 8 << 10;
    for (size_t done = 0; done < out.size(); done += kPiece) {
      const MutableBytes piece = out.subspan(done, kPiece);
      TFCKPT_RETURN_IF_ERROR(
          cast_.convert({in + cast_.input_bytes(done), cast_.input_bytes(piece.size())}, piece));
    }
    return absl::OkStatus();
  }

  absl::Status write(uint64_t /*offset*/, Bytes /*in*/) override {
    return absl::InternalError("a tensor on its way to a file cannot be written");
  }

  size_t preferred_bytes() const override {
    return base_.copier ? base_.copier->preferred_bytes() : 0;
  }

 private:
  const TensorView base_;
  CheckedCast cast_;
};

std::shared_ptr<const TensorView> cast_variable(const TensorView& view, DType to, uint64_t size) {
  auto result = std::make_shared<TensorView>(casting_view(view, to));
  if (to != DType::kBFloat16 && to != DType::kFloat32 && to != DType::kFloat64) {
    result->copier = std::make_shared<CheckedCastCopier>(view, to, size);
  }
  return result;
}

}  // namespace

absl::Status cast_lazily(LazyTensor& tensor, DType to) {
  const DType from = tensor.dtype;
  if (to == from || !tensor.readable.ok()) return absl::OkStatus();
  if (!is_complex(from) || !is_complex(to)) {
    TFCKPT_RETURN_IF_ERROR(
        annotate(cast_elements(from, nullptr, to, nullptr, 0), quote(tensor.name)));
  }
  const uint64_t size = checked_byte_size(to, tensor.shape).value_or(UINT64_MAX);
  tensor.dtype = to;
  tensor.bytes = size;
  if (tensor.view) {
    tensor.view = cast_variable(*tensor.view, to, size);
    return absl::OkStatus();
  }
  tensor.open = [open = std::move(tensor.open), name = tensor.name, from, to,
                 size]() -> absl::StatusOr<Stream> {
    TFCKPT_ASSIGN_OR_RETURN(Stream stream, open());
    auto read = [source = std::move(stream), in = std::vector<uint8_t>(),
                 checked = std::make_unique<CheckedCast>(name, part_of(from), part_of(to), size)](
                    MutableBytes out) mutable {
      in.resize(checked->input_bytes(out.size()));
      TFCKPT_RETURN_IF_ERROR(source->read(absl::MakeSpan(in)));
      return checked->convert(in, out);
    };
    return make_stream(size, std::move(read), kStepBytes);
  };  // NOLINT(*NewDeleteLeaks): the analyzer misses that a lambda owns its captures.
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
