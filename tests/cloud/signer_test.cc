#include "cloud/signer.h"

#include <string>
#include <utility>

#include "support/testing.h"

namespace tfckpt::cloud {
namespace {

// The examples of "Signature Calculations for the Authorization Header", in S3's API reference.
// Nothing is sent to their host.
std::string example_authorization(const char* method, const std::string& target,
                                  HttpHeaders headers) {
  HttpRequest request;
  request.method = method;
  request.url = "https://examplebucket.s3.amazonaws.com" + target;
  request.headers = std::move(headers);
  request.headers.emplace("x-amz-content-sha256",
                          "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_OK(sign({"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "", "", {}},
                 {Dialect::kS3, "us-east-1", 1369353600}, request));
  return request.headers["authorization"];
}

TEST(SignerTest, AgreesWithAmazonsExamples) {
  using ::testing::EndsWith;
  EXPECT_EQ(example_authorization("GET", "/test.txt", {{"range", "bytes=0-9"}}),
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
            "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
            "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_THAT(
      example_authorization("PUT", url_encode_path("/test$file.text"),
                            {{"date", format_http_date(1369353600)},
                             {"x-amz-storage-class", "REDUCED_REDUNDANCY"},
                             {"x-amz-content-sha256",
                              "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072"}}),
      EndsWith("=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
  EXPECT_THAT(example_authorization("GET", "/?lifecycle=", {}),
              EndsWith("=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
  EXPECT_THAT(example_authorization("GET", "/?max-keys=2&prefix=J", {}),
              EndsWith("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

// Google publishes no worked example. This is what curl's own signer gives for the same request:
//   curl --aws-sigv4 goog:goog:auto:storage -u GOOGID:secret -H 'Host: store.invalid'
//        -H 'x-goog-content-sha256: UNSIGNED-PAYLOAD' <a local server>/bucket/key
TEST(SignerTest, AgreesWithCurlOnGooglesDialect) {
  HttpRequest request;
  request.url = "https://store.invalid/bucket/key";
  ASSERT_OK(
      sign({"GOOGID", "secret", "", "", {}}, {Dialect::kGoogle, "auto", 1798513082}, request));
  EXPECT_EQ(request.headers["authorization"],
            "GOOG4-HMAC-SHA256 Credential=GOOGID/20261229/auto/storage/goog4_request, "
            "SignedHeaders=host;x-goog-content-sha256;x-goog-date, "
            "Signature=7cc46e4432439a7625dd87fc67cbf85833d27033a91da9dd3f917cb9e63d2bbb");
}

TEST(SignerTest, SendsATokenOrNothingWithoutKeys) {
  HttpRequest request;
  ASSERT_OK(sign({}, {}, request));
  EXPECT_THAT(request.headers, ::testing::IsEmpty());
  ASSERT_OK(sign({"", "", "", "token", {}}, {Dialect::kGoogle, "auto", 0}, request));
  EXPECT_EQ(request.headers["authorization"], "Bearer token");
}

TEST(ChecksumTest, IsBigEndianBase64) {
  // The CRC32C of "123456789".
  EXPECT_EQ(checksum_header(Dialect::kS3, 0xE3069283).value, "4waSgw==");
  EXPECT_EQ(checksum_header(Dialect::kGoogle, 0xE3069283).value, "crc32c=4waSgw==");
}

}  // namespace
}  // namespace tfckpt::cloud
