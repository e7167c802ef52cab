#include "common/dataset.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <istream>
#include <memory>
#include <numeric>
#include <ostream>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "tfckpt/status_macros.h"

namespace example {
namespace {

absl::StatusOr<std::vector<uint8_t>> gunzip(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    return absl::NotFoundError(absl::StrFormat(
        "cannot open %s: %s. Install Debian's package dataset-fashion-mnist, or pass --data with "
        "a folder that holds Fashion-MNIST's four .gz files",
        path, std::strerror(errno)));
  }
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> chunk(1 << 18);
  int count = 0;
  while ((count = gzread(file.get(), chunk.data(), static_cast<unsigned>(chunk.size()))) > 0) {
    bytes.insert(bytes.end(), chunk.data(), chunk.data() + count);
  }
  int code = Z_OK;
  const char* why = gzerror(file.get(), &code);  // It names the file.
  if (code != Z_OK) return absl::DataLossError(absl::StrFormat("cannot read %s", why));
  return bytes;
}

// An IDX file of bytes is 0, 0, 8, the rank, each size as four big-endian bytes,
// and then the elements. Gives those, if the shape is [n] followed by `row`.
absl::StatusOr<std::vector<uint8_t>> read_idx(const std::string& path,
                                              const std::vector<size_t>& row) {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<uint8_t> bytes, gunzip(path));
  const auto word = [&](size_t index) {
    size_t value = 0;
    for (size_t i = 0; i < 4; ++i) value = value << 8 | bytes[4 * index + i];
    return value;
  };
  const size_t rank = 1 + row.size();
  const size_t header = 4 * (1 + rank);
  bool fits = bytes.size() >= header && word(0) == 0x800 + rank;
  for (size_t axis = 0; fits && axis < row.size(); ++axis) fits = word(2 + axis) == row[axis];
  if (!fits) {
    return absl::InvalidArgumentError(absl::StrFormat("%s is not an IDX file of %s", path,
                                                      row.empty() ? "labels" : "28x28 images"));
  }
  uint64_t expected = word(1);
  for (const size_t size : row) expected *= size;
  if (bytes.size() - header != expected) {
    return absl::DataLossError(absl::StrFormat("%s holds %d bytes of data, but its header says %d",
                                               path, bytes.size() - header, expected));
  }
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(header));
  return bytes;
}

absl::StatusOr<Dataset> load_part(const std::string& stem) {
  const std::string images = stem + "-images-idx3-ubyte.gz";
  const std::string labels = stem + "-labels-idx1-ubyte.gz";
  Dataset data;
  TFCKPT_ASSIGN_OR_RETURN(data.images, read_idx(images, {kImageSide, kImageSide}));
  TFCKPT_ASSIGN_OR_RETURN(data.labels, read_idx(labels, {}));
  if (data.labels.empty() || data.images.size() != data.size() * kPixels) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has %d images and %s has %d labels; they must be as many, and at least one", images,
        data.images.size() / kPixels, labels, data.size()));
  }
  const uint8_t highest = *std::max_element(data.labels.begin(), data.labels.end());
  if (highest >= kClasses) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has the label %d, but there are %d classes", labels, highest, kClasses));
  }
  return data;
}

}  // namespace

void Dataset::append_to(Batch& batch, size_t index) const {
  for (size_t i = 0; i < kPixels; ++i) {
    batch.images.push_back(static_cast<float>(images[index * kPixels + i]) / 255);
  }
  batch.labels.push_back(labels[index]);
}

Batch Dataset::slice(size_t first, size_t count) const {
  Batch batch;
  for (size_t i = first; i < size() && batch.size() < count; ++i) append_to(batch, i);
  return batch;
}

absl::StatusOr<FashionMnist> load_fashion_mnist(const std::string& folder) {
  FashionMnist data;
  TFCKPT_ASSIGN_OR_RETURN(data.train, load_part(folder + "/train"));
  TFCKPT_ASSIGN_OR_RETURN(data.test, load_part(folder + "/t10k"));
  return data;
}

Batch DataCursor::next_batch(const Dataset& data, size_t count) {
  Batch batch;
  while (batch.size() < count) {
    if (position_ >= data.size()) {
      ++epoch_;
      position_ = 0;
      order_.clear();
    }
    if (order_.size() != data.size()) shuffle(data.size());
    data.append_to(batch, order_[position_++]);
  }
  return batch;
}

// Not std::shuffle, whose result differs between standard libraries.
void DataCursor::shuffle(size_t size) {
  order_.resize(size);
  std::iota(order_.begin(), order_.end(), size_t{0});
  std::mt19937_64 rng(epoch_);
  for (size_t i = size; i > 1; --i) std::swap(order_[i - 1], order_[rng() % i]);
}

std::ostream& operator<<(std::ostream& out, const DataCursor& cursor) {
  return out << cursor.epoch_ << ' ' << cursor.position_;
}

std::istream& operator>>(std::istream& in, DataCursor& cursor) {
  cursor.order_.clear();
  return in >> cursor.epoch_ >> cursor.position_;
}

}  // namespace example
