// Keeps an object-based checkpoint's graph true to the tensors that are written.

#ifndef TFCKPT_CLI_REWRITE_GRAPH_UPDATE_H_
#define TFCKPT_CLI_REWRITE_GRAPH_UPDATE_H_

#include <vector>

#include "absl/status/status.h"
#include "cli/rewrite/planned_tensor.h"

namespace tfckpt::cli {

// Changes `graph`, an entry of `plan`, which is sorted by source name. Objects whose tensors
// are left out are cut off, and renamed tensors stay with their objects. The graph is left
// out if a new name is not one that tf.train.Checkpoint could restore from, and stays byte
// for byte if nothing concerns it.
absl::Status update_object_graph(const std::vector<PlannedTensor>& plan, PlannedTensor& graph);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_GRAPH_UPDATE_H_
