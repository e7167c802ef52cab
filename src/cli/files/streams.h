// Making and draining streams of tensor bytes.

#ifndef TFCKPT_CLI_FILES_STREAMS_H_
#define TFCKPT_CLI_FILES_STREAMS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "cli/files/tensor_file.h"

namespace tfckpt::cli {

using Bytes = absl::Span<const uint8_t>;
using MutableBytes = absl::Span<uint8_t>;
using Consumer = std::function<absl::Status(Bytes)>;

// The unit of long work: a multiple of every element size that stays in the CPU's cache.
inline constexpr size_t kChunkBytes = 256 << 10;

// A stream of `size` bytes that calls `read`, which may own what it reads from, for
// at most `most` bytes at a time.
template <typename Read>
Stream make_stream(uint64_t size, Read read, size_t most = SIZE_MAX) {
  struct Adapter final : TensorStream {
    Adapter(uint64_t size, Read read, size_t most)
        : left(size), function(std::move(read)), most_at_once(most) {}

    absl::Status read(MutableBytes out) override {
      if (out.size() > left) return absl::OutOfRangeError("read past the end of a tensor");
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

// Passes the next `size` bytes to `consume`, a chunk at a time.
absl::Status drain(TensorStream& stream, uint64_t size, const Consumer& consume);

// Passes all of a fixed-size tensor to `consume`. Trust none of it unless this returns OK.
absl::Status drain(const LazyTensor& tensor, const Consumer& consume);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_STREAMS_H_
