// The element-wise mean of tensors.

#ifndef TFCKPT_CLI_VALUES_MEAN_H_
#define TFCKPT_CLI_VALUES_MEAN_H_

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

using Readers = std::vector<std::shared_ptr<const CheckpointReader>>;

// The tensor `name` has one shape and one real or complex floating dtype in all `readers`, and so
// has the result. The sum is kept in a wider type. Reading it warns if a NaN or an infinity of some
// reader has spoilt the mean. The arguments must outlive the result.
absl::StatusOr<Stream> open_mean(const Readers& readers, std::string_view name);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_MEAN_H_
