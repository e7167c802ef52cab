// Keeps the record of tied weights (see checkpoint/ties.h) true to the tensors that are written.

#ifndef TFCKPT_CLI_REWRITE_TIED_WEIGHTS_H_
#define TFCKPT_CLI_REWRITE_TIED_WEIGHTS_H_

#include <map>
#include <string>
#include <vector>

#include "cli/rewrite/planned_tensor.h"
#include "cli/selection.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Gives each tensor that is written those of its further names that are selected. If its stored
// name is not, the first of them takes that one's place.
void select_tied_names(const TensorList& source, const Selection& selection,
                       std::vector<PlannedTensor>& plan);

// The source's metadata, with the ties as they are once `plan` is written.
std::map<std::string, std::string> metadata_with_ties(const TensorList& source,
                                                      const std::vector<PlannedTensor>& plan);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_TIED_WEIGHTS_H_
