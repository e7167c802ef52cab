// What this library records of a whole checkpoint, in fields of the index's header that TensorFlow
// passes over. Empty notes take no bytes, so that the index then equals TensorFlow's.

#ifndef TFCKPT_FORMAT_BUNDLE_INDEX_NOTES_H_
#define TFCKPT_FORMAT_BUNDLE_INDEX_NOTES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tfckpt::internal {

// Says that a run had gone NaN when a checkpoint was saved; see saver/save/nan_guard.h.
struct NanMark {
  // The step of the first of the checkpoints that have had NaN in a row.
  int64_t since = 0;
  // Those that have turned NaN, sorted.
  std::vector<std::string> tensors;
  std::vector<std::string> metrics;

  // The tensors, then the metrics.
  std::vector<std::string> names() const;
};

struct IndexNotes {
  std::map<std::string, std::string> metadata;
  std::optional<NanMark> nan;
  // SaverOptions::allow_nan.
  std::vector<std::string> allow_nan;
};

// The fields to append to a header.
std::string encode_index_notes(const IndexNotes& notes);

// From a whole header. Malformed notes count as none, since TensorFlow would read the checkpoint.
IndexNotes decode_index_notes(std::string_view header);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BUNDLE_INDEX_NOTES_H_
