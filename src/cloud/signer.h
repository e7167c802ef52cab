// Signature Version 4, and Google's, which has the same steps under other names.
//
// libcurl has a signer too, but before 8.19 it gets many queries and keys wrong.

#ifndef TFCKPT_CLOUD_SIGNER_H_
#define TFCKPT_CLOUD_SIGNER_H_

#include <string>

#include "absl/status/status.h"
#include "cloud/dialect.h"
#include "cloud/http.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

struct SigningScope {
  Dialect dialect = Dialect::kS3;
  std::string region;
  // Unix seconds.
  double time = 0;
  // Signs for STS, AWS's token service, and not for a bucket. STS wants the body signed too.
  bool for_sts = false;
};

// Adds the headers that prove who sends `request`, which then cover all of its others. Its query
// must be sorted, with "=" after each name. The body is left unsigned, since hashing it would
// triple the processor time, unless the request already has a content-sha256 header.
absl::Status sign(const CloudCredentials& credentials, const SigningScope& scope,
                  HttpRequest& request);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_SIGNER_H_
