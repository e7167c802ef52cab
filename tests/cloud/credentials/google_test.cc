#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cloud/credentials/fixture.h"

namespace tfckpt::cloud {
namespace {

using OpenSslKey = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;

// Short, so that it is quick to make.
OpenSslKey new_rsa_key() {
  EVP_PKEY_CTX* const context = EVP_PKEY_CTX_new_id(EVP_PKEY_RSA, nullptr);
  EVP_PKEY* key = nullptr;
  EVP_PKEY_keygen_init(context);
  EVP_PKEY_CTX_set_rsa_keygen_bits(context, 1024);
  EVP_PKEY_keygen(context, &key);
  EVP_PKEY_CTX_free(context);
  return {key, EVP_PKEY_free};
}

std::string service_account_file(EVP_PKEY* key, std::string password = "") {
  const std::unique_ptr<BIO, int (*)(BIO*)> pem(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_PrivateKey(pem.get(), key, password.empty() ? nullptr : EVP_aes_128_cbc(), nullptr,
                           0, nullptr, password.data());
  std::string text(BIO_ctrl_pending(pem.get()), '\0');
  BIO_read(pem.get(), text.data(), static_cast<int>(text.size()));
  return R"({"type": "service_account", "client_email": "a@example.test", "private_key_id": "k1",
             "token_uri": "http://127.0.0.1:9/token", "private_key": ")" +
         absl::StrReplaceAll(text, {{"\n", "\\n"}}) + "\"}";
}

bool is_signed_by(EVP_PKEY* key, const std::string& text, const std::string& signature) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest(EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free);
  return EVP_DigestVerifyInit(digest.get(), nullptr, EVP_sha256(), nullptr, key) == 1 &&
         EVP_DigestVerify(digest.get(), internal::bytes_of(signature).data(), signature.size(),
                          internal::bytes_of(text).data(), text.size()) == 1;
}

std::string from_base64url(const std::string& text) {
  std::string bytes;
  EXPECT_TRUE(absl::WebSafeBase64Unescape(text, &bytes)) << text;
  return bytes;
}

class GoogleCredentialsTest : public CredentialsFixture {
 protected:
  static std::string login(const std::string& client) {
    return R"({"type": "authorized_user", "client_secret": "hushS", "refresh_token": "1/hush",
               "client_id": ")" +
           client + "\"}";
  }

  void answer_with_token() {
    http_->answer(R"({"access_token": "hushA", "expires_in": 3599, "token_type": "Bearer"})");
  }
  void answer_as_metadata_server() { http_->answer("", 200, {{"metadata-flavor", "Google"}}); }

  void use_file(const std::string& content) {
    env_["GOOGLE_APPLICATION_CREDENTIALS"] = write("key.json", content);
  }
};

TEST_F(GoogleCredentialsTest, EachSourceOutranksTheOnesAfterIt) {
  env_.erase("NO_GCE_CHECK");
  const auto client_that_asks = [&] {
    answer_with_token();
    EXPECT_EQ(shown(google_keys()), "  hushA");
    return http_->asked.back().body.substr(0, 11);
  };
  write(".config/gcloud/application_default_credentials.json", login("1"));
  EXPECT_EQ(client_that_asks(), "client_id=1");
  write("moved/application_default_credentials.json", login("2"));
  env_["CLOUDSDK_CONFIG"] = home_ / "moved";
  EXPECT_EQ(client_that_asks(), "client_id=2");
  use_file(login("3"));
  EXPECT_EQ(client_that_asks(), "client_id=3");

  env_["GS_ACCESS_KEY_ID"] = "GOOG";
  EXPECT_ERROR(google_keys(), kUnauthenticated, "GS_SECRET_ACCESS_KEY");
  env_["GS_SECRET_ACCESS_KEY"] = "hush";
  EXPECT_EQ(shown(google_keys()), "GOOG hush ");
  env_["GS_NO_SIGN_REQUEST"] = "true";
  EXPECT_EQ(shown(google_keys()), "  ");
  options_.credentials = [] { return CloudCredentials{"", "", "", "hushC", {}}; };
  EXPECT_EQ(shown(google_keys()), "  hushC");
}

TEST_F(GoogleCredentialsTest, WithNoSourceListsWhatWasTried) {
  env_["AWS_ACCESS_KEY_ID"] = env_["AWS_SECRET_ACCESS_KEY"] = "hush";
  EXPECT_ERROR(google_keys(), kUnauthenticated, "GS_ACCESS_KEY_ID",
               "GOOGLE_APPLICATION_CREDENTIALS", home_ / ".config/gcloud",
               "turned off by NO_GCE_CHECK", "GS_NO_SIGN_REQUEST");
  EXPECT_TRUE(http_->asked.empty());
}

TEST_F(GoogleCredentialsTest, TradesALoginForAToken) {
  use_file("\xEF\xBB\xBF" + absl::StrReplaceAll(login("c"), {{"\n", "\r\n"}}));
  answer_with_token();
  ASSERT_OK_AND_ASSIGN(const CloudCredentials token, google_keys());
  EXPECT_EQ(token.expires_at, kStart + 3599);
  EXPECT_EQ(asked(0).line, "POST https://oauth2.googleapis.com/token");
  EXPECT_EQ(header(0, "content-type"), "application/x-www-form-urlencoded");
  EXPECT_EQ(asked(0).body,
            "client_id=c&client_secret=hushS&grant_type=refresh_token&refresh_token=1%2Fhush");

  http_->answer(R"({"error": "invalid_grant", "error_description": "1/hush"})", 400);
  EXPECT_ERROR(google_keys(), kUnauthenticated, "invalid_grant", "gcloud auth");
  http_->answer(R"({"id_token": "hush"})");
  EXPECT_ERROR(google_keys(), kUnauthenticated, "lacks access_token");
}

TEST_F(GoogleCredentialsTest, AServiceAccountSignsItsClaims) {
  const OpenSslKey key = new_rsa_key();
  use_file(service_account_file(key.get()));
  answer_with_token();
  EXPECT_EQ(shown(google_keys()), "  hushA");
  EXPECT_EQ(asked(0).line, "POST http://127.0.0.1:9/token");

  const std::vector<std::string> parts = absl::StrSplit(asked(0).body, absl::ByAnyChar("=.&"));
  ASSERT_EQ(parts.size(), 6U);
  EXPECT_EQ(parts[0], "assertion");
  EXPECT_EQ(from_base64url(parts[1]), R"({"alg":"RS256","kid":"k1","typ":"JWT"})");
  EXPECT_EQ(from_base64url(parts[2]),
            R"({"aud":"http://127.0.0.1:9/token","exp":1893459600,"iat":1893456000,)"
            R"("iss":"a@example.test",)"
            R"("scope":"https://www.googleapis.com/auth/devstorage.read_write"})");
  EXPECT_TRUE(is_signed_by(key.get(), parts[1] + "." + parts[2], from_base64url(parts[3])));
  EXPECT_EQ(parts[5], "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer");

  use_file(service_account_file(key.get(), "hush"));
  EXPECT_ERROR(google_keys(), kUnauthenticated, "without a password");
}

TEST_F(GoogleCredentialsTest, AKeyOfAnotherKindSignsNothing) {
  EVP_PKEY_CTX* const context = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, nullptr);
  EVP_PKEY* key = nullptr;
  EVP_PKEY_keygen_init(context);
  EVP_PKEY_CTX_ctrl_str(context, "ec_paramgen_curve", "P-256");
  ASSERT_EQ(EVP_PKEY_keygen(context, &key), 1);
  EVP_PKEY_CTX_free(context);
  use_file(service_account_file(OpenSslKey(key, EVP_PKEY_free).get()));
  EXPECT_ERROR(google_keys(), kUnauthenticated, "not an RSA key");
}

TEST_F(GoogleCredentialsTest, ABadFileIsNamedButNotQuotedOrPassedOver) {
  write(".config/gcloud/application_default_credentials.json", login("c"));
  for (const auto& [content, cause] : {
           std::pair(R"({"private_key": "hush)", "not a JSON object"),
           std::pair(R"({"type": "hush"})", "missing or unknown"),
           std::pair(R"({"type": "external_account"})", "its type is external_account"),
           std::pair(R"({"type": "authorized_user", "client_id": ["hush"]})", "lacks client_id"),
           std::pair(R"({"type": "service_account", "client_email": "a", "private_key": "hush"})",
                     "not an RSA key"),
       }) {
    use_file(content);
    EXPECT_ERROR(google_keys(), kUnauthenticated, home_ / "key.json", cause);
  }
  env_["GOOGLE_APPLICATION_CREDENTIALS"] = home_ / "gone.json";
  EXPECT_ERROR(google_keys(), kUnauthenticated, "gone.json", "No such file");
  env_["GOOGLE_APPLICATION_CREDENTIALS"] = login("c");
  EXPECT_ERROR(google_keys(), kUnauthenticated, "expected the name of a file");
  EXPECT_TRUE(http_->asked.empty());
}

TEST_F(GoogleCredentialsTest, AsksTheInstanceDirectly) {
  env_.erase("NO_GCE_CHECK");
  answer_as_metadata_server();
  answer_with_token();
  EXPECT_EQ(shown(google_keys()), "  hushA");
  EXPECT_EQ(
      asked(1).line,
      "GET http://169.254.169.254/computeMetadata/v1/instance/service-accounts/default/token");
  EXPECT_EQ(header(1, "metadata-flavor"), "Google");
  EXPECT_TRUE(asked(1).request.direct);
  EXPECT_EQ(asked(1).request.total_secs, 3);

  env_["GCE_METADATA_HOST"] = "127.0.0.1:9";
  http_->answer("another cloud");
  EXPECT_ERROR(google_keys(), kUnauthenticated, "found no Google credentials", "not Google's");
  EXPECT_EQ(asked(2).line, "GET http://127.0.0.1:9/");
  EXPECT_ERROR(google_keys(), kUnauthenticated, "found no Google credentials", "no route");
  answer_as_metadata_server();
  http_->answer("", 404);
  EXPECT_ERROR(google_keys(), kUnauthenticated, "service account", "has none");
  env_["GCE_METADATA_TIMEOUT"] = "soon";
  EXPECT_ERROR(google_keys(), kUnauthenticated, "GCE_METADATA_TIMEOUT");
}

}  // namespace
}  // namespace tfckpt::cloud
