// Compiled without RTTI, as a user's code may be.

#include "tfckpt/restorer.h"

namespace tfckpt::test {

Transform transform_without_rtti() {
  return
      [](const Tensor& stored, const Tensor& current) { return copy_overlap()(stored, current); };
}

}  // namespace tfckpt::test
