// A bucket's options, with the gaps filled from the environment, the profile and the defaults.

#ifndef TFCKPT_CLOUD_CONFIG_H_
#define TFCKPT_CLOUD_CONFIG_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cloud/address.h"
#include "cloud/dialect.h"
#include "cloud/http.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::cloud {

struct BucketConfig {
  BucketAddress address;
  // The one to try first.
  std::string region;
  TransportOptions transport;
  internal::ObjectStoreSettings settings;
  double retry_secs = 120;
  // In place of that until the server has answered once, since the endpoint may be mistyped.
  double first_retry_secs = 10;
  double stall_secs = 30;
  size_t page_keys = 1000;
  // S3 copies a larger object in parts of this size.
  uint64_t copy_part_bytes = uint64_t{256} << 20;
};

// Errors name the option or the variable that is wrong.
absl::Status check_options(const CloudOptions& options);
absl::StatusOr<BucketConfig> configure_bucket(Dialect dialect, const std::string& bucket,
                                              CloudOptions options, const System& system);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CONFIG_H_
