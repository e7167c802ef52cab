// Options, variables and addresses. URLs are only compared: nothing here sends a request.

#include "cloud/config.h"

#include <map>
#include <string>
#include <utility>

#include "cloud/stores.h"
#include "io/url.h"
#include "support/testing.h"

namespace tfckpt::cloud {
namespace {

using Variables = std::map<std::string, std::string>;

absl::StatusOr<BucketConfig> config_with(Variables variables, const CloudOptions& options = {},
                                         const std::string& bucket = "b",
                                         Dialect dialect = Dialect::kS3) {
  return configure_bucket(dialect, bucket, options, test::system_with(std::move(variables)));
}

std::string url_in(const absl::StatusOr<BucketConfig>& config) {
  return config.ok() ? config->address.url(config->region, "a/k", {}) : config.status().ToString();
}

TEST(ConfigTest, TheCloudsOwnEndpointsAreTheDefault) {
  EXPECT_EQ(url_in(config_with({})), "https://b.s3.us-east-1.amazonaws.com/a/k");
  EXPECT_EQ(url_in(config_with({{"AWS_DEFAULT_REGION", "cn-north-1"}})),
            "https://b.s3.cn-north-1.amazonaws.com.cn/a/k");
  EXPECT_EQ(url_in(config_with({{"AWS_REGION", "eu-west-1\r"}, {"AWS_DEFAULT_REGION", "x"}})),
            "https://b.s3.eu-west-1.amazonaws.com/a/k");
  EXPECT_EQ(url_in(config_with({{"AWS_ENDPOINT_URL", "http://s3"}}, {}, "b", Dialect::kGoogle)),
            "https://b.storage.googleapis.com/a/k");
}

TEST(ConfigTest, ANameThatDoesNotFitInAHostGoesInThePath) {
  for (const std::string bucket : {"my.bucket", "My-Bucket", "my_bucket"}) {
    EXPECT_EQ(url_in(config_with({}, {}, bucket)),
              "https://s3.us-east-1.amazonaws.com/" + bucket + "/a/k");
  }
  for (const char* bucket : {"", "..", "a@b", "a:9000", "a b"}) {
    EXPECT_ERROR(config_with({}, {}, bucket), kInvalidArgument, "no bucket's name");
  }
}

TEST(ConfigTest, TheMostSpecificEndpointWins) {
  const test::TempDir folder;
  test::set_file_contents(
      folder / "config",
      "[default]\nendpoint_url = http://profile\nregion = r\nca_bundle = p.pem\n"
      "s3 =\n  addressing_style = virtual\n");
  Variables variables = {{"AWS_CONFIG_FILE", folder / "config"}, {"SSL_CERT_FILE", "s.pem"}};
  ASSERT_OK_AND_ASSIGN(const BucketConfig config, config_with(variables));
  EXPECT_EQ(url_in(config), "http://b.profile/a/k");
  EXPECT_EQ(config.region, "r");
  EXPECT_EQ(config.transport.ca_bundle, "p.pem");

  CloudOptions options;
  options.path_style = true;
  variables["AWS_ENDPOINT_URL"] = " HTTPS://All:443/ ";
  EXPECT_EQ(url_in(config_with(variables, options)), "https://all/b/a/k");
  variables["AWS_ENDPOINT_URL_S3"] = "http://[::1]:9000/store/";
  EXPECT_EQ(url_in(config_with(variables, options)), "http://[::1]:9000/store/b/a/k");
  variables["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "true";
  EXPECT_EQ(url_in(config_with(variables, options)), "https://s3.r.amazonaws.com/b/a/k");
  options.endpoint = "http://own";
  EXPECT_EQ(url_in(config_with(variables, options)), "http://own/b/a/k");
  EXPECT_EQ(
      url_in(config_with({{"TFCKPT_GS_ENDPOINT_URL", "http://g"}}, {}, "b", Dialect::kGoogle)),
      "http://g/b/a/k");
}

TEST(ConfigTest, VariablesFillWhatTheOptionsLeave) {
  CloudOptions options;
  options.connections = 4;
  ASSERT_OK_AND_ASSIGN(const BucketConfig config, config_with({{"TFCKPT_CLOUD_CONNECTIONS", "64"},
                                                               {"TFCKPT_CLOUD_BUFFER_MIB", "8192"},
                                                               {"TFCKPT_CLOUD_RETRY_SECS", "0"},
                                                               {"TFCKPT_CLOUD_SINGLE_WRITER", "1"}},
                                                              options));
  EXPECT_EQ(config.settings.connections, 4);
  EXPECT_EQ(config.settings.buffer_bytes, uint64_t{8} << 30);
  EXPECT_TRUE(config.settings.single_writer);
  EXPECT_EQ(config.retry_secs, 0);
}

TEST(ConfigTest, AWrongValueIsNamed) {
  for (const auto& [name, value] : Variables{{"TFCKPT_CLOUD_CONNECTIONS", "0"},
                                             {"TFCKPT_CLOUD_BUFFER_MIB", "1G"},
                                             {"TFCKPT_CLOUD_SINGLE_WRITER", "maybe"},
                                             {"TFCKPT_CLOUD_STALL_SECS", "-1"},
                                             {"AWS_REGION", "example.org/"},
                                             {"AWS_ENDPOINT_URL", "localhost:9000"}}) {
    EXPECT_ERROR(config_with({{name, value}}), kInvalidArgument, name);
  }
  const absl::Status status = config_with({{"AWS_ENDPOINT_URL", "http://me:hunter2@a"}}).status();
  EXPECT_ERROR(status, kInvalidArgument, "password");
  EXPECT_THAT(status.ToString(), ::testing::Not(::testing::HasSubstr("hunter2")));
}

// This goes by gs://, for which the process's own AWS settings do not matter.
TEST(SetCloudOptionsTest, ABucketTakesTheMostSpecificOptions) {
  const auto set = [](const char* buckets, int connections) {
    CloudOptions options;
    options.endpoint = "http://store.invalid";
    options.connections = connections;
    return set_cloud_options(buckets, options);
  };
  const auto store = [](const char* bucket) {
    return internal::store_of({"gs", bucket, ""}).value();
  };
  ASSERT_OK(set("gs://one/", 1));
  ASSERT_OK(set("", 3));
  EXPECT_EQ(store("one")->settings().connections, 1);
  EXPECT_EQ(store("two")->settings().connections, 3);
  const auto shared = store("one");
  ASSERT_OK(set("gs://", 2));
  EXPECT_EQ(store("two")->settings().connections, 2);
  EXPECT_EQ(store("one"), shared);

  EXPECT_ERROR(set("gs://one", 0), kInvalidArgument, "CloudOptions::connections");
  for (const char* wrong : {"one", "gs://one/run", "http://one", "/"}) {
    EXPECT_ERROR(set(wrong, 5), kInvalidArgument, wrong);
  }
  EXPECT_EQ(store("one")->settings().connections, 1);
}

}  // namespace
}  // namespace tfckpt::cloud
