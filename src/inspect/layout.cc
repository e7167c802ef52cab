#include "inspect/layout.h"

#include <algorithm>
#include <utility>

namespace tfckpt::internal {

ShownElements::ShownElements(const Shape& shape, std::optional<int64_t> edge)
    : shape_(shape), edge_(edge) {
  for (size_t axis = 0; axis < rank(); ++axis) index_.push_back(first_index(axis));
}

uint64_t ShownElements::count() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < rank(); ++axis) {
    count *= is_cut(axis) ? std::max<int64_t>(2 * *edge_, 1) : shape_[axis];
  }
  return static_cast<uint64_t>(count);
}

uint64_t ShownElements::offset() const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank(); ++axis) offset = offset * shape_[axis] + index_[axis];
  return static_cast<uint64_t>(offset);
}

std::optional<ShownElements::Step> ShownElements::advance() {
  for (size_t axis = rank(); axis-- > 0;) {
    if (++index_[axis] < shape_[axis]) {
      const bool skipped = is_cut(axis) && index_[axis] == *edge_;
      if (skipped) index_[axis] = shape_[axis] - *edge_;
      return Step{axis, skipped};
    }
    index_[axis] = first_index(axis);
  }
  return std::nullopt;
}

ArrayLayout::ArrayLayout(std::ostream& out, ShownElements elements, int64_t line_width)
    : out_(out), elements_(std::move(elements)), line_width_(line_width) {}

void ArrayLayout::add(const std::string& word) {
  if (!std::exchange(started_, true)) open(0);
  put_word(word);
  const std::optional<ShownElements::Step> step = elements_.advance();
  if (!step) return put(std::string(elements_.rank(), ']') + "\n");
  put(std::string(elements_.rank() - 1 - step->axis, ']'));
  separate(step->axis);
  if (step->skipped) skip(step->axis);
  open(step->axis + 1);
}

void ArrayLayout::open(size_t axis) {
  for (; axis < elements_.rank(); ++axis) {
    put("[");
    if (elements_.skips_start()) skip(axis);
  }
}

void ArrayLayout::skip(size_t axis) {
  put_word("...");
  separate(axis);
}

// A space between numbers, a line break between rows, an empty line between matrices.
void ArrayLayout::separate(size_t axis) {
  const size_t inner_axes = elements_.rank() - 1 - axis;
  inner_axes == 0 ? put(" ") : break_line(inner_axes, axis + 1);
}

// Every line leaves room for all the closing brackets, and takes at least one word.
void ArrayLayout::put_word(const std::string& word) {
  const size_t rank = elements_.rank();
  if (column_ > rank && static_cast<int64_t>(column_ + word.size() + rank) > line_width_) {
    break_line(1, rank);
  }
  put(word);
}

void ArrayLayout::put(const std::string& text) {
  const size_t visible = text.find_last_not_of(' ') + 1;
  if (visible > 0) out_ << std::string(std::exchange(spaces_, 0), ' ').append(text, 0, visible);
  spaces_ += text.size() - visible;
  column_ += text.size();
}

void ArrayLayout::break_line(size_t line_feeds, size_t indent) {
  out_ << std::string(line_feeds, '\n');
  column_ = spaces_ = indent;
}

}  // namespace tfckpt::internal
