// Opening reads each file's list of tensors and of blocks. A read then streams every block
// that it needs once, blocks in parallel, and scatters the elements as they are decoded.

#include "checkpoint/v1/v1_checkpoint.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "base/parallel.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/scatter.h"
#include "checkpoint/v1/v1_catalog.h"
#include "checkpoint/windowed_stream.h"
#include "format/v1/messages.h"
#include "io/chunks.h"
#include "tensor/boxes.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// One slice that one target needs.
struct V1Request {
  const V1Tensor* tensor;
  const V1Slice* slice;
  const TensorView* view;
  // What the view holds.
  Box box;

  auto place() const { return std::tie(slice->file, slice->block); }
  uint64_t count() const { return static_cast<uint64_t>(slice->box.shape.num_elements()); }
  uint64_t bytes() const { return count() * std::max<size_t>(dtype_size(tensor->dtype), 1); }
};

// Stores those of a slice's elements from `first` on that the request's view holds.
absl::Status scatter_v1_elements(const V1Request& request, uint64_t first,
                                 std::string_view elements) {
  if (request.view == nullptr) return absl::OkStatus();
  const TensorView& view = *request.view;
  const size_t width = dtype_size(view.dtype);
  if (width != 0) return scatter(request.slice->box, first * width, bytes_of(elements), view);
  const auto store = [&](uint64_t /*from*/, uint64_t to, uint64_t /*count*/) {
    static_cast<std::string*>(view.data)[to] = elements;
    return absl::OkStatus();
  };
  return for_each_run(request.slice->box, request.box, store, first, first + 1);
}

class V1Checkpoint final : public Checkpoint {
 public:
  V1Checkpoint(std::string prefix, V1Catalog catalog)
      : prefix_(std::move(prefix)),
        files_(std::move(catalog.files)),
        tensors_(std::move(catalog.tensors)) {}

  const std::string& prefix() const override { return prefix_; }
  int format_version() const override { return 1; }

  size_t tensor_count() const override { return tensors_.size(); }
  std::string_view name(size_t tensor) const override { return tensors_[tensor].name; }
  DType dtype(size_t tensor) const override { return tensors_[tensor].dtype; }
  Shape shape(size_t tensor) const override { return tensors_[tensor].shape; }

  // V1 records no sizes, so numbers count at their width in memory and strings as nothing.
  StoredTensor describe(size_t index) const override {
    const V1Tensor& tensor = tensors_[index];
    StoredTensor stored{tensor.name, tensor.dtype, tensor.shape, 0, {}};
    for (const V1Slice& slice : tensor.slices) {
      stored.bytes +=
          static_cast<uint64_t>(slice.box.shape.num_elements()) * dtype_size(tensor.dtype);
      if (slice.box.shape != tensor.shape) stored.slices.push_back(slice.box);
    }
    return stored;
  }

  std::vector<StoredFile> files() const override {
    std::vector<StoredFile> files;
    files.reserve(files_.size());
    for (const V1File& file : files_) files.push_back({file.path(), file.size()});
    return files;
  }

  absl::Status check_backed(size_t index, const std::optional<Box>& part) const override {
    const V1Tensor& tensor = tensors_[index];
    const Box box = part.value_or(Box::whole(tensor.shape));
    int64_t covered = 0;
    for (const V1Slice& slice : tensor.slices) {
      const int64_t shared = shared_elements(slice.box, box);
      if (shared > 0 && !slice.backed) {
        return about(tensor, slice,
                     absl::DataLossError(cat("the file is too short for the slice ",
                                             slice.box.to_string(), " that it lists")));
      }
      covered += shared;
    }
    if (covered == box.shape.num_elements()) return absl::OkStatus();
    return absl::DataLossError(cat("tensor ", quote(tensor.name), " in ", printable(prefix_),
                                   ": its slices cover ", covered, " of the ",
                                   box.shape.num_elements(), " elements of ", box.to_string(),
                                   "; the rest was never saved, or is in another file"));
  }

  absl::Status read(absl::Span<const ReadTarget> targets,
                    const TransferOptions& options) const override {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<V1Request> requests, plan(targets));
    std::vector<absl::Span<const V1Request>> blocks;
    uint64_t total = 0;
    for (size_t start = 0, end = 0; start < requests.size(); start = end) {
      for (; end < requests.size() && requests[end].place() == requests[start].place(); ++end) {
        total += requests[end].bytes();
      }
      blocks.emplace_back(&requests[start], end - start);
    }

    Progress progress(options, total);
    const int threads = compute_threads(options.max_threads);
    TFCKPT_RETURN_IF_ERROR(parallel_for(blocks.size(), threads, [&](size_t i, int) {
      TFCKPT_RETURN_IF_ERROR(read_block(blocks[i]));
      for (const V1Request& request : blocks[i]) progress.advance(request.bytes());
      return absl::OkStatus();
    }));
    progress.finish();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<TensorStream>> stream(
      size_t index, const TransferOptions& options) const override {
    TFCKPT_RETURN_IF_ERROR(check_backed(index, std::nullopt));
    // A slice can only be decoded from its start, so each window costs a pass over those
    // that it touches. No slice passes 2 GiB, which keeps that to about eight.
    uint64_t largest = 0;
    for (const V1Slice& slice : tensors_[index].slices) {
      largest = std::max(largest, static_cast<uint64_t>(slice.box.shape.num_elements()));
    }
    const uint64_t window =
        std::clamp<uint64_t>(largest * dtype_size(dtype(index)) / 8, 32 << 20, 256 << 20);
    return open_windowed_stream(*this, index, window, options);
  }

 private:
  absl::Status about(const V1Tensor& tensor, const V1Slice& slice,
                     const absl::Status& status) const {
    if (status.ok()) return status;
    return annotate(status, cat("tensor ", quote(tensor.name), " in ", files_[slice.file].path()));
  }

  // The requests, in the order in which their slices lie in the files.
  absl::StatusOr<std::vector<V1Request>> plan(absl::Span<const ReadTarget> targets) const {
    std::vector<V1Request> requests;
    for (const ReadTarget& target : targets) {
      const V1Tensor& tensor = tensors_[target.tensor];
      const bool has_box = target.view != nullptr && target.view->box;
      const Box box = has_box ? *target.view->box : Box::whole(tensor.shape);
      TFCKPT_RETURN_IF_ERROR(check_backed(target.tensor, box));
      for (const V1Slice& slice : tensor.slices) {
        if (shared_elements(slice.box, box) > 0)
          requests.push_back({&tensor, &slice, target.view, box});
      }
    }
    std::sort(requests.begin(), requests.end(), [](const V1Request& a, const V1Request& b) {
      return std::tie(a.slice->file, a.slice->key) < std::tie(b.slice->file, b.slice->key);
    });
    return requests;
  }

  absl::Status read_block(absl::Span<const V1Request> requests) const {
    size_t next = 0;
    const auto visit = [&](std::string_view key, ByteStream& in,
                           uint64_t size) -> absl::StatusOr<bool> {
      const V1Request& first = requests[next];
      if (key != first.slice->key) return true;
      size_t end = next;
      while (end < requests.size() && requests[end].slice == first.slice) ++end;
      const auto deliver = [&](uint64_t position, std::string_view elements) {
        for (size_t i = next; i < end; ++i) {
          TFCKPT_RETURN_IF_ERROR(scatter_v1_elements(requests[i], position, elements));
        }
        return absl::OkStatus();
      };
      TFCKPT_RETURN_IF_ERROR(
          decode_v1_slice(in, size, first.tensor->dtype, first.count(), deliver));
      next = end;
      return next < requests.size();
    };
    const V1Slice& any = *requests.front().slice;
    absl::Status status = files_[any.file].stream(any.block, visit);
    const V1Request& last = requests[std::min(next, requests.size() - 1)];
    if (next < requests.size() && status.ok()) {
      status =
          absl::DataLossError(cat("its slice ", last.slice->box.to_string(), " is not stored"));
    }
    return about(*last.tensor, *last.slice, status);
  }

  std::string prefix_;
  std::vector<V1File> files_;
  std::vector<V1Tensor> tensors_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Checkpoint>> open_v1_checkpoint(FileSystem& fs,
                                                                     const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(V1Catalog catalog, read_v1_catalog(fs, prefix));
  return std::make_shared<const V1Checkpoint>(prefix, std::move(catalog));
}

}  // namespace tfckpt::internal
