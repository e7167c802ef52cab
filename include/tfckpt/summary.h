// The values that TensorBoard shows, and a set of them for one step.

#ifndef TFCKPT_SUMMARY_H_
#define TFCKPT_SUMMARY_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/internal/bindings.h"
#include "tfckpt/shape.h"
#include "tfckpt/tensor.h"

namespace tfckpt {

// A distribution of values, in buckets.
struct Histogram {
  double min = 0;
  double max = 0;
  double count = 0;
  // NaN when read from TensorFlow 2, which does not record them.
  double sum = 0;
  double sum_squares = 0;
  // counts[i] values lie between limits[i - 1] (or `min`) and limits[i].
  std::vector<double> limits;
  std::vector<double> counts;
};

// One picture.
struct Image {
  int32_t height = 0;
  int32_t width = 0;
  int32_t channels = 0;
  // A PNG file. Other programs may log other formats.
  std::string encoded;
};

// Markdown: one cell if `shape` is a scalar's, a table if it has two axes.
struct Text {
  Shape shape;
  std::vector<std::string> cells;
};

// Something that was read but is none of the other kinds, such as audio.
struct OtherValue {
  std::string plugin;
};

// A tag and what it shows at one step.
struct SummaryValue {
  std::string tag;
  // A later release may add kinds, so give a visitor a case for `auto`.
  std::variant<double, Histogram, Image, Text, OtherValue> data;
};

namespace internal {

// False for Eigen's matrices, tensors and strided vectors, whose data() is not their elements in
// order.
template <typename T, typename = void>
inline constexpr bool kIsInOrder = !kHas<MatrixProbe, T>;
template <typename T>
inline constexpr bool kIsInOrder<T, std::void_t<decltype(T::IsVectorAtCompileTime)>> =
    static_cast<int>(T::IsVectorAtCompileTime) != 0 &&
    static_cast<int>(T::InnerStrideAtCompileTime) == 1;

}  // namespace internal

// A parameter type that borrows real numbers of any dtype for one call: from a
// vector, an array, a span, a Tensor or a braced list.
class Numbers {
 public:
  template <
      typename Container,
      typename T = std::remove_pointer_t<decltype(std::data(std::declval<const Container&>()))>,
      typename = std::enable_if_t<kDTypeOf<T> != DType::kInvalid>>
  Numbers(const Container& values)  // NOLINT(*-explicit-*)
      : Numbers(kDTypeOf<T>, std::data(values), static_cast<size_t>(std::size(values))) {
    static_assert(internal::kIsInOrder<Container>,
                  "a matrix or a strided view may not be row-major: pass a span of its elements");
  }
  Numbers(std::initializer_list<double> values)
      : Numbers(DType::kFloat64, values.begin(), values.size()) {}
  Numbers(const Tensor& tensor)  // NOLINT(*-explicit-*)
      : Numbers(tensor.dtype(), tensor.bytes().data(),
                static_cast<size_t>(tensor.shape().num_elements())) {}
  Numbers(DType dtype, const void* data, size_t size) : dtype_(dtype), data_(data), size_(size) {}

  DType dtype() const { return dtype_; }
  const void* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  DType dtype_;
  const void* data_;
  size_t size_;
};

// For Summary::image.
struct ImageOptions {
  // How many images of the batch are kept. They are tagged "<tag>/image/<i>",
  // or "<tag>/image" if this is 1.
  int max_outputs = 3;
};

// Several values that SummaryWriter::write merges into one event:
//
//   writer.write(Summary().scalar("loss", loss).histogram("weights", w), step);
//
// A tag is any UTF-8 but the empty string, and may appear once. A value with a
// mistake is left out, and status() keeps the first. Not thread-safe.
class TFCKPT_API Summary {
 public:
  // Stored as float32. NaN and the infinities are allowed.
  Summary& scalar(std::string_view tag, double value);

  // Counts `values` in TensorFlow's buckets. They must be finite.
  Summary& histogram(std::string_view tag, Numbers values);

  // `shape` is [batch, height, width, channels], [height, width, channels] or
  // [height, width], with 1, 3 or 4 channels. uint8 pixels are taken as they
  // are. Others are scaled, image by image: the largest becomes 255, or, if any
  // is negative, zero becomes 128. A pixel that is not finite turns red.
  Summary& image(std::string_view tag, Numbers pixels, const Shape& shape,
                 const ImageOptions& options = {});

  // Markdown. Bytes that are not UTF-8 become U+FFFD.
  Summary& text(std::string_view tag, std::string_view markdown);
  Summary& table(std::string_view tag, const std::vector<std::vector<std::string>>& rows);

  // Adds the values of `other`, as "<scope>/<tag>" if there is a scope.
  Summary& merge(const Summary& other, std::string_view scope = {});

  const absl::Status& status() const { return status_; }
  const std::vector<SummaryValue>& values() const { return values_; }
  bool empty() const { return values_.empty(); }

 private:
  Summary& add(SummaryValue value);
  Summary& fail(std::string_view tag, const absl::Status& mistake);

  std::vector<SummaryValue> values_;
  // The hashes of the tags, sorted, so that a repeat is found without a scan.
  std::vector<size_t> tag_hashes_;
  absl::Status status_;
};

}  // namespace tfckpt

#endif  // TFCKPT_SUMMARY_H_
