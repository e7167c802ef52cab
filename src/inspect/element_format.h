// How NumPy writes the elements of each dtype.

#ifndef TFCKPT_INSPECT_ELEMENT_FORMAT_H_
#define TFCKPT_INSPECT_ELEMENT_FORMAT_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "tfckpt/dtype.h"
#include "tfckpt/inspect.h"

namespace tfckpt::internal {

absl::Status check_print_options(const PrintOptions& options);

// An element is the bytes of a number, at any alignment, or a std::string.
class ElementFormat {
 public:
  // Null for a dtype that NumPy has no values for. `options` must outlive the result.
  static std::unique_ptr<ElementFormat> of(DType dtype, const PrintOptions& options);

  virtual ~ElementFormat() = default;

  // The text of a tensor of rank 0.
  virtual std::string scalar(const void* element) const = 0;

  // How many times measure() must see every element that is shown, before padded() is called.
  virtual int passes() const { return 0; }
  virtual void measure(int /*pass*/, const void* /*element*/) {}
  virtual void end_pass(int /*pass*/) {}

  // The text of one element among others, padded to line up with them.
  virtual std::string padded(const void* element) const { return scalar(element); }
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INSPECT_ELEMENT_FORMAT_H_
