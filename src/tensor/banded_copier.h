// Gathers a transfer's ranges into bands, for a Copier that is fast only with very long ranges.

#ifndef TFCKPT_TENSOR_BANDED_COPIER_H_
#define TFCKPT_TENSOR_BANDED_COPIER_H_

#include <cstdint>
#include <memory>

#include "tfckpt/source.h"

namespace tfckpt::internal {

// A band is a fixed range of the `bytes` of `base`. It is read from `base` when the first of it is
// asked for, or written there when the last of it has come, so one transfer must read, or write,
// every byte once. All the bands of the process share one allowance of memory. The ranges of a band
// that finds no room go to `base` as they are.
std::shared_ptr<Copier> banded_copier(std::shared_ptr<Copier> base, uint64_t bytes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_BANDED_COPIER_H_
