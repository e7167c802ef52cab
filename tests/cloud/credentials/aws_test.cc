#include <string>
#include <utility>

#include "cloud/credentials/fixture.h"

namespace tfckpt::cloud {
namespace {

using ::testing::HasSubstr;

class AwsCredentialsTest : public CredentialsFixture {
 protected:
  static std::string json_keys(const std::string& id, const std::string& token_name = "Token") {
    return R"({"Version": 1, "AccessKeyId": ")" + id + R"(", "SecretAccessKey": "hush", ")" +
           token_name + R"(": "hushT", "Expiration": "2030-01-01T02:00:00.5+01:00"})";
  }

  void answer_as_sts(const std::string& id) {
    http_->answer(
        "<AssumeRoleResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\">\n"
        "<ResponseMetadata/><AssumeRoleResult><Credentials><AccessKeyId>" +
        id +
        "</AccessKeyId><SecretAccessKey>hush</SecretAccessKey><SessionToken>hushT</SessionToken>"
        "<Expiration>2030-01-01T01:00:00Z</Expiration></Credentials></AssumeRoleResult>"
        "</AssumeRoleResponse>");
  }

  void answer_as_instance(const std::string& id, bool first_use = true) {
    for (int session = first_use ? 2 : 1; session > 0; --session) {
      http_->answer("hushSession");
      http_->answer("trainer@a\n");
    }
    http_->answer(json_keys(id));
  }

  void use_process(const std::string& command) {
    write(".aws/config", "[default]\ncredential_process = " + command + "\n");
  }

  void use_web_identity() {
    env_["AWS_WEB_IDENTITY_TOKEN_FILE"] = write("token", "hush.jwt\n");
    env_["AWS_ROLE_ARN"] = "arn:r/x";
  }
};

TEST_F(AwsCredentialsTest, EachSourceOutranksTheOnesAfterIt) {
  env_.erase("AWS_EC2_METADATA_DISABLED");
  answer_as_instance("instance");
  EXPECT_EQ(shown(aws_keys()), "instance hush hushT");

  env_["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = "/v2/x";
  http_->answer(json_keys("container"));
  EXPECT_EQ(shown(aws_keys()), "container hush hushT");

  const std::string keys = "[default]\naws_secret_access_key = hush\naws_access_key_id = ";
  write(".aws/config", keys + "config");
  EXPECT_EQ(shown(aws_keys()), "config hush ");

  const std::string file =
      std::filesystem::path(write("k", json_keys("run"))).make_preferred().string();
  write(".aws/config",
        keys + "config\ncredential_process = " + (test::kWindows ? "type " : "cat ") + file);
  EXPECT_EQ(shown(aws_keys()), "run hush hushT");

  write(".aws/credentials", keys + "file");
  EXPECT_EQ(shown(aws_keys()), "file hush ");

  use_web_identity();
  answer_as_sts("web");
  EXPECT_EQ(shown(aws_keys()), "web hush hushT");

  env_["AWS_ACCESS_KEY_ID"] = "env\r";
  env_["AWS_SECRET_ACCESS_KEY"] = "hush\r";
  env_["AWS_SESSION_TOKEN"] = "hushE";
  env_["AWS_PROFILE"] = "default";
  EXPECT_EQ(shown(aws_keys()), "env hush hushE");

  env_["AWS_NO_SIGN_REQUEST"] = "YES";
  EXPECT_EQ(shown(aws_keys()), "  ");

  options_.profile = "default";
  EXPECT_EQ(shown(aws_keys()), "file hush ");

  options_.credentials = [] { return CloudCredentials{"callback", "hush", "", "", {}}; };
  EXPECT_EQ(shown(aws_keys()), "callback hush ");
}

TEST_F(AwsCredentialsTest, WithNoSourceListsWhatWasTried) {
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE",
               home_ / ".aws/credentials", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
               "turned off by AWS_EC2_METADATA_DISABLED", "AWS_NO_SIGN_REQUEST");
  EXPECT_TRUE(http_->asked.empty());
}

TEST_F(AwsCredentialsTest, ABrokenSourceIsNotPassedOver) {
  env_["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = "/v2/x";
  http_->answer(json_keys("container"));
  env_["AWS_PROFILE"] = "typo";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "no AWS profile \"typo\"");
  env_.erase("AWS_PROFILE");
  env_["AWS_WEB_IDENTITY_TOKEN_FILE"] = home_ / "gone";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "AWS_ROLE_ARN");
  env_["AWS_ROLE_ARN"] = "arn";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, home_ / "gone", "No such file");
  env_["AWS_SECRET_ACCESS_KEY"] = "hush";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "the environment", "must both be set");
  env_["AWS_ACCESS_KEY_ID"] = "id\nx: hush";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "line break");
  options_.credentials = [] { return CloudCredentials{"", "", "", "hush", {}}; };
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "not a bearer token");
  EXPECT_TRUE(http_->asked.empty());
}

TEST_F(AwsCredentialsTest, RereadsAFileWhoseKeysWereRefused) {
  write(".aws/credentials", "[default]\naws_access_key_id=1\naws_secret_access_key=hush\n");
  const auto provider = aws();
  ASSERT_OK_AND_ASSIGN(const CloudCredentials first, provider->current());
  write(".aws/credentials", "[default]\naws_access_key_id=2\naws_secret_access_key=hush\n");
  provider->expired(first);
  EXPECT_EQ(shown(provider->current()), "2 hush ");
  EXPECT_EQ(provider->source(), "profile \"default\"");
}

TEST_F(AwsCredentialsTest, RunsAProcessWithQuotedArguments) {
  SKIP_ON_WINDOWS("sh");
  write("my keys ; #1", json_keys("id", "SessionToken"));
  use_process("\"cat\"\n    -- '" + home_ / "my keys ; #1' ; a note");
  ASSERT_OK_AND_ASSIGN(const CloudCredentials keys, aws_keys());
  EXPECT_EQ(shown(keys), "id hush hushT");
  EXPECT_EQ(keys.expires_at, kStart + 3600.5);
}

TEST_F(AwsCredentialsTest, ABadProcessIsReportedWithoutItsWords) {
  SKIP_ON_WINDOWS("sh");
  for (const auto& [command, cause] : {
           std::pair("echo hush; echo hush >&2; exit 3", "exited with status 3"),
           std::pair("/no/such/program --password hush", "program not found"),
           std::pair(R"(echo '{"SecretAccessKey": "hush')", "not a JSON object"),
           std::pair(R"(echo '{"Version": "hush"}')", "\"Version\": 1"),
           std::pair(R"(echo '{"Version": 1, "SecretAccessKey": "hush"}')", "lacks AccessKeyId"),
           std::pair(R"(echo '{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b",)"
                     R"( "Expiration": "hush"}')",
                     "Expiration"),
       }) {
    use_process(command);
    ::testing::internal::CaptureStderr();
    const absl::StatusOr<CloudCredentials> keys = aws_keys();
    expect_no_secret(::testing::internal::GetCapturedStderr());
    EXPECT_ERROR(keys, kUnauthenticated, "profile \"default\"", "credential_process", cause);
  }
}

TEST_F(AwsCredentialsTest, LeavesSigningInToTheAwsCommand) {
  options_.profile = "ml";
  for (const char* lines : {"sso_session = s", "sso_start_url = u", "login_session = l",
                            "role_arn = r\nsource_profile = default\nmfa_serial = m"}) {
    write(".aws/config", std::string("[profile ml]\n") + lines);
    EXPECT_ERROR(aws_keys(), kUnauthenticated,
                 "credential_process = aws configure export-credentials --profile \"ml\"");
  }
}

TEST_F(AwsCredentialsTest, AssumesAChainOfRoles) {
  write(".aws/config",
        "[default]\nrole_arn = outer\nsource_profile = mid\nexternal_id = e&\n"
        "role_session_name = me\nduration_seconds = 900\n"
        "[profile mid]\nrole_arn = inner\nsource_profile = base\n");
  write(".aws/credentials", "[base]\naws_access_key_id = base\naws_secret_access_key = hush\n");
  use_web_identity();
  options_.region = "eu-west-1";
  answer_as_sts("first");
  answer_as_sts("second");
  ASSERT_OK_AND_ASSIGN(const CloudCredentials keys, aws_keys());
  EXPECT_EQ(shown(keys), "second hush hushT");
  EXPECT_EQ(keys.expires_at, kStart + 3600);

  EXPECT_EQ(asked(0).line, "POST https://sts.eu-west-1.amazonaws.com/");
  EXPECT_THAT(asked(0).body, HasSubstr("RoleArn=inner&RoleSessionName=tfckpt-1893456000&"));
  EXPECT_THAT(header(0, "authorization"), HasSubstr("Credential=base/20300101/eu-west-1/sts/"));
  EXPECT_EQ(asked(1).body,
            "Action=AssumeRole&DurationSeconds=900&ExternalId=e%26&RoleArn=outer&"
            "RoleSessionName=me&Version=2011-06-15");
  EXPECT_THAT(header(1, "authorization"), HasSubstr("Credential=first/"));
  EXPECT_EQ(header(1, "x-amz-security-token"), "hushT");
}

TEST_F(AwsCredentialsTest, AssumesARoleWithItsOwnKeysOrTheMachines) {
  write(".aws/config",
        "[default]\nrole_arn=r\nsource_profile=default\naws_access_key_id=own\n"
        "aws_secret_access_key=hush\n[profile ecs]\nrole_arn=r\ncredential_source=EcsContainer\n");
  answer_as_sts("a");
  EXPECT_EQ(shown(aws_keys()), "a hush hushT");
  EXPECT_THAT(header(0, "authorization"), HasSubstr("Credential=own/"));

  options_.profile = "ecs";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  env_["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = "/x";
  http_->answer(json_keys("task"));
  answer_as_sts("b");
  EXPECT_EQ(shown(aws_keys()), "b hush hushT");
  EXPECT_THAT(header(2, "authorization"), HasSubstr("Credential=task/"));
}

TEST_F(AwsCredentialsTest, RefusesARoleWithNoWayToKeys) {
  for (const auto& [lines, cause] : {
           std::pair("", "either source_profile or credential_source"),
           std::pair("source_profile = a\ncredential_source = Environment", "either"),
           std::pair("credential_source = Laptop", "must be Environment"),
           std::pair("source_profile = a", "source_profile \"a\": not in"),
           std::pair("source_profile = a\n[profile a]", "has no keys"),
           std::pair("source_profile = default", "circle"),
       }) {
    write(".aws/config", std::string("[default]\nrole_arn = r\n") + lines);
    EXPECT_ERROR(aws_keys(), kUnauthenticated, cause);
  }
}

TEST_F(AwsCredentialsTest, AWebIdentityIsReadAgainAtEachRenewal) {
  use_web_identity();
  env_["AWS_ROLE_SESSION_NAME"] = "pod";
  const auto provider = aws();
  answer_as_sts("1");
  answer_as_sts("2");
  EXPECT_EQ(shown(provider->current()), "1 hush hushT");
  EXPECT_EQ(asked(0).body,
            "Action=AssumeRoleWithWebIdentity&RoleArn=arn%3Ar%2Fx&RoleSessionName=pod&"
            "Version=2011-06-15&WebIdentityToken=hush.jwt");
  EXPECT_EQ(header(0, "authorization"), "");
  write("token", "hush.next");
  now_ = kStart + 3400;
  EXPECT_EQ(shown(provider->current()), "2 hush hushT");
  EXPECT_THAT(asked(1).body, HasSubstr("=hush.next"));
}

TEST_F(AwsCredentialsTest, FindsStsByVariableThenProfileThenRegion) {
  use_web_identity();
  const auto request_line = [&] {
    EXPECT_ERROR(aws_keys(), kDeadlineExceeded, "no answer from STS");
    return http_->asked.back().line;
  };
  options_.region = "x.test/";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "not an AWS region");
  options_.region = "cn-north-1";
  EXPECT_EQ(request_line(), "POST https://sts.cn-north-1.amazonaws.com.cn/");
  write(".aws/config", "[default]\nendpoint_url = http://127.0.0.1:1\n");
  EXPECT_EQ(request_line(), "POST http://127.0.0.1:1/");
  env_["AWS_ENDPOINT_URL"] = "http://127.0.0.1:2/";
  EXPECT_EQ(request_line(), "POST http://127.0.0.1:2/");
  env_["AWS_ENDPOINT_URL_STS"] = "http://127.0.0.1:3";
  EXPECT_EQ(request_line(), "POST http://127.0.0.1:3/");
  env_["AWS_ENDPOINT_URL_STS"] = "http://";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "the endpoint of STS");
}

TEST_F(AwsCredentialsTest, ARefusalGivesItsCodeButNotItsEcho) {
  use_web_identity();
  http_->answer("<Code>InvalidIdentityToken</Code><Message>hush.jwt</Message>", 400);
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "STS answered 400 InvalidIdentityToken", "audience");
  http_->answer("<Code>hush</Code>", 404);
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "STS answered 404");
  http_->answer("<Code>Throttling</Code>", 400);
  EXPECT_ERROR(aws_keys(), kUnavailable, "Throttling");
  http_->answer("hush", 503);
  EXPECT_ERROR(aws_keys(), kUnavailable, "503");
  http_->answer("<a><SecretAccessKey>hush");
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "not XML");
}

TEST_F(AwsCredentialsTest, AsksTheContainersAgentWithItsToken) {
  env_["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = "http://127.0.0.1:9/hush?hush";
  env_["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "Basic hush";
  http_->answer(R"({"Token": "hush)");
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "container", "not a JSON object");
  EXPECT_EQ(asked(0).line, "GET http://127.0.0.1:9/hush?hush");
  EXPECT_EQ(header(0, "authorization"), "Basic hush");

  env_["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = "/v2/x";
  env_["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = write("t", "hushFile\r\n");
  http_->answer(json_keys("task"));
  EXPECT_EQ(shown(aws_keys()), "task hush hushT");
  EXPECT_EQ(asked(1).line, "GET http://169.254.170.2/v2/x");
  EXPECT_EQ(header(1, "authorization"), "hushFile");
  EXPECT_TRUE(asked(1).request.direct);

  write("t", "hush\nmore");
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "not one line");
  env_["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"] = ".example.test/x";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "must start with /");
}

TEST_F(AwsCredentialsTest, TheContainersAgentIsLocalOrBehindTls) {
  for (const char* url : {"http://example.test/", "http://127.0.0.1.example.test/", "127.0.0.1/",
                          "http://127.0.0.1@example.test/", "http://127.0.0.a/", "file:///x"}) {
    env_["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = url;
    EXPECT_ERROR(aws_keys(), kUnauthenticated, "must be https") << url;
  }
  EXPECT_TRUE(http_->asked.empty());
  for (const char* url : {"https://example.test/", "http://LOCALHOST:1/", "http://127.1.2.3/",
                          "http://[::1]:1/", "http://169.254.170.23/v1", "http://[fd00:ec2::23]"}) {
    env_["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = url;
    http_->answer(json_keys("task"));
    EXPECT_OK(aws_keys()) << url;
  }
}

TEST_F(AwsCredentialsTest, AsksTheInstanceInASessionQuicklyAndDirectly) {
  env_.erase("AWS_EC2_METADATA_DISABLED");
  http_->replies.emplace_back(absl::DeadlineExceededError("a lost packet"));
  answer_as_instance("i");
  EXPECT_EQ(shown(aws_keys()), "i hush hushT");
  EXPECT_EQ(asked(0).line, "PUT http://169.254.169.254/latest/api/token");
  EXPECT_EQ(header(0, "x-aws-ec2-metadata-token-ttl-seconds"), "300");
  EXPECT_EQ(asked(5).line,
            "GET http://169.254.169.254/latest/meta-data/iam/security-credentials/trainer@a");
  EXPECT_EQ(header(5, "x-aws-ec2-metadata-token"), "hushSession");
  for (const ScriptedIssuer::Asked& one : http_->asked) {
    EXPECT_TRUE(one.request.direct);
    EXPECT_EQ(one.request.total_secs, 1);
  }
}

TEST_F(AwsCredentialsTest, TellsNoInstanceFromOneThatIsBusy) {
  env_.erase("AWS_EC2_METADATA_DISABLED");
  env_["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = "http://127.0.0.1:9/";
  env_["AWS_METADATA_SERVICE_TIMEOUT"] = "4";
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "found no AWS credentials", "no route");
  EXPECT_EQ(asked(0).line, "PUT http://127.0.0.1:9/latest/api/token");
  EXPECT_EQ(asked(0).request.total_secs, 4);
  http_->answer("", 405);
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "found no AWS credentials", "405");
  http_->answer("hushSession");
  http_->answer("", 404);
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "found no AWS credentials", "no IAM role");
  http_->answer("", 429);
  EXPECT_ERROR(aws_keys(), kUnavailable, "429");

  const auto provider = aws();
  answer_as_instance("1");
  ASSERT_OK(provider->current());
  now_ = kStart + 7200;
  EXPECT_ERROR(provider->current(), kDeadlineExceeded, "the instance's role", "no route");
  answer_as_instance("2", /*first_use=*/false);
  EXPECT_EQ(shown(provider->current()), "2 hush hushT");
}

}  // namespace
}  // namespace tfckpt::cloud
