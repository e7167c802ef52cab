// Guesses the Mapping under which a checkpoint's names would match the variables'.

#ifndef TFCKPT_SAVER_RESTORE_MAPPING_ADVICE_H_
#define TFCKPT_SAVER_RESTORE_MAPPING_ADVICE_H_

#include <string>

#include "absl/types/span.h"
#include "checkpoint/checkpoint.h"
#include "tfckpt/mapping.h"

namespace tfckpt::internal {

// Lines for the end of an error, with the mapping as code and some pairs that it makes. Empty if no
// change of scopes or separators finds more of the variables' `names` than `given` does. `missing`
// are some of the names that were not found.
std::string suggest_mapping(const Checkpoint& checkpoint, const Mapping& given,
                            absl::Span<const std::string> names,
                            absl::Span<const std::string> missing);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_MAPPING_ADVICE_H_
