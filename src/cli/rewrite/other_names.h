// The names that a tensor has beside its key, in an object-based checkpoint.
//
// A variable that several objects hold is keyed by the shortest path to it. That hides tied weights
// under one of their owners, and Keras 3's weights under "<optimizer>/_trainable_variables".

#ifndef TFCKPT_CLI_REWRITE_OTHER_NAMES_H_
#define TFCKPT_CLI_REWRITE_OTHER_NAMES_H_

#include <map>
#include <string>
#include <vector>

#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Each maps a tensor's key to one of its other names.
struct OtherNames {
  std::map<std::string, std::string> matching;
  std::map<std::string, std::string> not_matching;
};

// Sorts the other names by whether any of `patterns` matches. The paths through an optimizer's list
// of weights are not among them. There are none without patterns, or without an object graph that
// can be read.
OtherNames find_other_names(const TensorList& source, const std::vector<std::string>& patterns);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_OTHER_NAMES_H_
