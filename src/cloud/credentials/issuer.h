// Asks an issuer, which is any server that hands out credentials.

#ifndef TFCKPT_CLOUD_CREDENTIALS_ISSUER_H_
#define TFCKPT_CLOUD_CREDENTIALS_ISSUER_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cloud/credentials/settings.h"
#include "cloud/http.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

// What the sources of one bucket's credentials work with.
struct CredentialContext {
  CloudOptions options;
  System system;
  std::shared_ptr<HttpTransport> http;
};

// The body of a 2xx reply, or an error that names `issuer`. A server may echo the secret that it
// was sent, so the error has no text of the reply but a well-known error code. Its own code is:
//
//   DeadlineExceeded  nothing answered, which may pass
//   Unavailable       the issuer is there, but busy or out of order
//   NotFound          404
//   Unauthenticated   any other refusal
absl::StatusOr<std::string> ask_issuer(HttpTransport& http, const HttpRequest& request,
                                       std::string_view issuer);

// A request to a service of this machine, which answers at once or is not there.
HttpRequest local_request(std::string url, double seconds);

// The time limit that `variable` sets for such a request, or else `usual`.
absl::StatusOr<double> local_time_limit(const System& system, const std::string& variable,
                                        double usual);

// The fields as an HTML form's body, without those that are empty.
std::string encode_form(const Settings& fields);

// A POST of an encoded form, which must outlive the request.
HttpRequest form_request(std::string url, const std::string& form);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_ISSUER_H_
