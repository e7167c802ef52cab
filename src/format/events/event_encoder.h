// Events as framed records, in TensorFlow 1's forms, which every TensorBoard reads.

#ifndef TFCKPT_FORMAT_EVENTS_EVENT_ENCODER_H_
#define TFCKPT_FORMAT_EVENTS_EVENT_ENCODER_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/graph.h"
#include "tfckpt/summary.h"

namespace tfckpt::internal {

struct EventStamp {
  double wall_time = 0;
  int64_t step = 0;
};

// Each gives InvalidArgument for an event above kMaxEventSize.
absl::StatusOr<std::string> file_version_record(double wall_time);
absl::StatusOr<std::string> summary_record(EventStamp stamp, std::string_view tag_prefix,
                                           absl::Span<const SummaryValue> values);
absl::StatusOr<std::string> graph_record(EventStamp stamp, const Graph& graph);
absl::StatusOr<std::string> checkpoint_record(EventStamp stamp, std::string_view path);

// What summary_record() gives for one scalar, without allocating for a usual tag.
using ScalarRecord = absl::InlinedVector<char, 192>;
ScalarRecord scalar_record(EventStamp stamp, std::string_view tag_prefix, std::string_view tag,
                           double value);

// Makes both of TensorBoard's loaders forget the points from `stamp.step` on.
//
// The Python one does so at a session's START, but ignores a run's first, so
// there are two. The Rust one ignores START, and forgets a tag's later points
// only on meeting a value of that tag. So each of `stale_tags` gets a value of an
// obsolete kind, which displaces them and which no loader shows.
absl::StatusOr<std::string> restart_records(EventStamp stamp,
                                            const std::map<std::string, Series::Kind>& stale_tags);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EVENTS_EVENT_ENCODER_H_
