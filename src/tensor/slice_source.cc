#include "tensor/slice_source.h"

#include <utility>
#include <vector>

#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class SliceSource final : public Source {
 public:
  SliceSource(std::string name, std::shared_ptr<Source> part, Shape whole, Box box)
      : name_(std::move(name)),
        part_(std::move(part)),
        whole_(std::move(whole)),
        box_(std::move(box)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    std::vector<TensorView> own;
    TFCKPT_RETURN_IF_ERROR(part_->list(own));
    return append_as_slice(own, views);
  }

  absl::Status list_for_restore(const Catalog& checkpoint,
                                std::vector<TensorView>& views) override {
    std::vector<TensorView> own;
    TFCKPT_RETURN_IF_ERROR(part_->list_for_restore(checkpoint, own));
    return append_as_slice(own, views);
  }

  absl::Status check_restore(absl::Span<const TensorView> filled) override {
    return part_->check_restore(as_own(filled));
  }
  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    return part_->finish_restore(as_own(filled));
  }
  void abandon_restore() override { part_->abandon_restore(); }

 private:
  absl::Status append_as_slice(std::vector<TensorView>& own, std::vector<TensorView>& views) const {
    if (own.size() != 1 || own.front().box) {
      return absl::InvalidArgumentError(
          cat("variable ", quote(name_), " is not one whole tensor, so it cannot be a slice"));
    }
    if (own.front().shape != box_.shape) {
      return absl::InvalidArgumentError(cat("variable ", quote(name_), " has the shape ",
                                            own.front().shape.to_string(), ", but its box has ",
                                            box_.shape.to_string()));
    }
    TensorView& view = views.emplace_back(std::move(own.front()));
    view.shape = whole_;
    view.box = box_;
    return absl::OkStatus();
  }

  std::vector<TensorView> as_own(absl::Span<const TensorView> filled) const {
    std::vector<TensorView> own(filled.begin(), filled.end());
    for (TensorView& view : own) {
      view.shape = box_.shape;
      view.box.reset();
    }
    return own;
  }

  std::string name_;
  std::shared_ptr<Source> part_;
  Shape whole_;
  Box box_;
};

}  // namespace

std::shared_ptr<Source> slice_source(std::string name, std::shared_ptr<Source> part, Shape whole,
                                     Box box) {
  return std::make_shared<SliceSource>(std::move(name), std::move(part), std::move(whole),
                                       std::move(box));
}

}  // namespace tfckpt::internal
