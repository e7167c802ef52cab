#include "checkpoint/v2/part.h"

#include <utility>

#include "checkpoint/incremental/incremental_save.h"
#include "checkpoint/v2/part_writer.h"
#include "format/bundle/bundle_index.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

std::string temporary_data_path(const std::string& prefix) {
  return temporary_path(prefix + ".data");
}

std::string PartOptions::data_file(size_t shard) const {
  return shard < data_files.size() ? data_files[shard] : temporary_data_path(prefix);
}

size_t data_files_for(size_t view_count, const IncrementalSave* rows) {
  if (rows == nullptr) return 1;
  return rows->data_files() + (rows->views().size() < view_count ? 1 : 0);
}

absl::StatusOr<Part> write_part(FileSystem& fs, std::vector<ViewRef> views,
                                const PartOptions& options, IncrementalSave* rows) {
  TFCKPT_RETURN_IF_ERROR(check_alignment(options.alignment));
  const std::vector<TensorView*> taken = rows ? rows->views() : std::vector<TensorView*>();
  auto next_taken = taken.begin();
  size_t others = 0;
  uint64_t total = rows ? rows->bytes() : 0;
  TensorView scratch;
  for (const ViewRef view : views) {
    if (next_taken != taken.end() && *next_taken == view.view()) {
      ++next_taken;
    } else {
      views[others++] = view;
      if (options.transfer.progress) total += stored_size(view.get(scratch));
    }
  }

  Progress progress(options.transfer, total);
  PartWriter writer(fs, options);
  if (rows != nullptr) {
    TFCKPT_ASSIGN_OR_RETURN(Part part, rows->write(options, progress));
    writer.start_with(std::move(part));
  }
  if (others > 0) TFCKPT_RETURN_IF_ERROR(writer.add({views.data(), others}, progress));
  TFCKPT_RETURN_IF_ERROR(writer.end_shard());
  progress.finish();
  return writer.finish();
}

absl::StatusOr<std::string> encode_index(const Part& part, int shard_count) {
  const auto entry_at = [&](size_t i) {
    const Piece& piece = part.pieces[i];
    return IndexEntry{piece.name, piece.dtype, &piece.shape, piece.box.get(),
                      Placement{piece.offset, piece.size, piece.shard, piece.masked_crc}};
  };
  return encode_bundle_index(part.pieces.size(), entry_at, shard_count, part.notes);
}

}  // namespace tfckpt::internal
