// The result is assembled a window at a time, where a window is a buffer of row-major elements.
// One axis is cut between windows: the outermost whose items (the subarrays that it indexes) each
// fit in one. The axes before it are the head, and those after it the tail. A window is then some
// items under one index of the head. In column-major order, each index of the tail has one evenly
// spaced run of the window's elements.

#include "checkpoint/npz/fortran_order.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "io/chunks.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Takes an element's place when the last of `sizes` varies fastest, and gives its
// place when the first does.
uint64_t place_with_axes_reversed(uint64_t place, const std::vector<uint64_t>& sizes) {
  uint64_t result = 0;
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
    result = result * *size + place % *size;
    place /= *size;
  }
  return result;
}

class Transposer {
 public:
  Transposer(ReadAt read_at, const Shape& shape, uint64_t element_size, uint64_t window_bytes)
      : read_at_(std::move(read_at)), element_size_(element_size) {
    head_.assign(shape.begin(), shape.end());
    while (head_.size() > 1 && tail_count_ * head_.back() * element_size <= window_bytes) {
      tail_count_ *= head_.back();
      reversed_tail_.push_back(head_.back());
      head_.pop_back();
    }
    items_ = head_.back();
    head_.pop_back();
    for (const uint64_t size : head_) head_count_ *= size;
    items_per_window_ = std::max<uint64_t>(window_bytes / (tail_count_ * element_size), 1);
  }

  absl::Status operator()(MutableBytes out) {
    while (!out.empty()) {
      if (given_ == window_.size()) TFCKPT_RETURN_IF_ERROR(fill_window());
      const size_t count = std::min(out.size(), window_.size() - given_);
      std::memcpy(out.data(), &window_[given_], count);
      given_ += count;
      out.remove_prefix(count);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status fill_window() {
    const uint64_t items = std::min(items_per_window_, items_ - item_);
    window_.resize(items * tail_count_ * element_size_);
    given_ = 0;
    const uint64_t first = place_with_axes_reversed(head_index_, head_) + head_count_ * item_;
    const uint64_t run_length = head_count_ * (items - 1) + 1;
    for (uint64_t tail = 0; tail < tail_count_; ++tail) {
      const uint64_t start = first + head_count_ * items_ * tail;
      const uint64_t column = place_with_axes_reversed(tail, reversed_tail_);
      for (uint64_t i = 0; i < items; ++i) {
        const uint64_t place = start + i * head_count_;
        if (place < block_begin_ || place >= block_end_) {
          TFCKPT_RETURN_IF_ERROR(load_block(place, run_length));
        }
        std::memcpy(&window_[(i * tail_count_ + column) * element_size_],
                    &block_[(place - block_begin_) * element_size_], element_size_);
      }
    }
    item_ = (item_ + items) % items_;
    if (item_ == 0) ++head_index_;
    return absl::OkStatus();
  }

  // Reads about `wanted` elements: at least a page, and at most kStepBytes.
  absl::Status load_block(uint64_t place, uint64_t wanted) {
    const uint64_t bytes = std::clamp<uint64_t>(wanted * element_size_, 4096, kStepBytes);
    block_begin_ = place;
    block_end_ = std::min(place + std::max<uint64_t>(bytes / element_size_, 1),
                          head_count_ * items_ * tail_count_);
    block_.resize((block_end_ - block_begin_) * element_size_);
    return read_at_(place * element_size_, absl::MakeSpan(block_));
  }

  ReadAt read_at_;
  uint64_t element_size_;
  std::vector<uint64_t> head_;
  std::vector<uint64_t> reversed_tail_;
  uint64_t head_count_ = 1;
  uint64_t tail_count_ = 1;
  uint64_t items_ = 0;
  uint64_t items_per_window_ = 0;

  // Where the next window starts.
  uint64_t head_index_ = 0;
  uint64_t item_ = 0;
  std::vector<uint8_t> window_;
  size_t given_ = 0;
  // The column-major elements that were read last.
  std::vector<uint8_t> block_;
  uint64_t block_begin_ = 0;
  uint64_t block_end_ = 0;
};

}  // namespace

Stream row_major_stream(ReadAt column_major, const Shape& shape, uint64_t element_size,
                        uint64_t window_bytes) {
  return make_stream(static_cast<uint64_t>(shape.num_elements()) * element_size,
                     Transposer(std::move(column_major), shape, element_size, window_bytes));
}

}  // namespace tfckpt::internal
