// A TensorStream for a format whose bytes cannot be read from the middle.

#ifndef TFCKPT_CHECKPOINT_WINDOWED_STREAM_H_
#define TFCKPT_CHECKPOINT_WINDOWED_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "checkpoint/checkpoint.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

// Reads a tensor of a fixed-size dtype as one box after another, each of at most
// `window_bytes` (or one element). `checkpoint` must outlive the stream.
std::unique_ptr<TensorStream> open_windowed_stream(const Checkpoint& checkpoint, size_t tensor,
                                                   uint64_t window_bytes, TransferOptions options);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_WINDOWED_STREAM_H_
