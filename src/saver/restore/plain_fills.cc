#include "saver/restore/plain_fills.h"

#include <algorithm>
#include <optional>

#include "base/buffer.h"
#include "tensor/views.h"

namespace tfckpt::internal {

bool PlainFills::take(const TensorView& view) {
  if (view.read_only || view.data == nullptr) return false;
  const std::optional<size_t> tensor = checkpoint_.find_exact(view.name);
  if (!tensor || has(*tensor) || !checkpoint_.holds_plainly(*tensor, view.dtype, view.shape)) {
    return false;
  }
  memory_[*tensor] = view.data;
  ++count_;
  bytes_ += byte_size(view);
  return true;
}

// That is nearly always the order of the files too, which spares the reader a sort.
void PlainFills::add_targets(std::vector<ReadTarget>& targets) const {
  if (count_ == 0) return;
  const auto earlier = [](const ReadTarget& a, const ReadTarget& b) { return a.tensor < b.tensor; };
  std::stable_sort(targets.begin(), targets.end(), earlier);
  const auto others = static_cast<ptrdiff_t>(targets.size());
  reserve_on_huge_pages(targets, targets.size() + count_);
  for (size_t tensor = 0; tensor < memory_.size(); ++tensor) {
    if (has(tensor)) targets.push_back({tensor, nullptr, memory_[tensor]});
  }
  std::inplace_merge(targets.begin(), targets.begin() + others, targets.end(), earlier);
}

std::vector<std::string> PlainFills::names(size_t spare) const {
  std::vector<std::string> names;
  reserve_on_huge_pages(names, count_ + spare);
  for (size_t tensor = 0; tensor < memory_.size(); ++tensor) {
    if (has(tensor)) names.emplace_back(checkpoint_.name(tensor));
  }
  return names;
}

}  // namespace tfckpt::internal
