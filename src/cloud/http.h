// One HTTP request and its reply: the only door from this library to the network.

#ifndef TFCKPT_CLOUD_HTTP_H_
#define TFCKPT_CLOUD_HTTP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tfckpt::cloud {

// By name, in lower case.
using HttpHeaders = std::map<std::string, std::string>;

// Empty if there is no such header.
inline std::string header_of(const HttpHeaders& headers, const std::string& name) {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;
  std::string body;

  bool succeeded() const { return status / 100 == 2; }
};

// HttpResponse::body holds no more than this. A longer one fails the request.
inline constexpr size_t kLargestHttpBody = size_t{16} << 20;

struct HttpRequest {
  std::string method = "GET";
  // http or https, already percent-encoded. It is sent as it is, "." and ".." included.
  std::string url;
  HttpHeaders headers;
  // Sent from where it lies.
  absl::Span<const uint8_t> body;
  // If set, it gets the body of a 2xx reply piece by piece, and HttpResponse::body stays empty. It
  // returns false to do without the rest, which is no error.
  std::function<bool(const HttpResponse& reply, std::string_view piece)> receive;

  // The longest wait for a connection, or for the next bytes.
  double stall_secs = 30;
  // The longest that the whole may take. 0 is no limit.
  double total_secs = 0;
  // Goes through no proxy, as a request for this machine's own credentials must not.
  bool direct = false;
};

class HttpTransport {
 public:
  virtual ~HttpTransport() = default;

  // Makes one attempt, and follows no redirect. Any whole reply is a result, whatever its status.
  // Errors never quote the URL's path or query, a header or a body. Their codes are:
  //
  //   Unavailable, DeadlineExceeded  no connection, a broken one, or a stall: it may pass.
  //   any other                      it will not pass, as with a certificate that is not trusted.
  //
  // Thread-safe, and usable in a forked child.
  virtual absl::StatusOr<HttpResponse> send(const HttpRequest& request) = 0;
};

struct TransportOptions {
  // Empty for the system's certificate authorities. Certificates are always verified.
  std::string ca_bundle;
  // Empty for what https_proxy, http_proxy, all_proxy and no_proxy say.
  std::string proxy;
};

// The real network, through libcurl. It keeps connections open between requests.
std::shared_ptr<HttpTransport> curl_transport(TransportOptions options);

// Percent-encodes all but letters, digits and "-._~", as a query, a form and a signature need.
std::string url_encode(std::string_view text);
// The same, but slashes stay.
std::string url_encode_path(std::string_view path);
// Undoes either. It also takes "+" for a space, as a form and S3's listings spell one.
std::string url_decode(std::string_view text);

// Between Unix seconds and "Fri, 24 May 2013 00:00:00 GMT".
std::string format_http_date(double time);
std::optional<double> parse_http_date(const std::string& text);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_HTTP_H_
