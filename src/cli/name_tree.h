// Tensors grouped by the scopes in their names.

#ifndef TFCKPT_CLI_NAME_TREE_H_
#define TFCKPT_CLI_NAME_TREE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "cli/tensor_list.h"

namespace tfckpt::cli {

struct TreeLine {
  // The branches that lead here, and this part of the name.
  std::string label;
  bool is_scope = false;
  // The one tensor, or all those in the scope.
  std::vector<const LazyTensor*> tensors;
};

// Scopes end in "/", or in "." if no name has a slash, as with PyTorch's. A scope with only
// one thing in it shares that thing's line. Numbers in names sort as numbers.
std::vector<TreeLine> name_tree(const std::vector<const LazyTensor*>& tensors, size_t depth,
                                bool by_size);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_NAME_TREE_H_
