// A frozen or incremental tensor on its way through one save.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_TRACKED_TENSOR_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_TRACKED_TENSOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/incremental/row_plan.h"
#include "checkpoint/incremental/stored_table.h"
#include "checkpoint/v2/part.h"
#include "tensor/views.h"

namespace tfckpt::internal {

// Whether a Saver keeps hashes of the view, and writes only what changed.
inline bool is_tracked(const TensorView& view) {
  return (view.frozen || view.incremental) && element_count(view) != 0;
}

struct TrackedTensor {
  // `view` must outlive the result. If it holds strings, it is pointed at their stored form.
  static absl::StatusOr<TrackedTensor> of(TensorView& view);

  // The same from save to save, while the table grows or shrinks.
  std::string key() const;

  // Makes the view a flat one of the plan's fresh bytes and no others, end to end. It copies
  // nothing.
  void narrow_view() const;

  // Appends a piece for each of the stored extents, which cover the tensor. They may still be on
  // their way to the file.
  void append_pieces(std::vector<Piece>& pieces) const;
  // Gives those pieces what is known only once all are written: their checksums, and any NaN.
  void complete_pieces(bool find_nan, absl::Span<Piece> pieces) const;

  TensorView* view = nullptr;
  // What the view held at first, with its stored size. Only strings have their checksum here.
  Piece whole;
  StoredTable stored;
  TablePlan plan;
  // This Saver's last save stored it with another size.
  bool resized = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_TRACKED_TENSOR_H_
