// Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research; MIT licence): grey
// pictures of clothes, in ten classes.

#ifndef TFCKPT_EXAMPLES_COMMON_DATASET_H_
#define TFCKPT_EXAMPLES_COMMON_DATASET_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace example {

inline constexpr size_t kImageSide = 28;
inline constexpr size_t kPixels = kImageSide * kImageSide;
inline constexpr size_t kClasses = 10;

// Where Debian's dataset-fashion-mnist puts the files.
inline constexpr char kDefaultDataFolder[] = "/usr/share/datasets/fashion-mnist";

struct Batch {
  std::vector<float> images;    // [size, kPixels], from 0 to 1.
  std::vector<uint8_t> labels;  // [size], below kClasses.

  size_t size() const { return labels.size(); }
};

struct Dataset {
  std::vector<uint8_t> images;  // [size, kPixels].
  std::vector<uint8_t> labels;

  size_t size() const { return labels.size(); }
  void append_to(Batch& batch, size_t index) const;
  // `count` examples from `first` on, or as many as are left.
  Batch slice(size_t first, size_t count) const;
};

// Neither part is empty.
struct FashionMnist {
  Dataset train;
  Dataset test;
};

// Reads the four gzipped IDX files in `folder`.
absl::StatusOr<FashionMnist> load_fashion_mnist(const std::string& folder);

// Walks through a dataset, in a new order each epoch. The order follows from the
// epoch's number, so << and >> (for Variables::add_state) need only two numbers.
class DataCursor {
 public:
  Batch next_batch(const Dataset& data, size_t count);

  friend std::ostream& operator<<(std::ostream& out, const DataCursor& cursor);
  friend std::istream& operator>>(std::istream& in, DataCursor& cursor);

 private:
  void shuffle(size_t size);

  uint64_t epoch_ = 0;
  size_t position_ = 0;
  std::vector<size_t> order_;  // Of this epoch; empty until it is needed.
};

}  // namespace example

#endif  // TFCKPT_EXAMPLES_COMMON_DATASET_H_
