// A tensor's values as JSON.

#ifndef TFCKPT_CLI_VALUES_JSON_VALUES_H_
#define TFCKPT_CLI_VALUES_JSON_VALUES_H_

#include <ostream>

#include "absl/status/status.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Writes nested arrays on one line, as the elements are read. A complex number is the
// pair of its parts, and a tensor with no elements is [].
absl::Status print_json_values(const LazyTensor& tensor, std::ostream& out);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_JSON_VALUES_H_
