#include "checkpoint/metadata.h"

#include <cstddef>

#include "base/format_count.h"
#include "base/text.h"

namespace tfckpt::internal {

absl::Status check_metadata(const Metadata& metadata) {
  constexpr size_t kMostBytes = size_t{16} << 20;
  size_t bytes = 0;
  for (const auto& [key, value] : metadata) {
    bytes += key.size() + value.size();
    if (bytes > kMostBytes) {
      return absl::InvalidArgumentError(cat("the metadata passes its limit of 16 MiB at the key ",
                                            quote(key), ", whose value has ",
                                            format_count(value.size()), " bytes"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
