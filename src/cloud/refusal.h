// What a server's refusal means, and what can be done about it.

#ifndef TFCKPT_CLOUD_REFUSAL_H_
#define TFCKPT_CLOUD_REFUSAL_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "cloud/http.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

struct Refusal {
  // It names the cause and any remedy. The code is Unavailable if waiting may help,
  // Unauthenticated if other credentials may, AlreadyExists for a failed condition, and NotFound
  // only if the server itself said that there is no such key or upload.
  absl::Status status;
  // Where the server says that the bucket is. Empty if it does not.
  std::string region;
  // The body arrived with another checksum, and may arrive whole if it is sent again.
  bool garbled = false;
};

// None if the request succeeded. A 200 may be a refusal too: a slow request gets its status line
// before its outcome is known. `credentials` are struck from whatever is quoted of the reply.
std::optional<Refusal> refusal_in(const HttpResponse& reply, const CloudCredentials& credentials);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_REFUSAL_H_
