// Which dtype a file gives to TensorFlow.

#ifndef TFCKPT_FORMAT_STORED_DTYPE_H_
#define TFCKPT_FORMAT_STORED_DTYPE_H_

#include "tfckpt/dtype.h"

namespace tfckpt::internal {

// `dtype` itself, or uint8 in place of the one-byte types that TensorFlow 2.19 lacks. A single
// number that TensorFlow does not know breaks its listing of the whole checkpoint, and reading
// that tensor aborts the process.
constexpr DType stored_dtype(DType dtype) {
  return dtype > DType::kUInt4 && dtype <= DType::kFloat8E8M0FNU ? DType::kUInt8 : dtype;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_STORED_DTYPE_H_
