// What a checkpoint needs beside its tensors for TensorFlow's higher-level loaders.

#ifndef TFCKPT_PUBLISH_GRAPHS_H_
#define TFCKPT_PUBLISH_GRAPHS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Renames the views to their object-based keys, and appends the object graph and
// `save_counter` (unless one is among them) as views that own their bytes.
//
// Only the first `bound` views are the user's. The others, and those in kBookkeepingScope,
// keep their names and stay out of the graph, or no model in Python would match it.
absl::Status make_object_based(std::vector<TensorView>& views, int64_t save_counter, size_t bound);

// A variables-only MetaGraph over the views' names, dtypes and whole shapes.
absl::StatusOr<std::string> make_meta_graph(absl::Span<const TensorView> views);

// Renames the views and appends the object graph, as the variables of a SavedModel with
// these tags. Gives its saved_model.pb.
absl::StatusOr<std::string> make_saved_model(std::vector<TensorView>& views,
                                             const std::vector<std::string>& tags);

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_GRAPHS_H_
