#include "tensor/joined_view.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class JoiningCopier final : public Copier {
 public:
  explicit JoiningCopier(std::vector<TensorView> slices) : slices_(std::move(slices)) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    const size_t element = dtype_size(slices_[0].dtype);
    for (const TensorView& slice : slices_) {
      const auto take = [&](uint64_t in_whole, uint64_t in_slice, uint64_t count) {
        return load_from_view(slice, in_slice * element,
                              out.subspan(in_whole * element - offset, count * element));
      };
      TFCKPT_RETURN_IF_ERROR(for_each_run(whole_, held_box(slice), take, offset / element,
                                          (offset + out.size()) / element));
    }
    return absl::OkStatus();
  }

  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> /*in*/) override {
    return absl::InternalError("joined slices cannot be written");
  }

  size_t preferred_bytes() const override {
    return slices_[0].copier ? slices_[0].copier->preferred_bytes() : 0;
  }

 private:
  const std::vector<TensorView> slices_;
  const Box whole_ = Box::whole(slices_[0].shape);
};

}  // namespace

absl::StatusOr<TensorView> joined_view(std::vector<TensorView> slices) {
  TensorView whole = slices[0];
  std::vector<const Box*> boxes;
  for (const TensorView& slice : slices) {
    if (!slice.box || slice.dtype != whole.dtype || slice.shape != whole.shape) {
      return absl::InvalidArgumentError("they are not slices of one dtype and shape");
    }
    boxes.push_back(&*slice.box);
  }
  TFCKPT_RETURN_IF_ERROR(check_tiling(whole.shape, boxes));
  whole.box.reset();
  if (slices.size() == 1) return whole;
  whole.data = nullptr;
  whole.read_only = true;
  whole.copier = std::make_shared<JoiningCopier>(std::move(slices));
  return whole;
}

}  // namespace tfckpt::internal
