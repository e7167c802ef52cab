// Saves frozen and incremental tensors at the cost of what changed.
//
// TensorFlow's index may give a tensor as slices, each with a data file, an offset and a checksum
// of its own. So rows that have not changed stay where they are, in files of the previous
// checkpoint, the *base*, and those files get a second name under the new prefix. Each checkpoint
// is whole, and can be deleted alone. A frozen tensor is one that is never cut into slices.
//
//   choose   hash the rows, and compare         changed_rows.h, stored_table.h
//            check a part of the base's files   base_files.h
//            keep within bounds                 row_plan.h
//   write    the fresh rows, and their hashes   row_writer.h
//            the new names                      io/shared_file.h
//
// Every hash is of bytes that were written to a file or read from one, never of a variable.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_INCREMENTAL_SAVE_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_INCREMENTAL_SAVE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "checkpoint/incremental/base_files.h"
#include "checkpoint/incremental/tracked_tensor.h"
#include "io/chunks.h"

namespace tfckpt::internal {

// What one process remembers from save to save.
struct RowTracker {
  struct Base {
    std::string prefix;
    std::vector<SharedFile> files;
    // By TrackedTensor::key().
    std::map<std::string, StoredTable> tables;
  };

  // A save takes this out, and puts its own here only once it has committed. So after any failure
  // there is none, and the next save reads the base back.
  Base base;
  bool links_work = false;
  bool warned_of_links = false;
  bool warned_of_whole_tables = false;
};

// The calls come in this order, from one thread at a time. After an error it can only be destroyed.
class IncrementalSave {
 public:
  // Takes on the views for which is_tracked() holds; they must stay where they are. Null if there
  // are none. The data files of `options` are not used.
  static absl::StatusOr<std::unique_ptr<IncrementalSave>> begin(FileSystem& fs, RowTracker& tracker,
                                                                absl::Span<TensorView> views,
                                                                const PartOptions& options);

  // Those views, in their order.
  std::vector<TensorView*> views() const;

  // Finds what must be written, and narrows each view to that. Nothing else of the variables is
  // read afterwards. `base` is a prefix, or empty. `ranks` processes share the bounds.
  absl::Status choose(const std::string& base, int ranks);
  // How many data files write() makes, and the size of the tensors.
  size_t data_files() const;
  uint64_t bytes() const;

  // Makes the first data files of `options`. A failure leaves no temporary one.
  absl::StatusOr<Part> write(const PartOptions& options, Progress& progress);

  // Says that the checkpoint has been committed, with those files from `first_shard` on.
  void committed(int first_shard, int shard_count);

 private:
  IncrementalSave(FileSystem& fs, RowTracker& tracker, std::vector<TrackedTensor> tensors,
                  PartOptions options);

  bool can_share_with(const std::string& base);
  bool recall(const std::string& base);
  void warn_of_whole_writes(const std::vector<std::vector<ByteSpan>>& changed,
                            const std::string& base);
  void plan(std::vector<std::vector<ByteSpan>> changed, int ranks);
  absl::Status write_rows(const PartOptions& options, Progress& progress, Part& part);
  void list_pieces(size_t count, std::vector<Piece>& pieces);
  absl::Status share_kept_files(Part& part);
  void warn_of_links(const absl::Status& failure);

  FileSystem& fs_;
  RowTracker& tracker_;
  std::vector<TrackedTensor> tensors_;
  const PartOptions options_;
  std::optional<BaseFiles> base_;
  // The new checkpoint's files are so many of the base, and then one for each of those lists.
  // Frozen tensors have their own, which the rows of tables leave no dead bytes in.
  uint32_t kept_files_ = 0;
  std::vector<std::vector<TrackedTensor*>> fresh_files_;
  std::vector<SharedFile> written_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_INCREMENTAL_SAVE_H_
