#include "tensor/casting_view.h"

#include <algorithm>
#include <memory>

#include "absl/functional/function_ref.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class CastingCopier final : public Copier {
 public:
  CastingCopier(const TensorView& base, DType shown)
      : data_(static_cast<uint8_t*>(base.data)),
        copier_(base.copier),
        held_(base.dtype),
        shown_(shown) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    return in_pieces(offset, out.size(), [&](size_t done, uint64_t at, absl::Span<uint8_t> held) {
      if (copier_) TFCKPT_RETURN_IF_ERROR(copier_->read(at, held));
      return cast_elements(held_, held.data(), shown_, &out[done], held.size() / held_size_);
    });
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return in_pieces(offset, in.size(), [&](size_t done, uint64_t at, absl::Span<uint8_t> held) {
      TFCKPT_RETURN_IF_ERROR(
          cast_elements(shown_, &in[done], held_, held.data(), held.size() / held_size_));
      return copier_ ? copier_->write(at, held) : absl::OkStatus();
    });
  }

  size_t preferred_bytes() const override {
    return copier_ ? copier_->preferred_bytes() / held_size_ * shown_size_ : 0;
  }

 private:
  static constexpr size_t kShortestPiece = size_t{256} << 10;
  static constexpr size_t kLongestPiece = size_t{8} << 20;

  // Calls `convert` for each piece of a range, with the bytes of the range that come before it,
  // its offset in the base, and the base's own memory or else scratch space of that length.
  absl::Status in_pieces(
      uint64_t offset, size_t bytes,
      absl::FunctionRef<absl::Status(size_t, uint64_t, absl::Span<uint8_t>)> convert) const {
    const size_t count = bytes / shown_size_;
    const uint64_t start = offset / shown_size_ * held_size_;
    if (count == 0) return absl::OkStatus();
    if (!copier_) return convert(0, start, {data_ + start, count * held_size_});

    const size_t wanted = std::clamp(copier_->preferred_bytes(), kShortestPiece, kLongestPiece);
    const size_t piece = std::min(count, wanted / held_size_);
    const std::unique_ptr<uint8_t[]> scratch(new uint8_t[piece * held_size_]);
    for (size_t done = 0; done < count; done += piece) {
      TFCKPT_RETURN_IF_ERROR(convert(done * shown_size_, start + done * held_size_,
                                     {scratch.get(), std::min(piece, count - done) * held_size_}));
    }
    return absl::OkStatus();
  }

  uint8_t* const data_;
  const std::shared_ptr<Copier> copier_;
  const DType held_;
  const DType shown_;
  const size_t held_size_ = dtype_size(held_);
  const size_t shown_size_ = dtype_size(shown_);
};

}  // namespace

TensorView casting_view(const TensorView& view, DType dtype) {
  TensorView result = view;
  if (dtype == view.dtype) return result;
  result.dtype = dtype;
  result.data = nullptr;
  result.copier = std::make_shared<CastingCopier>(view, dtype);
  return result;
}

}  // namespace tfckpt::internal
