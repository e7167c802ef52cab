// Reads tensors of a bundle into views.
//
// A checksum covers a whole tensor or slice, so each one that a view touches is read
// in full. If all of it belongs in one run of plain memory, it is read straight there.
// Otherwise it passes through a worker's buffer, and only the wanted parts are kept.

#include <algorithm>
#include <vector>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "checkpoint/scatter.h"
#include "checkpoint/v2/block_read.h"
#include "checkpoint/v2/copier_bytes.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "format/bundle/byte_order.h"
#include "format/bundle/string_coding.h"
#include "io/chunked_reader.h"
#include "io/files.h"
#include "os/cache.h"
#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A stored tensor or slice, and who wants it.
struct ReadJob {
  const ReadTarget* target = nullptr;
  // Null for a tensor that is stored whole.
  const StoredSlice* slice = nullptr;
};

// With very many tensors, waiting for each view to come from memory is most of the planning.
void prefetch_view(const TensorView* view) {
  if (view == nullptr) return;
  os::prefetch(&view->data);
  os::prefetch(&view->copier);
}

class BundleRead final : RangeSink {
 public:
  explicit BundleRead(const V2Checkpoint& checkpoint)
      : checkpoint_(checkpoint), index_(checkpoint.index()), shards_(checkpoint.shards()) {}

  absl::Status run(absl::Span<const ReadTarget> targets, const TransferOptions& options) {
    reserve_on_huge_pages(jobs_, targets.size());
    reserve_on_huge_pages(ranges_, targets.size());
    for (size_t i = 0; i < targets.size(); ++i) {
      prefetch_view(targets[std::min(i + 8, targets.size() - 1)].view);
      TFCKPT_RETURN_IF_ERROR(plan(targets[i]));
    }

    Progress progress(options, total_);
    const int threads = string_jobs_.size() > 64 ? compute_threads(options.max_threads) : 1;
    TFCKPT_RETURN_IF_ERROR(parallel_for(string_jobs_.size(), threads, [&](size_t i, int) {
      return read_strings(string_jobs_[i], progress);
    }));
    TFCKPT_RETURN_IF_ERROR(read_ranges(absl::MakeSpan(ranges_), *this, options, progress));
    TFCKPT_RETURN_IF_ERROR(check_crcs(jobs_, ranges_));
    const auto explain_block = [&](size_t i, const absl::Status& cause) {
      return shards_.explain(name_of(block_jobs_[i]), placement_of(block_jobs_[i]), cause);
    };
    TFCKPT_RETURN_IF_ERROR(read_blocks(absl::MakeSpan(blocks_), explain_block, options, progress));
    TFCKPT_RETURN_IF_ERROR(check_crcs(block_jobs_, blocks_));
    progress.finish();
    return absl::OkStatus();
  }

 private:
  std::string_view name_of(const ReadJob& job) const { return index_.name(job.target->tensor); }

  const Placement& placement_of(const ReadJob& job) const {
    return job.slice ? job.slice->placement : index_.placement(job.target->tensor);
  }

  Box stored_box(const ReadJob& job) const {
    return job.slice ? job.slice->box : Box::whole(index_.shape(job.target->tensor));
  }

  static bool is_whole_to_whole(const ReadJob& job) { return !job.slice && !job.target->view->box; }

  template <typename Read>
  absl::Status check_crcs(const std::vector<ReadJob>& jobs, const std::vector<Read>& reads) const {
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Placement& placement = placement_of(jobs[i]);
      if (mask_crc(reads[i].crc) == placement.masked_crc) continue;
      return shards_.check_crc(name_of(jobs[i]), placement, reads[i].crc);
    }
    return absl::OkStatus();
  }

  // False if the range is better read in its own order.
  bool add_in_blocks(const ReadJob& job, const ReadRange& range) {
    const StridedCopier* const copier = StridedCopier::of(*job.target->view);
    if (copier == nullptr || index_.big_endian()) return false;
    if (!is_whole_to_whole(job) && !(stored_box(job) == held_box(*job.target->view))) return false;
    const std::optional<BlockRead> read = plan_block_read(*range.file, range.offset, *copier);
    if (!read) return false;
    block_jobs_.push_back(job);
    blocks_.push_back(*read);
    return true;
  }

  absl::Status plan(const ReadTarget& target) {
    if (target.memory != nullptr) {  // holds_plainly() has checked it.
      add({&target, nullptr});
      return absl::OkStatus();
    }
    static const std::optional<Box> kWhole;
    const std::optional<Box>& box = target.view ? target.view->box : kWhole;
    TFCKPT_RETURN_IF_ERROR(checkpoint_.check_backed(target.tensor, box));
    if (box && box->shape.num_elements() == 0) return absl::OkStatus();
    if (index_.slices(target.tensor).empty()) add({&target, nullptr});
    for (const StoredSlice& slice : index_.slices(target.tensor)) {
      if (box ? shared_elements(slice.box, *box) > 0 : slice.box.shape.num_elements() > 0) {
        add({&target, &slice});
      }
    }
    return absl::OkStatus();
  }

  void add(const ReadJob& job) {
    const Placement& placement = placement_of(job);
    const DType dtype = index_.dtype(job.target->tensor);
    total_ += placement.size;
    if (holds_strings(dtype)) {
      string_jobs_.push_back(job);
      return;
    }
    ReadRange range{shards_.of(placement).file.get(), placement.offset, placement.size,
                    static_cast<uint8_t*>(job.target->memory)};
    const TensorView* const view = job.target->view;
    if (view != nullptr && view->copier) {
      if (add_in_blocks(job, range)) return;
      range.preferred_bytes = preferred_call_bytes(*view);
    } else if (view != nullptr && !index_.big_endian() && placement.size != 0) {
      const std::optional<uint64_t> position =
          is_whole_to_whole(job) ? 0 : position_as_one_run(stored_box(job), held_box(*view));
      if (position) {
        range.destination = static_cast<uint8_t*>(view->data) + *position * dtype_size(dtype);
      }
    }
    jobs_.push_back(job);
    ranges_.push_back(range);
  }

  absl::Status take(size_t range, uint64_t offset, absl::Span<uint8_t> bytes) override {
    const ReadJob& job = jobs_[range];
    if (job.target->view == nullptr) return absl::OkStatus();
    const TensorView& view = *job.target->view;
    if (index_.big_endian()) swap_bytes(view.dtype, bytes);
    if (is_whole_to_whole(job)) return store_in_view(view, offset, bytes);
    return scatter(stored_box(job), offset, bytes, view);
  }

  absl::Status explain(size_t range, const absl::Status& cause) override {
    return shards_.explain(name_of(jobs_[range]), placement_of(jobs_[range]), cause);
  }

  absl::Status read_strings(const ReadJob& job, Progress& progress) const {
    const Placement& placement = placement_of(job);
    const Box from = stored_box(job);
    const StoredStrings stored{index_.dtype(job.target->tensor),
                               static_cast<uint64_t>(from.shape.num_elements()), placement.size,
                               placement.masked_crc, index_.big_endian()};
    const auto read = [&](uint64_t offset, absl::Span<uint8_t> out) {
      return read_exactly(*shards_.of(placement).file, "the file", placement.offset + offset, out);
    };
    const TensorView* const view = job.target->view;
    const Box to = view ? held_box(*view) : from;
    const absl::Status status = decode_strings(stored, read, [&](uint64_t position) {
      std::string* element = nullptr;
      if (view == nullptr) return element;
      auto* const elements = static_cast<std::string*>(view->data);
      if (is_whole_to_whole(job)) return elements + position;
      const auto find = [&](uint64_t, uint64_t to_position, uint64_t) {
        element = elements + to_position;
        return absl::OkStatus();
      };
      for_each_run(from, to, find, position, position + 1).IgnoreError();
      return element;
    });
    if (!status.ok()) return shards_.explain(name_of(job), placement, status);
    progress.advance(placement.size);
    return status;
  }

  const V2Checkpoint& checkpoint_;
  const BundleIndex& index_;
  const ShardFiles& shards_;
  uint64_t total_ = 0;
  // Side by side.
  std::vector<ReadJob> jobs_;
  std::vector<ReadRange> ranges_;
  // These too.
  std::vector<ReadJob> block_jobs_;
  std::vector<BlockRead> blocks_;
  std::vector<ReadJob> string_jobs_;
};

}  // namespace

absl::Status V2Checkpoint::read(absl::Span<const ReadTarget> targets,
                                const TransferOptions& options) const {
  return BundleRead(*this).run(targets, options);
}

}  // namespace tfckpt::internal
