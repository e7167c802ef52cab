// A tensor whose elements are read, or computed, only when somebody asks for them. It is how
// tensors of any size go from one file to another in bounded memory.

#ifndef TFCKPT_CHECKPOINT_LAZY_TENSOR_H_
#define TFCKPT_CHECKPOINT_LAZY_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/statuses.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/source.h"
#include "tfckpt/tensor.h"

namespace tfckpt::internal {

using Bytes = absl::Span<const uint8_t>;
using MutableBytes = absl::Span<uint8_t>;
using Stream = std::unique_ptr<TensorStream>;

// Whoever makes one says how long it can be read.
struct LazyTensor {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape;
  // What its elements take in a file.
  uint64_t bytes = 0;
  // The parts of a partitioned variable, which are read as one; 0 if stored whole.
  size_t slices = 0;
  // See Checkpoint::readable().
  absl::Status readable;

  // For a fixed-size dtype: its row-major, little-endian bytes, from the start.
  std::function<absl::StatusOr<Stream>()> open;
  // For strings and variants.
  std::function<absl::StatusOr<Tensor>()> load;
  // For a variable, in place of those two: its elements, which several threads may read at once.
  std::shared_ptr<const TensorView> view = nullptr;

  uint64_t count() const { return static_cast<uint64_t>(shape.num_elements()); }
  // "float32 [784, 10]".
  std::string type() const;
};

// A stream of `size` bytes that calls `read`, which may own what it reads from, for
// at most `most` bytes at a time.
template <typename Read>
Stream make_stream(uint64_t size, Read read, size_t most = SIZE_MAX) {
  struct Adapter final : TensorStream {
    Adapter(uint64_t size, Read read, size_t most)
        : left(size), function(std::move(read)), most_at_once(most) {}

    absl::Status read(MutableBytes out) override {
      if (out.size() > left) return out_of_range("read past the end of a tensor");
      left -= out.size();
      absl::Status status;
      for (size_t done = 0; done < out.size() && status.ok();) {
        const MutableBytes piece = out.subspan(done, most_at_once);
        status = function(piece);
        done += piece.size();
      }
      return status;
    }

    uint64_t left;
    Read function;
    size_t most_at_once;
  };
  return std::make_unique<Adapter>(size, std::move(read), most);
}

// Passes a stream's next `size` bytes to `consume`, kStepBytes at a time.
absl::Status drain(TensorStream& stream, uint64_t size,
                   absl::FunctionRef<absl::Status(Bytes)> consume);
// The same for all of a fixed-size tensor. Trust none of the bytes unless this returns OK.
absl::Status drain(const LazyTensor& tensor, absl::FunctionRef<absl::Status(Bytes)> consume);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_LAZY_TENSOR_H_
