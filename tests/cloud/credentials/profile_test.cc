#include "cloud/credentials/profile.h"

#include <string>

#include "absl/strings/str_replace.h"
#include "cloud/credentials/fixture.h"

namespace tfckpt::cloud {
namespace {

class AwsProfileTest : public CredentialsFixture {
 protected:
  // "region endpoint ca_bundle addressing_style", or the error.
  std::string settings(const std::string& name = "") {
    const absl::StatusOr<ProfileSettings> read = watch(read_profile_settings(name, system()));
    if (!read.ok()) return read.status().ToString();
    return read->region + " " + read->endpoint_url + " " + read->ca_bundle + " " +
           read->addressing_style;
  }
};

TEST_F(AwsProfileTest, ReadsAFileAsEditorsSaveIt) {
  const std::string clean =
      "[profile ml]\nregion = eu-west-1\ns3 =\n  addressing_style = path\n"
      "endpoint_url = http://127.0.0.1:9/a#b;c\nca_bundle = /my ca.pem\n";
  const auto with = [&](const char* from, const char* to) {
    return absl::StrReplaceAll(clean, {{from, to}});
  };
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& file :
       {clean, "\xEF\xBB\xBF" + clean, utf16, with("\n", "\r\n"), with("\n", "\r"),
        with("\n", " \t\n\n"), with("\n", " # it's a note\n; x = y\n"), with("\n", "\t;note\n"),
        with("\n", "\n    "), with(" = ", "="), with(" = ", ": "), with("  a", "\ta"),
        with("region", "REGION"), with("[profile ml]", "[ profile  \"ml\" ];note"),
        with("/my ca.pem", "\"/my ca.pem\""), with("ca_bundle", "   ca_bundle"),
        with(".pem\n", ".pem"), clean + clean, clean + "[sso-session ml]\nregion = other\n"}) {
    write(".aws/config", file);
    EXPECT_EQ(settings("ml"), "eu-west-1 http://127.0.0.1:9/a#b;c /my ca.pem path") << file;
  }
}

TEST_F(AwsProfileTest, NamesABadLineWithoutQuotingIt) {
  for (const char* line :
       {"hush", "  hush/wrapped+token==", "[hush", "export A=hush", "= hush",
        "aws_session_token = hush2", "a\xC2\xA0= hush", "a = hush\xE9", "[\xE2\x80\x8Bhush]"}) {
    const std::string path =
        write(".aws/credentials", std::string("[default]\naws_session_token = hush\n") + line);
    EXPECT_ERROR(watch(read_profile_settings("", system())), kInvalidArgument, path, "line 3 ")
        << line;
  }
  write(".aws/credentials", "aws_secret_access_key = hush\n");
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "line 1 comes before any section");
}

TEST_F(AwsProfileTest, ChoosesByNameThenVariableThenDefault) {
  write(".aws/config", "[default]\nregion=d\n[profile a]\nregion=a\n[profile b c]\nregion=b\n");
  EXPECT_EQ(settings(), "d   ");
  env_["AWS_DEFAULT_PROFILE"] = "b c";
  EXPECT_EQ(settings(), "b   ");
  env_["AWS_PROFILE"] = "a";
  EXPECT_EQ(settings(), "a   ");
  EXPECT_EQ(settings("default"), "d   ");
}

TEST_F(AwsProfileTest, OnlyAProfileThatWasAskedForMustExist) {
  EXPECT_EQ(settings(), "   ");
  write(".aws/config", "[ml]\nregion = a\n");
  EXPECT_ERROR(read_profile_settings("ml", system()), kInvalidArgument, "\"ml\"",
               home_ / ".aws/config", "[profile NAME]");
}

TEST_F(AwsProfileTest, VariablesMoveTheFiles) {
  write(".aws/credentials", "not read");
  write("c", "[profile default]\nca_bundle = ~/ca.pem\n");
  env_["AWS_CONFIG_FILE"] = "~/c";
  env_["AWS_SHARED_CREDENTIALS_FILE"] = test::kWindows ? "NUL" : "/dev/null";
  EXPECT_EQ(settings(), "  " + home_ / "ca.pem ");
  env_["AWS_CONFIG_FILE"] = home_.path();
  EXPECT_ERROR(read_profile_settings("", system()), kFailedPrecondition, "cannot read");
  if (test::kWindows) return;
  env_["AWS_CONFIG_FILE"] = "/dev/zero";
  EXPECT_ERROR(read_profile_settings("", system()), kInvalidArgument, "limit of 16 MiB");
}

TEST_F(AwsProfileTest, AServicesSectionOutranksTheProfilesEndpoint) {
  write(".aws/config",
        "[default]\nservices = s\nendpoint_url = all\n[profile lost]\nservices = t\n"
        "[services s]\nsts =\n endpoint_url = other\ns3 =\n endpoint_url = own\n");
  EXPECT_EQ(settings(), " own  ");
  EXPECT_ERROR(read_profile_settings("lost", system()), kInvalidArgument, "services \"t\"");
  env_["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "true";
  EXPECT_EQ(settings(), "   ");
}

TEST_F(AwsProfileTest, TheEnvironmentOverrulesAProfileThatIgnoresEndpoints) {
  write(".aws/config", "[default]\nendpoint_url = own\nignore_configured_endpoint_urls = true\n");
  ASSERT_OK_AND_ASSIGN(const ProfileSettings read, read_profile_settings("", system()));
  EXPECT_TRUE(read.ignore_endpoints);
  env_["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "false";
  EXPECT_EQ(settings(), " own  ");
}

TEST_F(AwsProfileTest, KeysComeWholeFromOneFile) {
  write(".aws/config",
        "[default]\naws_access_key_id=C\naws_secret_access_key=hushC\naws_session_token=hushT\n");
  EXPECT_EQ(shown(aws_keys()), "C hushC hushT");
  write(".aws/credentials", "[default]\naws_access_key_id=K\naws_secret_access_key=hush/K+=\n");
  EXPECT_EQ(shown(aws_keys()), "K hush/K+= ");
  write(".aws/credentials", "[default]\naws_access_key_id=K\n");
  EXPECT_ERROR(aws_keys(), kUnauthenticated, "profile \"default\"", "aws_secret_access_key");
}

}  // namespace
}  // namespace tfckpt::cloud
