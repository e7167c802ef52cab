// The tensors that a command works on: those of a checkpoint of any format, or ones made of them.

#ifndef TFCKPT_CLI_TENSOR_LIST_H_
#define TFCKPT_CLI_TENSOR_LIST_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/lazy_tensor.h"
#include "io/chunks.h"
#include "tfckpt/checkpoint_reader.h"

namespace tfckpt::cli {

using internal::Bytes;
using internal::kStepBytes;
using internal::LazyTensor;
using internal::make_stream;
using internal::MutableBytes;
using internal::Stream;

struct TensorList {
  // Takes any path that CheckpointReader::open() does, and reads only the index or header.
  static absl::StatusOr<TensorList> open(const std::string& path,
                                         const ReaderOptions& options = {});

  const internal::Checkpoint& checkpoint() const { return internal::Checkpoint::of(*reader); }
  // The prefix or file that the path led to.
  const std::string& path() const { return reader->prefix(); }

  // Whether a name matches; see tfckpt/names.h.
  bool has_match(const std::string& pattern) const;
  // `tensor.readable`, with the tensor and the file named in every error.
  absl::Status check_readable(const LazyTensor& tensor) const;
  // Null unless there is a tensor of exactly this name.
  const LazyTensor* find_exact(const std::string& name) const;
  // For a name that a person typed. NotFound suggests others.
  absl::StatusOr<LazyTensor> find(const std::string& name) const;

  std::shared_ptr<const CheckpointReader> reader;
  // One for each tensor of the checkpoint, in its order. They can be read while `reader` lives.
  std::vector<LazyTensor> tensors;
  // From each further name of a tied weight to its place in `tensors`; see checkpoint/ties.h.
  std::map<std::string, size_t> ties = {};
};

// The sum, or the largest number if that overflows.
uint64_t saturating_add(uint64_t a, uint64_t b);
uint64_t total_bytes(const std::vector<LazyTensor>& tensors);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_TENSOR_LIST_H_
