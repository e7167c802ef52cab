#include "format/bundle/index_notes.h"

#include "format/message.h"

namespace tfckpt::internal {

template <>
inline constexpr auto wire::kFields<NanMark> = [](auto& mark, auto& field) {
  field(1, mark.since);
  field(2, mark.tensors);
  field(3, mark.metrics);
};

template <>
inline constexpr auto wire::kFields<IndexNotes> = [](auto& notes, auto& field) {
  field(2000, notes.metadata);
  field(2001, notes.nan);
  field(2002, notes.allow_nan);
};

std::vector<std::string> NanMark::names() const {
  std::vector<std::string> all = tensors;
  all.insert(all.end(), metrics.begin(), metrics.end());
  return all;
}

std::string encode_index_notes(const IndexNotes& notes) { return wire::encode(notes); }

IndexNotes decode_index_notes(std::string_view header) {
  IndexNotes notes;
  if (!wire::decode(header, notes)) return {};
  return notes;
}

}  // namespace tfckpt::internal
