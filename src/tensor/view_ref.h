// A tensor to save, in a ninth of the room that a TensorView takes.

#ifndef TFCKPT_TENSOR_VIEW_REF_H_
#define TFCKPT_TENSOR_VIEW_REF_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "os/cache.h"
#include "tensor/host_sources.h"
#include "tensor/views.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Stands either for a view, or for a plain variable (see VariableSet::PlainTaker), whose view is
// made again whenever it is needed. The view or the source must outlive it.
class ViewRef {
 public:
  explicit ViewRef(const TensorView& view) : pointer_(&view) {}
  // `located` is what the source has just given.
  ViewRef(const MemorySource& source, const TensorView& located)
      : source_(&source), pointer_(located.data), count_(element_count(located)) {}

  // Null for a plain variable.
  const TensorView* view() const {
    return source_ ? nullptr : static_cast<const TensorView*>(pointer_);
  }

  // The view; that of a plain variable is made in `scratch`, which serves nothing else.
  const TensorView& get(TensorView& scratch) const {
    if (!source_) return *view();
    source_->describe({pointer_, count_}, scratch);
    return scratch;
  }

  const std::string& name() const { return source_ ? source_->name() : view()->name; }
  DType dtype() const { return source_ ? source_->dtype() : view()->dtype; }
  uint64_t bytes() const { return source_ ? count_ * dtype_size(dtype()) : byte_size(*view()); }

  // For a pass over `refs` that has reached `i`: starts to fetch the sources that come next, and
  // the names of those that have arrived.
  static void prefetch_after(absl::Span<const ViewRef> refs, size_t i) {
    constexpr size_t kAhead = 8;
    if (i + 2 * kAhead >= refs.size()) return;
    if (const MemorySource* later = refs[i + 2 * kAhead].source_) later->prefetch();
    os::prefetch(refs[i + kAhead].name().data());
  }

 private:
  const MemorySource* source_ = nullptr;
  // To the elements if there is a source, and else to the view.
  const void* pointer_;
  size_t count_ = 0;
};

inline std::vector<ViewRef> refs_to(absl::Span<const TensorView> views) {
  return std::vector<ViewRef>(views.begin(), views.end());
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_VIEW_REF_H_
