// Text that TensorBoard can take. One string that is not UTF-8 makes it reject
// the whole event, and can end its reading of the file.

#ifndef TFCKPT_SUMMARY_TAGS_H_
#define TFCKPT_SUMMARY_TAGS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tfckpt::internal {

// InvalidArgument unless `tag` is UTF-8 of 1 byte to 64 KiB.
absl::Status check_tag(std::string_view tag);

// "<scope>/", with one slash, or "" for no scope.
std::string scope_prefix(std::string_view scope);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SUMMARY_TAGS_H_
