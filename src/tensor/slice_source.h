// The source behind Variables::add_slice for a type with an Adapter.

#ifndef TFCKPT_TENSOR_SLICE_SOURCE_H_
#define TFCKPT_TENSOR_SLICE_SOURCE_H_

#include <memory>
#include <string>

#include "tfckpt/shape.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Presents the one tensor of `part` as `box` of a tensor of shape `whole`. `part` only ever sees
// its views as it made them.
std::shared_ptr<Source> slice_source(std::string name, std::shared_ptr<Source> part, Shape whole,
                                     Box box);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_SLICE_SOURCE_H_
