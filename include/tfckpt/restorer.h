// Fills variables from a checkpoint: all of them, or a warm start.

#ifndef TFCKPT_RESTORER_H_
#define TFCKPT_RESTORER_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/internal/transform_function.h"
#include "tfckpt/mapping.h"
#include "tfckpt/names.h"
#include "tfckpt/path.h"
#include "tfckpt/tensor.h"
#include "tfckpt/transfer.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// Makes a variable's new value from the `stored` tensor and a copy of its
// `current` value. The result must have the dtype and shape of `current`.
// It is a std::function, or with libc++ a class derived from one. To make one
// without RTTI needs libstdc++ 11 or later, or libc++.
//
// A restore streams the two below, in bounded memory and into slices too. Any other function, even
// one that only calls them, gets whole copies and cannot fill a slice.
using Transform = internal::TransformFunction<absl::StatusOr<Tensor>(const Tensor& stored,
                                                                     const Tensor& current)>;

// Reorders the axes: axis i of the result is `axes[i]` of the stored tensor. No
// axes reverses them, which transposes a matrix.
TFCKPT_API Transform transpose(std::vector<int> axes = {});

// Takes the stored values where the two shapes overlap and keeps the current ones
// elsewhere, as for a vocabulary that has grown.
TFCKPT_API Transform copy_overlap();

// Patterns (see names.h) are matched against the variables' names.
struct RestoreOptions {
  // Leave the variables that the checkpoint lacks as they are. Finding none at
  // all is still an error.
  bool allow_missing = false;

  // Leave the variables that have another shape there as they are.
  bool allow_shape_mismatch = false;

  // Convert between floating-point dtypes.
  bool cast_floats = false;

  // Leave every variable untouched on any failure, at the price of a second copy
  // in memory. Otherwise damage that is found on the way leaves them undefined. Only a
  // failure of your own Source, Copier or >> while the values are put in place still does.
  bool all_or_nothing = false;

  // From a variable's name to its name in the checkpoint.
  Renaming rename;

  // Patterns of variables to leave alone.
  std::vector<std::string> exclude;

  // Patterns with their transforms; the first that matches applies. One that matches no variable
  // gets a warning.
  std::vector<std::pair<std::string, Transform>> transforms;

  // A Saver uses its own in place of these two.
  TransferOptions transfer;
  std::shared_ptr<FileSystem> file_system;

  // For a published model. `rename` then applies to the published names, and `transforms` get the
  // tensors with their axes in the variables' order.
  Mapping mapping;
};

// A damaged checkpoint that a resume passed over, and what is wrong with it.
struct SkippedCheckpoint {
  std::string prefix;
  absl::Status status;
};

// A key whose value differs between two sets of metadata. A side that lacks the key has no value.
struct MetadataChange {
  std::string key;
  std::optional<std::string> before;
  std::optional<std::string> after;
};

// What happened to every name. The lists of names are sorted.
struct TFCKPT_API RestoreReport {
  // The checkpoint that was restored; empty if a run starts afresh.
  std::string prefix;
  // Where a fresh run took its first values from; see SaverOptions::init_from.
  std::string init_prefix;
  // See CheckpointReader::step(); 0 if there is none.
  int64_t step = 0;

  // Every variable is in one of these four.
  std::vector<std::string> restored;
  std::vector<std::string> missing;
  std::vector<std::string> mismatched;  // By RestoreOptions::allow_shape_mismatch.
  std::vector<std::string> excluded;    // By RestoreOptions::exclude or mapping, or a warm start.

  // Tensors that no variable took, apart from bookkeeping such as `global_step`.
  std::vector<std::string> unused;

  // For variables that were renamed, cast, transformed or mismatched: how.
  std::map<std::string, std::string> notes;

  // Damaged checkpoints that were passed over, newest first.
  std::vector<SkippedCheckpoint> skipped;

  TransferStats stats;

  // A Saver's resume or rewind also fills in these two.
  //
  // From the checkpoint's metadata to SaverOptions::metadata, sorted by key.
  std::vector<MetadataChange> metadata_changes = {};
  // The tensors, then the metrics, that had turned NaN in it; see SaverOptions::on_nan.
  std::vector<std::string> nan = {};

  // The report as several lines of text.
  std::string to_string() const;
};

TFCKPT_API std::ostream& operator<<(std::ostream& out, const RestoreReport& report);

// Takes no lock and writes nothing, so it is safe beside a running trainer.
//
// A tied weight, or memory that is bound twice, is filled from whichever of its names the
// checkpoint has. If that has other values under each name, exclude one. Separate variables each
// get a copy if a safetensors file's metadata records the tie.
class TFCKPT_API Restorer {
 public:
  explicit Restorer(const Variables& variables, RestoreOptions options = {});

  // `path` is anything that CheckpointReader::open takes. Every name, dtype and
  // shape is checked before a variable is touched, and one error lists all the
  // problems: NotFound if they are only missing names, else InvalidArgument. Bytes
  // go straight into the variables, but for optional ones and those with a transform of your own,
  // which pass through a copy. `global_step` may have either integer width.
  absl::StatusOr<RestoreReport> restore(PathView path) const;
  absl::StatusOr<RestoreReport> restore(const CheckpointReader& reader) const;

 private:
  std::shared_ptr<internal::VariableSet> variables_;
  RestoreOptions options_;
};

}  // namespace tfckpt

#endif  // TFCKPT_RESTORER_H_
