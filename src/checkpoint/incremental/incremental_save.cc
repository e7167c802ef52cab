#include "checkpoint/incremental/incremental_save.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/buffer.h"
#include "base/erase.h"
#include "base/parallel.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/incremental/changed_rows.h"
#include "checkpoint/incremental/row_writer.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

IncrementalSave::IncrementalSave(FileSystem& fs, RowTracker& tracker,
                                 std::vector<TrackedTensor> tensors, PartOptions options)
    : fs_(fs),
      tracker_(tracker),
      tensors_(std::move(tensors)),
      options_(std::move(options)),
      base_(std::in_place, fs, absl::MakeSpan(tensors_), options_) {}

absl::StatusOr<std::unique_ptr<IncrementalSave>> IncrementalSave::begin(
    FileSystem& fs, RowTracker& tracker, absl::Span<TensorView> views, const PartOptions& options) {
  std::vector<TrackedTensor> tensors;
  for (TensorView& view : views) {
    if (!is_tracked(view)) continue;
    TFCKPT_ASSIGN_OR_RETURN(TrackedTensor tensor, TrackedTensor::of(view));
    tensors.push_back(std::move(tensor));
  }
  if (tensors.empty()) {
    tracker.base = {};
    return nullptr;
  }
  return std::unique_ptr<IncrementalSave>(
      new IncrementalSave(fs, tracker, std::move(tensors), options));
}

std::vector<TensorView*> IncrementalSave::views() const {
  std::vector<TensorView*> views;
  views.reserve(tensors_.size());
  for (const TrackedTensor& tensor : tensors_) views.push_back(tensor.view);
  return views;
}

void IncrementalSave::warn_of_links(const absl::Status& failure) {
  if (absl::IsUnimplemented(failure) && std::exchange(tracker_.warned_of_links, true)) return;
  warn("writing frozen and incremental variables in full, since checkpoints in ",
       directory_name(options_.prefix), " cannot share files: ", failure.message());
}

// It must be known now, while all the rows can still be had.
bool IncrementalSave::can_share_with(const std::string& base) {
  if (base.empty()) return false;
  if (tracker_.links_work || is_bucket(fs_)) return true;
  const std::string trial = temporary_data_path(options_.prefix);
  const absl::Status linked = fs_.link(index_path(base), trial);
  // If it stays, it goes with the leftovers of earlier saves.
  if (!absl::IsUnimplemented(linked)) fs_.remove(trial).IgnoreError();
  if (!linked.ok() && !absl::IsNotFound(linked)) warn_of_links(linked);
  return tracker_.links_work = linked.ok();
}

// Gives the tensors what the last save knew of them. False if that does not describe `base`.
bool IncrementalSave::recall(const std::string& base) {
  RowTracker::Base known = std::exchange(tracker_.base, {});
  if (known.prefix != base) return false;
  for (TrackedTensor& tensor : tensors_) {
    auto table = known.tables.extract(tensor.key());
    if (!table) return false;
    const std::vector<Extent>& extents = table.mapped().extents;
    tensor.resized = !extents.empty() && extents.back().end != tensor.whole.size;
    if (table.mapped().unit() == tensor.stored.unit()) tensor.stored = std::move(table.mapped());
  }
  return base_->reopen(std::move(known.files));
}

// Tells of the marks that save less than their user must expect.
void IncrementalSave::warn_of_whole_writes(const std::vector<std::vector<ByteSpan>>& changed,
                                           const std::string& base) {
  // A pattern may well take in counters and other small tensors.
  constexpr uint64_t kSmallestTable = uint64_t{1} << 20;
  std::vector<std::string> thawed;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (changed[i].empty() && !tensors_[i].resized) continue;
    const Piece& whole = tensors_[i].whole;
    if (!tensors_[i].view->incremental) {
      thawed.push_back(whole.name);
    } else if (whole.size >= kSmallestTable && !tensorflow_joins(whole.dtype, whole.shape.rank()) &&
               !std::exchange(tracker_.warned_of_whole_tables, true)) {
      warn("the incremental variable ", quote(whole.name),
           " is written whole whenever it changes, since TensorFlow cannot join slices of ",
           describe_type(whole.dtype, whole.shape));
    }
  }
  if (!thawed.empty()) {
    warn("the frozen variable", thawed.size() > 1 ? "s " : " ", quote_list(thawed),
         " changed since ", base, ", and will be written again");
  }
}

absl::Status IncrementalSave::choose(const std::string& base, int ranks) {
  bool recalled = false;
  if (can_share_with(base)) {
    recalled = recall(base);
    if (!recalled) TFCKPT_RETURN_IF_ERROR(base_->read_back(base));
  }
  tracker_.base = {};
  std::vector<std::vector<ByteSpan>> changed;
  const auto find_changes = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(changed, find_changed_rows(tensors_, options_.transfer.max_threads));
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(recalled ? base_->check_next_part(find_changes) : find_changes());
  warn_of_whole_writes(changed, base);
  plan(std::move(changed), ranks);
  return absl::OkStatus();
}

void IncrementalSave::plan(std::vector<std::vector<ByteSpan>> changed, int ranks) {
  std::vector<TableChange> tables;
  tables.reserve(tensors_.size());
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const StoredTable& stored = tensors_[i].stored;
    tables.push_back(
        {tensors_[i].whole.size, stored.unit(), stored.extents, std::move(changed[i])});
  }
  std::vector<uint64_t> sizes;
  for (const SharedFile& file : base_->files()) sizes.push_back(file.info.size);
  RowBounds bounds = RowBounds::of(bytes(), ranks);
  bounds.dead_bytes += tensors_.size() * (options_.alignment - 1);  // Padding.
  std::vector<TablePlan> plans = plan_rows(tables, sizes, bounds);

  fresh_files_.resize(2);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    TrackedTensor& tensor = tensors_[i];
    tensor.plan = std::move(plans[i]);
    if (!tensor.plan.fresh.empty()) fresh_files_[tensor.view->frozen ? 0 : 1].push_back(&tensor);
    tensor.narrow_view();
    tensor.stored.extents = std::move(tensor.plan.kept);
  }
  erase_where(fresh_files_, [](const auto& tensors) { return tensors.empty(); });
  base_->drop_unused();
  kept_files_ = static_cast<uint32_t>(base_->files().size());
}

size_t IncrementalSave::data_files() const { return kept_files_ + fresh_files_.size(); }

uint64_t IncrementalSave::bytes() const {
  uint64_t total = 0;
  for (const TrackedTensor& tensor : tensors_) total += tensor.whole.size;
  return total;
}

// A file that cannot be linked is copied: its rows may no longer be in memory. The copy starts
// with one name, which also gets past a limit on their number.
absl::Status IncrementalSave::share_kept_files(Part& part) {
  std::vector<absl::Status> outcomes(kept_files_);
  TFCKPT_RETURN_IF_ERROR(
      parallel_for(outcomes.size(), sharing_threads(fs_, options_.transfer), [&](size_t i, int) {
        outcomes[i] = share_file(fs_, base_->files()[i], part.shards[i]);
        return absl::OkStatus();
      }));
  absl::Status failure;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].ok()) continue;
    TFCKPT_RETURN_IF_ERROR(base_->copy(i, part.shards[i]));
    part.bytes_written += base_->files()[i].info.size;
    failure.Update(outcomes[i]);
  }
  if (absl::IsUnimplemented(failure)) tracker_.links_work = false;
  if (!failure.ok()) warn_of_links(failure);
  return absl::OkStatus();
}

// Adds the pieces, and finds the checksums of the kept extents that were cut. That needs nothing of
// the fresh rows but their places.
void IncrementalSave::list_pieces(size_t count, std::vector<Piece>& pieces) {
  reserve_on_huge_pages(pieces, count + count / 16 + 16);  // The other tensors follow.
  for (TrackedTensor& tensor : tensors_) {
    for (Extent& extent : tensor.stored.extents) {
      if (extent.file < kept_files_ && !extent.crc) extent.crc = tensor.stored.crc_of(extent);
    }
    tensor.append_pieces(pieces);
  }
}

// Writes the files of fresh rows, and gives `part` its pieces.
absl::Status IncrementalSave::write_rows(const PartOptions& options, Progress& progress,
                                         Part& part) {
  for (uint32_t i = 0; i < fresh_files_.size(); ++i)
    place_fresh_rows(fresh_files_[i], kept_files_ + i, options.alignment);
  const auto write_files = [&]() -> absl::Status {
    for (uint32_t i = 0; i < fresh_files_.size(); ++i) {
      const uint32_t file = kept_files_ + i;
      TFCKPT_RETURN_IF_ERROR(
          write_fresh_rows(fs_, fresh_files_[i], file, part.shards[file], options, progress));
    }
    return absl::OkStatus();
  };
  size_t count = 0;
  for (const TrackedTensor& tensor : tensors_) count += tensor.stored.extents.size();
  const bool worth_a_thread = count >= 1000;
  TFCKPT_RETURN_IF_ERROR(
      side_by_side(worth_a_thread ? options.transfer.max_threads : 1, write_files, [&] {
        list_pieces(count, part.pieces);
        return absl::OkStatus();
      }));

  absl::Span<Piece> left = absl::MakeSpan(part.pieces);
  for (const TrackedTensor& tensor : tensors_) {
    tensor.complete_pieces(options.find_nan, left.first(tensor.stored.extents.size()));
    left.remove_prefix(tensor.stored.extents.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<Part> IncrementalSave::write(const PartOptions& options, Progress& progress) {
  Part part;
  for (size_t i = 0; i < data_files(); ++i) part.shards.push_back(options.data_file(i));
  absl::Cleanup remove_temporaries = [&] {
    for (const std::string& path : part.shards) {
      if (!temporary_stem(path).empty()) remove_quietly(fs_, path);
    }
  };
  part.bytes = part.bytes_written = bytes();
  for (TrackedTensor& tensor : tensors_) {
    for (const Extent& extent : tensor.stored.extents) part.bytes_written -= extent.size();
    tensor.stored.resize(tensor.whole.size);
  }
  progress.advance(part.bytes - part.bytes_written);

  // The rows come first, since the training thread may be waiting for them to be read.
  TFCKPT_RETURN_IF_ERROR(write_rows(options, progress, part));
  TFCKPT_RETURN_IF_ERROR(share_kept_files(part));

  written_ = base_->files();
  written_.resize(part.shards.size());
  base_.reset();
  TFCKPT_RETURN_IF_ERROR(
      parallel_for(written_.size(), sharing_threads(fs_, options_.transfer), [&](size_t i, int) {
        TFCKPT_ASSIGN_OR_RETURN(written_[i].info, fs_.stat(part.shards[i]));
        return absl::OkStatus();
      }));
  std::move(remove_temporaries).Cancel();
  return part;
}

void IncrementalSave::committed(int first_shard, int shard_count) {
  RowTracker::Base base{options_.prefix, std::move(written_), {}};
  for (SharedFile& file : base.files)
    file.path = shard_path(base.prefix, first_shard++, shard_count);
  for (TrackedTensor& tensor : tensors_)
    base.tables.emplace(tensor.key(), std::move(tensor.stored));
  tracker_.base = std::move(base);
}

}  // namespace tfckpt::internal
