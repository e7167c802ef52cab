// Temporary keys from a real server, which scripts/bucket_server.py starts.

#include <memory>
#include <string>

#include "cloud/credentials/fixture.h"
#include "cloud/signer.h"

namespace tfckpt::cloud {
namespace {

class RealStsTest : public CredentialsFixture {
 protected:
  void SetUp() override {
    if (real_.variable("TFCKPT_TEST_SERVER") != "minio") GTEST_SKIP() << "needs MinIO";
    for (const char* name : {"AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}) {
      env_[name] = real_.variable(name);
    }
    ASSERT_THAT(env_["AWS_ENDPOINT_URL"], ::testing::StartsWith("http://127.0.0.1:"));
    now_ = real_.now();
    options_.profile = "role";
    write(".aws/config",
          "[profile role]\nrole_arn = arn:aws:iam::000000000000:role/any\n"
          "credential_source = Environment\nduration_seconds = 900\n");
  }

  // The status of the reply to a listing of the bucket.
  int list_with(const CloudCredentials& keys) {
    HttpRequest request;
    request.url = env_["AWS_ENDPOINT_URL"] + "/" + real_.variable("TFCKPT_TEST_BUCKET");
    EXPECT_OK(sign(keys, {Dialect::kS3, "us-east-1", real_.now()}, request));
    return network_->send(request).value_or(HttpResponse()).status;
  }

  const System real_ = real_system();
  const std::shared_ptr<HttpTransport> network_ = curl_transport({});
};

TEST_F(RealStsTest, ARolesKeysWorkAndAreRenewed) {
  const auto provider = aws_credentials(options_, system(), network_);
  ASSERT_OK_AND_ASSIGN(CloudCredentials first, provider->current());
  EXPECT_NEAR(first.expires_at.value_or(0), now_ + 900, 120);
  EXPECT_EQ(list_with(first), 200);

  now_ = first.expires_at.value_or(0) - 299;
  ASSERT_OK_AND_ASSIGN(const CloudCredentials second, provider->current());
  EXPECT_NE(second.access_key_id, first.access_key_id);
  EXPECT_EQ(list_with(second), 200);

  first.session_token.clear();
  EXPECT_NE(list_with(first), 200);
}

TEST_F(RealStsTest, AWrongSecretIsRefused) {
  env_["AWS_SECRET_ACCESS_KEY"] = "hush";
  EXPECT_ERROR(watch(aws_credentials(options_, system(), network_)->current()), kUnauthenticated,
               "profile \"role\"", "STS answered 403");
}

}  // namespace
}  // namespace tfckpt::cloud
