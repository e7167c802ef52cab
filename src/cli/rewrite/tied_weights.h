// Keeps the record of tied weights (see checkpoint/ties.h) true to the tensors that are written.

#ifndef TFCKPT_CLI_REWRITE_TIED_WEIGHTS_H_
#define TFCKPT_CLI_REWRITE_TIED_WEIGHTS_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "cli/rewrite/planned_tensor.h"
#include "cli/selection.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

class TiedWeights {
 public:
  explicit TiedWeights(const TensorList& source);

  // Drops the other names that are not selected. If only a tensor's stored name is not, the tensor
  // is written under another.
  void select(const Selection& selection, std::vector<PlannedTensor>& plan);

  // The other names that are left, to be renamed as tensors are.
  std::vector<std::string*> names();

  // The source's metadata, with the ties as they are once `plan` is written.
  std::map<std::string, std::string> metadata(const std::vector<PlannedTensor>& plan) const;

 private:
  struct Tie {
    std::string name;
    size_t tensor = 0;
  };

  std::map<std::string, std::string> other_metadata_;
  std::vector<Tie> ties_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_TIED_WEIGHTS_H_
