// The transport on real sockets. It runs under loopback.py, which has the other ends.

#include <zlib.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cloud/http.h"
#include "io/url.h"
#include "os/environment.h"
#include "support/child_process.h"
#include "support/testing.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {
namespace {

class NetworkTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(plain, "") << "run this under tests/cloud/loopback.py"; }

  static HttpRequest request_for(const std::string& url) {
    HttpRequest request;
    request.url = url;
    return request;
  }

  // The body, or the error as text.
  static std::string fetch(HttpTransport& transport, const HttpRequest& request) {
    const absl::StatusOr<HttpResponse> reply = transport.send(request);
    return reply.ok() ? reply->body : reply.status().ToString();
  }

  // The client's port, which tells connections apart. Empty on failure.
  std::string connection_used() {
    return header_of(http->send(request_for(secure + "/")).value_or(HttpResponse()).headers,
                     "connection_from");
  }

  const std::string plain = os::environment_variable("LOOPBACK_HTTP");
  const std::string secure = os::environment_variable("LOOPBACK_HTTPS");
  const std::string proxy = os::environment_variable("LOOPBACK_PROXY");
  const std::string authority = os::environment_variable("LOOPBACK_AUTHORITY");
  const std::shared_ptr<HttpTransport> http = curl_transport({authority, ""});
};

TEST_F(NetworkTest, APrivateAuthorityIsTrustedOnlyThroughItsBundle) {
  EXPECT_EQ(fetch(*http, request_for(secure + "/a/../%2F")), "/a/../%2F");
  EXPECT_ERROR(curl_transport({})->send(request_for(secure + "/")), kFailedPrecondition,
               "certificate", "AWS_CA_BUNDLE");
  EXPECT_ERROR(curl_transport({"/no/such.pem", ""})->send(request_for(secure + "/")),
               kFailedPrecondition, "/no/such.pem");
}

TEST_F(NetworkTest, ABucketTakesItsBundleFromTheEnvironment) {
  CloudOptions options;
  options.endpoint = secure;
  options.retry_secs = 0;
  ASSERT_OK(set_cloud_options("s3://", options));
  EXPECT_ERROR(internal::store_of({"s3", "one", ""}).value()->list(""), kFailedPrecondition,
               "s3://one/", "certificate");
  test::set_environment("AWS_CA_BUNDLE", authority);
  // The server is now reached, and found to be no object store.
  EXPECT_ERROR(internal::store_of({"s3", "two", ""}).value()->list(""), kUnavailable,
               "not a whole ListBucketResult");
  test::set_environment("AWS_CA_BUNDLE", "");
}

TEST_F(NetworkTest, TlsGoesThroughAProxyAndTheNameIsStillChecked) {
  const auto tunnel = curl_transport({authority, "http://me:hunter2@" + proxy});
  EXPECT_EQ(fetch(*tunnel, request_for("https://store.invalid/x")), "/x");
  EXPECT_ERROR(tunnel->send(request_for("https://other.invalid/x")), kFailedPrecondition,
               "certificate");
  EXPECT_ERROR(curl_transport({authority, proxy})->send(request_for("https://store.invalid/")),
               kPermissionDenied, "the proxy answered 407");
  const auto mistyped = curl_transport({"", "http://me:hunter2@127.0.0.1:port"});
  const absl::Status status = mistyped->send(request_for(plain + "/")).status();
  EXPECT_FALSE(status.ok());
  EXPECT_THAT(status.ToString(), ::testing::Not(::testing::HasSubstr("hunter2")));
}

TEST_F(NetworkTest, TheEnvironmentsProxyIsUsedUnlessItIsExcluded) {
  const absl::Cleanup restore = [] {
    for (const char* name : {"http_proxy", "no_proxy"}) test::set_environment(name, "");
  };
  test::set_environment("http_proxy", proxy);
  HttpRequest request = request_for(plain + "/x");
  EXPECT_EQ(fetch(*http, request), "proxied " + plain + "/x");
  request.direct = true;
  EXPECT_EQ(fetch(*http, request), "/x");
  test::set_environment("no_proxy", "127.0.0.1");
  EXPECT_EQ(fetch(*http, request_for(plain + "/x")), "/x");
}

TEST_F(NetworkTest, SendsABodyOfAnySize) {
  for (const size_t size : {size_t{0}, size_t{1}, size_t{3} << 20}) {
    std::vector<uint8_t> body(size);
    for (size_t at = 0; at < size; at += 97) body[at] = static_cast<uint8_t>(at);
    HttpRequest request = request_for(secure + "/");
    request.method = "PUT";
    request.body = body;
    const std::string expected = internal::cat(size, " ", adler32_z(1, body.data(), size));
    EXPECT_EQ(fetch(*http, request), expected);
    request.headers["expect"] = "100-continue";
    EXPECT_EQ(fetch(*http, request), expected);
  }
}

TEST_F(NetworkTest, ABrokenReplyIsAnErrorThatMayPass) {
  EXPECT_ERROR(http->send(request_for(plain + "/cut")), kUnavailable);
  EXPECT_ERROR(http->send(request_for(os::environment_variable("LOOPBACK_CLOSED"))), kUnavailable,
               "refused");
  HttpRequest request = request_for(plain + "/stall");
  request.stall_secs = 0.5;
  EXPECT_ERROR(http->send(request), kDeadlineExceeded);
  request.stall_secs = 600;
  request.total_secs = 0.1;
  EXPECT_ERROR(http->send(request), kDeadlineExceeded);
}

TEST_F(NetworkTest, ALargeBodyMustBeStreamedAndMayBeLeft) {
  HttpRequest request = request_for(plain + "/large");
  EXPECT_ERROR(http->send(request), kResourceExhausted, "too long");
  int pieces = 0;
  request.receive = [&](const HttpResponse& reply, std::string_view) {
    EXPECT_EQ(header_of(reply.headers, "content-length"), internal::cat(17 << 20));
    return ++pieces < 2;
  };
  EXPECT_EQ(fetch(*http, request), "");
  EXPECT_EQ(pieces, 2);
}

TEST_F(NetworkTest, FollowsNoRedirectAndSendsNoLineBreak) {
  ASSERT_OK_AND_ASSIGN(const HttpResponse reply, http->send(request_for(plain + "/moved")));
  EXPECT_EQ(reply.status, 302);
  HttpRequest request = request_for(plain + "/");
  request.headers["authorization"] = "Bearer token\n";
  EXPECT_ERROR(http->send(request), kInvalidArgument, "authorization", "line break");
}

TEST_F(NetworkTest, ThreadsShareConnections) {
  std::vector<std::string> used(40);
  // Each round has threads of its own.
  for (size_t round = 0; round < 4; ++round) {
    ASSERT_OK(internal::parallel_for(10, 3, [&](size_t i, int) {
      used[10 * round + i] = connection_used();
      return absl::OkStatus();
    }));
  }
  const std::set<std::string> distinct(used.begin(), used.end());
  EXPECT_EQ(distinct.count(""), 0);
  EXPECT_LE(distinct.size(), 3);
}

TEST_F(NetworkTest, AForkedChildLeavesItsParentsConnectionAlone) {
  SKIP_ON_WINDOWS("fork");
  const std::string parents = connection_used();
  ASSERT_NE(parents, "");
  const auto child = [&] {
    EXPECT_THAT(connection_used(), ::testing::Not(::testing::AnyOf("", parents)));
  };
  EXPECT_EQ(test::ending_of(child), "exit 0");
  EXPECT_EQ(connection_used(), parents);
}

}  // namespace
}  // namespace tfckpt::cloud
