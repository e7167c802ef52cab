#include "saver/restore/casting_view.h"

#include <memory>
#include <utility>
#include <vector>

#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class CastingCopier final : public Copier {
 public:
  CastingCopier(TensorView target, DType stored) : target_(std::move(target)), stored_(stored) {}

  absl::Status read(uint64_t /*offset*/, absl::Span<uint8_t> /*out*/) override {
    return absl::InternalError("a casting view cannot be read");
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    const size_t count = in.size() / dtype_size(stored_);
    const uint64_t at = offset / dtype_size(stored_) * dtype_size(target_.dtype);
    if (!target_.copier) {
      return cast_elements(stored_, in.data(), target_.dtype,
                           static_cast<uint8_t*>(target_.data) + at, count);
    }
    std::vector<uint8_t> converted(count * dtype_size(target_.dtype));
    TFCKPT_RETURN_IF_ERROR(
        cast_elements(stored_, in.data(), target_.dtype, converted.data(), count));
    return target_.copier->write(at, converted);
  }

  size_t preferred_bytes() const override {
    return target_.copier ? target_.copier->preferred_bytes() : 0;
  }

 private:
  TensorView target_;
  DType stored_;
};

}  // namespace

TensorView casting_view(const TensorView& target, DType stored) {
  TensorView view = target;
  view.dtype = stored;
  view.data = nullptr;
  view.copier = std::make_shared<CastingCopier>(target, stored);
  return view;
}

}  // namespace tfckpt::internal
