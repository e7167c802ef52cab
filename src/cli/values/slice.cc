#include "cli/values/slice.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// What is taken from one axis.
struct AxisRange {
  int64_t size = 0;
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
  // It was given one index, and is not an axis of the result.
  bool dropped = false;
};

absl::StatusOr<AxisRange> parse_axis(const std::string& text, int64_t size) {
  std::vector<std::optional<int64_t>> numbers;
  for (const absl::string_view part : absl::StrSplit(text, ':')) {
    numbers.emplace_back();
    if (absl::StripAsciiWhitespace(part).empty() && !text.empty() && numbers.size() <= 3) continue;
    if (numbers.size() > 3 || !absl::SimpleAtoi(part, &numbers.back().emplace())) {
      return absl::InvalidArgumentError(quote(text) + " is neither an index nor start:stop:step");
    }
  }
  const auto from_start = [size](int64_t index) { return index < 0 ? index + size : index; };
  const int64_t first = from_start(numbers[0].value_or(0));
  if (numbers.size() == 1) {
    if (first >= 0 && first < size) return AxisRange{size, first, 1, 1, true};
    return absl::OutOfRangeError(
        absl::StrCat("index ", text, " is outside an axis of size ", size));
  }
  numbers.resize(3);
  const int64_t start = std::clamp<int64_t>(first, 0, size);
  const int64_t stop = std::clamp<int64_t>(from_start(numbers[1].value_or(size)), 0, size);
  const int64_t step = numbers[2].value_or(1);
  if (step < 1) return absl::InvalidArgumentError("a step must be positive");
  return AxisRange{size, start, step, stop > start ? (stop - start - 1) / step + 1 : 0};
}

absl::StatusOr<std::vector<AxisRange>> parse_index(absl::string_view index, const Shape& shape) {
  index = absl::StripSuffix(absl::StripPrefix(absl::StripAsciiWhitespace(index), "["), "]");
  std::vector<std::string> parts = absl::StrSplit(index, ',');
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  if (parts.back().empty()) parts.pop_back();

  auto rest = std::find(parts.begin(), parts.end(), "...");
  if (rest != parts.end()) rest = parts.erase(rest);
  if (parts.size() > shape.rank()) return absl::InvalidArgumentError("there are too many indices");
  parts.insert(rest, shape.rank() - parts.size(), ":");

  std::vector<AxisRange> ranges;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    TFCKPT_ASSIGN_OR_RETURN(ranges.emplace_back(), parse_axis(parts[axis], shape[axis]));
  }
  return ranges;
}

// The place in the whole tensor of the slice's element number `place`.
uint64_t place_in_whole(const std::vector<AxisRange>& ranges, uint64_t place) {
  auto rest = static_cast<int64_t>(place);
  int64_t result = 0;
  int64_t stride = 1;
  for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
    result += (range->start + rest % range->count * range->step) * stride;
    rest /= range->count;
    stride *= range->size;
  }
  return static_cast<uint64_t>(result);
}

class SliceReader {
 public:
  SliceReader(Stream whole, const LazyTensor& tensor, std::vector<AxisRange> ranges, uint64_t count)
      : whole_(std::move(whole)),
        ranges_(std::move(ranges)),
        size_(dtype_size(tensor.dtype)),
        whole_bytes_(tensor.count() * size_),
        count_(count) {}

  absl::Status operator()(MutableBytes out) {
    for (size_t at = 0; at < out.size(); at += size_) {
      const uint64_t offset = place_in_whole(ranges_, given_++) * size_;
      TFCKPT_RETURN_IF_ERROR(read_past(offset));
      std::memcpy(&out[at], &chunk_[chunk_.size() - (chunk_end_ - offset)], size_);
    }
    return given_ == count_ ? read_past(whole_bytes_ - 1) : absl::OkStatus();
  }

 private:
  absl::Status read_past(uint64_t offset) {
    for (; chunk_end_ <= offset; chunk_end_ += chunk_.size()) {
      chunk_.resize(std::min<uint64_t>(whole_bytes_ - chunk_end_, kStepBytes));
      TFCKPT_RETURN_IF_ERROR(whole_->read(absl::MakeSpan(chunk_)));
    }
    return absl::OkStatus();
  }

  Stream whole_;
  std::vector<AxisRange> ranges_;
  size_t size_;
  uint64_t whole_bytes_;
  uint64_t count_;
  uint64_t given_ = 0;
  std::vector<uint8_t> chunk_;
  uint64_t chunk_end_ = 0;
};

}  // namespace

absl::StatusOr<LazyTensor> slice_tensor(const LazyTensor& tensor, const std::string& index) {
  const absl::StatusOr<std::vector<AxisRange>> parsed = parse_index(index, tensor.shape);
  if (!parsed.ok()) {
    return annotate(parsed.status(), absl::StrCat("cannot slice ", quote(tensor.name), " ",
                                                  tensor.shape.to_string(), " by ", quote(index)));
  }
  LazyTensor part = tensor;
  part.shape = {};
  for (const AxisRange& range : *parsed) {
    if (!range.dropped) part.shape.push_back(range.count);
  }
  const uint64_t count = part.count();
  part.bytes = count * dtype_size(part.dtype);
  part.open = [tensor, ranges = *parsed, count]() -> absl::StatusOr<Stream> {
    TFCKPT_ASSIGN_OR_RETURN(Stream whole, tensor.open());
    return make_stream(count * dtype_size(tensor.dtype),
                       SliceReader(std::move(whole), tensor, ranges, count));
  };
  part.load = [tensor, ranges = *parsed, count, shape = part.shape]() -> absl::StatusOr<Tensor> {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor whole, tensor.load());
    TFCKPT_ASSIGN_OR_RETURN(const auto strings, whole.values<std::string>());
    return Tensor::create(tensor.dtype, shape, [&](void* elements) {
      for (uint64_t i = 0; i < count; ++i) {
        static_cast<std::string*>(elements)[i] = strings[place_in_whole(ranges, i)];
      }
      return absl::OkStatus();
    });
  };
  return part;
}

}  // namespace tfckpt::cli
