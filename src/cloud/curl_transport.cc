// HttpTransport on libcurl. A request borrows a handle, and with it that handle's open connection.

#include <curl/curl.h>
#include <openssl/crypto.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "base/text.h"
#include "base/utf8.h"
#include "cloud/http.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;
using CurlHandle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using CurlList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

// One request in flight. libcurl's callbacks come here.
struct Exchange {
  using Clock = std::chrono::steady_clock;

  Exchange(const HttpRequest& sent, CURL* handle) : request(sent), curl(handle) {}

  bool take_header(std::string_view line) {
    if (internal::starts_with(line, "HTTP/")) {
      // An interim reply, such as 100 Continue, may have come before this one.
      response.headers.clear();
      long status = 0;
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
      response.status = static_cast<int>(status);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers[absl::AsciiStrToLower(internal::to_absl(line.substr(0, colon)))] =
          std::string(absl::StripAsciiWhitespace(internal::to_absl(line.substr(colon + 1))));
    }
    return true;
  }

  bool take_body(std::string_view piece) {
    if (request.receive && response.succeeded()) {
      has_enough = !request.receive(response, piece);
      return !has_enough;
    }
    if (piece.size() > kLargestHttpBody - response.body.size()) {
      failure = absl::ResourceExhaustedError("the reply is too long");
      return false;
    }
    response.body.append(piece);
    return true;
  }

  // No exception may pass through libcurl.
  template <bool (Exchange::*Take)(std::string_view)>
  static size_t on_bytes(char* data, size_t /*one*/, size_t size, void* context) {
    auto& exchange = *static_cast<Exchange*>(context);
    try {
      return (exchange.*Take)({data, size}) ? size : 0;
    } catch (const std::bad_alloc&) {
      exchange.failure = absl::ResourceExhaustedError("out of memory");
      return 0;
    }
  }

  // Called at least once a second.
  static int on_progress(void* context, curl_off_t /*to_receive*/, curl_off_t received,
                         curl_off_t /*to_send*/, curl_off_t sent) {
    auto& exchange = *static_cast<Exchange*>(context);
    if (std::exchange(exchange.moved, received + sent) != received + sent) {
      exchange.last_moved = Clock::now();
    }
    const std::chrono::duration<double> still = Clock::now() - exchange.last_moved;
    return still.count() > exchange.request.stall_secs ? 1 : 0;
  }

  const HttpRequest& request;
  CURL* curl;
  HttpResponse response;
  // Why a callback ended the transfer: one of these two.
  bool has_enough = false;
  absl::Status failure;
  curl_off_t moved = 0;
  Clock::time_point last_moved = Clock::now();
  char detail[CURL_ERROR_SIZE] = {};
};

absl::StatusOr<CurlList> header_list(HttpHeaders headers) {
  // An empty value leaves out a header that libcurl would add.
  for (const char* name : {"accept", "content-type", "expect"}) headers.emplace(name, "");
  CurlList list(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      return absl::InvalidArgumentError(
          cat("the header ", name, " would hold a line break; look for one in the credentials"));
    }
    curl_slist* const head = curl_slist_append(list.get(), cat(name, ": ", value).c_str());
    if (head == nullptr) return absl::ResourceExhaustedError("out of memory");
    if (!list) list.reset(head);
  }
  return list;
}

// libcurl's own detail is quoted only for certificates. Elsewhere it may hold a proxy's password.
absl::Status transfer_error(CURLcode code, const Exchange& exchange) {
  long tunnel = 0;
  curl_easy_getinfo(exchange.curl, CURLINFO_HTTP_CONNECTCODE, &tunnel);
  if (tunnel / 100 == 4) {
    return absl::PermissionDeniedError(
        cat("the proxy answered ", tunnel, "; check https_proxy and no_proxy"));
  }
  std::string cause = curl_easy_strerror(code);
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return absl::FailedPreconditionError(
          cat("cannot verify the server's certificate (", internal::printable(exchange.detail),
              "); for a private authority, name its PEM file in AWS_CA_BUNDLE, SSL_CERT_FILE or "
              "CloudOptions::ca_bundle"));
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return absl::InvalidArgumentError(cat(cause, "; check the endpoint and the proxy"));
    case CURLE_OUT_OF_MEMORY:
      return absl::ResourceExhaustedError("out of memory");
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError("the server did not answer in time");
    default:
      long number = 0;
      curl_easy_getinfo(exchange.curl, CURLINFO_OS_ERRNO, &number);
      if (number != 0 && code == CURLE_COULDNT_CONNECT) {
        cause += cat(" (", std::system_category().message(static_cast<int>(number)), ")");
      }
      return absl::UnavailableError(cause);
  }
}

class CurlTransport final : public HttpTransport {
 public:
  explicit CurlTransport(TransportOptions options) : options_(std::move(options)) {}

  absl::StatusOr<HttpResponse> send(const HttpRequest& request) override {
    TFCKPT_ASSIGN_OR_RETURN(const CurlList headers, header_list(request.headers));
    CurlHandle curl = borrow();
    if (!curl) return absl::InternalError("libcurl could not be started");
    Exchange exchange(request, curl.get());
    CURLcode code = configure(exchange, headers.get());
    if (code == CURLE_OK) code = curl_easy_perform(curl.get());
    if (exchange.failure.ok() && code != CURLE_OK && !exchange.has_enough) {
      exchange.failure = transfer_error(code, exchange);
    }
    give_back(std::move(curl));
    TFCKPT_RETURN_IF_ERROR(exchange.failure);
    return std::move(exchange.response);
  }

 private:
  struct Pool {
    os::Mutex mutex;
    std::vector<CurlHandle> idle ABSL_GUARDED_BY(mutex);
  };

  CurlHandle borrow() {
    // A save may outlast main(), so OpenSSL must not take itself apart at exit.
    static const bool started = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1 &&
                                curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    Pool& pool = pool_.get();
    const os::MutexLock lock(pool.mutex);
    if (pool.idle.empty()) return {started ? curl_easy_init() : nullptr, curl_easy_cleanup};
    CurlHandle curl = std::move(pool.idle.back());
    pool.idle.pop_back();
    return curl;
  }

  void give_back(CurlHandle curl) {
    curl_easy_reset(curl.get());
    Pool& pool = pool_.get();
    const os::MutexLock lock(pool.mutex);
    pool.idle.push_back(std::move(curl));
  }

  CURLcode configure(Exchange& exchange, curl_slist* headers) const {
    constexpr long kBufferBytes = 256 << 10;
    const HttpRequest& request = exchange.request;
    CURLcode code = CURLE_OK;
    const auto set = [&](CURLoption option, auto value) {
      if (code == CURLE_OK) code = curl_easy_setopt(exchange.curl, option, value);
    };

    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_USERAGENT, "tfckpt");
    set(CURLOPT_HTTPHEADER, headers);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request.method == "PUT" || request.method == "POST") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      // Given a null pointer, libcurl would read standard input.
      set(CURLOPT_POSTFIELDS,
          request.body.empty() ? "" : reinterpret_cast<const char*>(request.body.data()));
    }

    if (!options_.ca_bundle.empty()) {
      for (const CURLoption file : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) {
        set(file, options_.ca_bundle.c_str());
      }
      // Only some of libcurl's TLS libraries have a folder of authorities to turn off.
      curl_easy_setopt(exchange.curl, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    } else {
      // Windows keeps its authorities in no file, and OpenSSL looks at them only if asked.
      for (const CURLoption tls : {CURLOPT_SSL_OPTIONS, CURLOPT_PROXY_SSL_OPTIONS}) {
        curl_easy_setopt(exchange.curl, tls, long{CURLSSLOPT_NATIVE_CA});
      }
    }
    if (request.direct || !options_.proxy.empty()) {
      set(CURLOPT_PROXY, request.direct ? "" : options_.proxy.c_str());
      set(CURLOPT_NOPROXY, "");
    }
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);

    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(request.stall_secs * 1000));
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.total_secs * 1000));
    set(CURLOPT_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);

    set(CURLOPT_ERRORBUFFER, exchange.detail);
    set(CURLOPT_HEADERFUNCTION, &Exchange::on_bytes<&Exchange::take_header>);
    set(CURLOPT_WRITEFUNCTION, &Exchange::on_bytes<&Exchange::take_body>);
    set(CURLOPT_XFERINFOFUNCTION, &Exchange::on_progress);
    for (const CURLoption context : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
      set(context, &exchange);
    }
    set(CURLOPT_NOPROGRESS, 0L);
    return code;
  }

  const TransportOptions options_;
  os::OwnedPerProcess<Pool> pool_;
};

}  // namespace

std::shared_ptr<HttpTransport> curl_transport(TransportOptions options) {
  return std::make_shared<CurlTransport>(std::move(options));
}

}  // namespace tfckpt::cloud
