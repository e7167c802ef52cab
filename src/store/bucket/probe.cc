#include "store/bucket/probe.h"

#include <string>

#include "base/text.h"
#include "io/bucket/requests.h"
#include "io/files.h"
#include "store/bucket/cleanup_plan.h"

namespace tfckpt::internal {

absl::Status check_heeds_conditions(ObjectStore& store, const Url& folder) {
  if (store.settings().single_writer) return absl::OkStatus();
  const absl::Status refusal = absl::FailedPreconditionError(cat(
      "the store of ", folder.to_string(),
      " does not heed conditional writes, so it could not keep two jobs from mixing their saves. "
      "If no two will ever write this run at once, set CloudOptions::single_writer, or "
      "TFCKPT_CLOUD_SINGLE_WRITER=1"));
  const std::string key = temporary_path(cat(folder.folder(), kProbeName));
  absl::Status status = swap_object(store, key, bytes_of("first"), kAbsent).status();
  if (status.ok()) {
    // "1" is well formed both as an ETag and as a generation.
    const char* const false_conditions[] = {kAbsent, "1"};
    status = request_all(store, 2, [&](size_t i) {
      const absl::Status put =
          store.put(key, payload_of(bytes_of("second")), false_conditions[i]).status();
      return absl::IsAlreadyExists(put) ? absl::OkStatus() : put.ok() ? refusal : put;
    });
    store.remove(key, std::nullopt).IgnoreError();
  }
  return absl::IsUnimplemented(status) ? refusal : status;
}

}  // namespace tfckpt::internal
