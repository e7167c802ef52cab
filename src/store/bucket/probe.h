// Finds out whether a store heeds the conditions that the commit relies on. Some ignore them.

#ifndef TFCKPT_STORE_BUCKET_PROBE_H_
#define TFCKPT_STORE_BUCKET_PROBE_H_

#include "absl/status/status.h"
#include "io/url.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// Tries false conditions on a scratch object in the folder. FailedPrecondition, with the remedy, if
// a write goes through. It asks nothing if the user has declared a single writer.
absl::Status check_heeds_conditions(ObjectStore& store, const Url& folder);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_PROBE_H_
