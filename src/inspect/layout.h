// Which elements of an array NumPy shows, and the brackets and lines around them.

#ifndef TFCKPT_INSPECT_LAYOUT_H_
#define TFCKPT_INSPECT_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "tfckpt/shape.h"

namespace tfckpt::internal {

// Steps, in row-major order, through the shown elements of an array that has some.
class ShownElements {
 public:
  struct Step {
    // The outermost axis whose index changed.
    size_t axis;
    // The middle of that axis was left out.
    bool skipped;
  };

  // With `edge`, an axis shows only that many items at each end (at least the last).
  ShownElements(const Shape& shape, std::optional<int64_t> edge);

  size_t rank() const { return shape_.rank(); }
  uint64_t count() const;
  // Whether even the first item of each axis is left out.
  bool skips_start() const { return edge_ == 0; }

  // The present element's place among all the array's elements.
  uint64_t offset() const;
  // Nothing after the last element.
  std::optional<Step> advance();

 private:
  bool is_cut(size_t axis) const { return edge_ && shape_[axis] - *edge_ > *edge_; }
  int64_t first_index(size_t axis) const { return skips_start() ? shape_[axis] - 1 : 0; }

  Shape shape_;
  std::optional<int64_t> edge_;
  std::vector<int64_t> index_;
};

// Writes an array of rank 1 or more, a word at a time. A word is one element's padded text.
class ArrayLayout {
 public:
  ArrayLayout(std::ostream& out, ShownElements elements, int64_t line_width);

  // Takes one word for each shown element, and ends the text after the last.
  void add(const std::string& word);

 private:
  void open(size_t axis);
  void skip(size_t axis);
  void separate(size_t axis);
  void put_word(const std::string& word);
  void put(const std::string& text);
  void break_line(size_t line_feeds, size_t indent);

  std::ostream& out_;
  ShownElements elements_;
  const int64_t line_width_;
  bool started_ = false;
  size_t column_ = 0;
  // Counted in `column_` but held back, since a line does not end in spaces.
  size_t spaces_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INSPECT_LAYOUT_H_
