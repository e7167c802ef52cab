// The extent of a tensor, and of a rectangular part of one.

#ifndef TFCKPT_SHAPE_H_
#define TFCKPT_SHAPE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tfckpt/export.h"

namespace tfckpt {

// One size per axis, outermost first: `{784, 10}`, `{rows, v.size()}`, or `{}`
// for a scalar. Whatever takes a shape refuses one that is not valid().
class TFCKPT_API Shape {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;
  using iterator = const_iterator;

  static constexpr size_t kMaxRank = 254;

  // Lets one braced list mix integer types.
  struct Size {
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    constexpr Size(T size) : value(static_cast<int64_t>(size)) {}  // NOLINT(*-explicit-*)
    int64_t value;
  };

  // Writes the inline storage once. A move copies all of it, and g++ would warn in your code.
  Shape() : sizes_(kInlineRank) { sizes_.clear(); }
  Shape(std::initializer_list<Size> sizes) {
    for (const Size size : sizes) sizes_.push_back(size.value);
  }
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Shape(const std::vector<T>& sizes)  // NOLINT(*-explicit-*)
      : Shape(sizes.begin(), sizes.end()) {}
  template <typename Iterator, typename = std::enable_if_t<!std::is_convertible_v<Iterator, Size>>>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) sizes_.push_back(static_cast<int64_t>(*first));
  }

  size_t rank() const { return sizes_.size(); }
  size_t size() const { return sizes_.size(); }
  bool empty() const { return sizes_.empty(); }
  const_iterator begin() const { return sizes_.data(); }
  const_iterator end() const { return sizes_.data() + sizes_.size(); }
  int64_t operator[](size_t axis) const { return sizes_[axis]; }
  int64_t& operator[](size_t axis) { return sizes_[axis]; }
  void push_back(int64_t size) { sizes_.push_back(size); }

  // The product of the sizes (1 for a scalar), or -1 if one is negative or the
  // product overflows.
  int64_t num_elements() const;
  bool valid() const { return rank() <= kMaxRank && num_elements() >= 0; }

  // "[784, 10]".
  std::string to_string() const;

  friend bool operator==(const Shape& a, const Shape& b) { return a.sizes_ == b.sizes_; }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

 private:
  static constexpr size_t kInlineRank = 4;

  absl::InlinedVector<int64_t, kInlineRank> sizes_;
};

// The part of a tensor that begins at `start` and extends by `shape`.
struct TFCKPT_API Box {
  Shape start;
  Shape shape;

  // The box that covers a whole tensor.
  static Box whole(const Shape& tensor);

  // Part `index` of `count`, when a tensor is cut along `axis` as evenly as can be, with the
  // larger parts first. It does not fit the tensor if there is no such axis or part.
  static Box part(const Shape& tensor, size_t axis, int index, int count);

  // True if it has the tensor's rank and lies inside it.
  bool fits(const Shape& tensor) const;

  // "[3:6, 0:10]".
  std::string to_string() const;

  friend bool operator==(const Box& a, const Box& b) {
    return a.start == b.start && a.shape == b.shape;
  }
  friend bool operator!=(const Box& a, const Box& b) { return !(a == b); }
};

TFCKPT_API std::ostream& operator<<(std::ostream& out, const Shape& shape);
TFCKPT_API std::ostream& operator<<(std::ostream& out, const Box& box);

}  // namespace tfckpt

#endif  // TFCKPT_SHAPE_H_
