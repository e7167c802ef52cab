// A made-up machine to find credentials on: its environment, home folder, clock and network.

#ifndef TFCKPT_TESTS_CLOUD_CREDENTIALS_FIXTURE_H_
#define TFCKPT_TESTS_CLOUD_CREDENTIALS_FIXTURE_H_

#include <atomic>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cloud/credentials/credentials.h"
#include "support/testing.h"

namespace tfckpt::cloud {

// Gives the replies that it was handed, in order, and then none. It opens no connection.
class ScriptedIssuer : public HttpTransport {
 public:
  struct Asked {
    // The method and the URL.
    std::string line;
    std::string body;
    HttpRequest request;
  };

  void answer(std::string body, int status = 200, HttpHeaders headers = {}) {
    replies.emplace_back(HttpResponse{status, std::move(headers), std::move(body)});
  }

  absl::StatusOr<HttpResponse> send(const HttpRequest& request) override {
    asked.push_back({request.method + " " + request.url,
                     std::string(request.body.begin(), request.body.end()), request});
    if (replies.empty()) return absl::UnavailableError("no route");
    absl::StatusOr<HttpResponse> reply = std::move(replies.front());
    replies.pop_front();
    return reply;
  }

  std::deque<absl::StatusOr<HttpResponse>> replies;
  std::vector<Asked> asked;
};

// Every secret in these tests has "hush" in it, and a test fails if that reaches the log or an
// error that passes through watch().
class CredentialsFixture : public ::testing::Test {
 protected:
  // 2030-01-01T00:00:00Z
  static constexpr double kStart = 1893456000;

  void TearDown() override { expect_no_secret(log_.text()); }

  static void expect_no_secret(const std::string& text) {
    EXPECT_EQ(text.find("hush"), std::string::npos) << text;
  }

  template <typename T>
  static absl::StatusOr<T> watch(absl::StatusOr<T> result) {
    expect_no_secret(result.status().ToString());
    return result;
  }

  System system() {
    return {[this](const std::string& name) { return env_.count(name) != 0 ? env_.at(name) : ""; },
            [this] { return now_.load(); }, [](double) {}};
  }

  // Writes a file under the home folder, and gives its path.
  std::string write(const std::string& name, const std::string& content) {
    std::filesystem::create_directories(std::filesystem::path(home_ / name).parent_path());
    test::set_file_contents(home_ / name, content);
    return home_ / name;
  }

  std::shared_ptr<CredentialProvider> aws() { return aws_credentials(options_, system(), http_); }
  std::shared_ptr<CredentialProvider> google() {
    return google_credentials(options_, system(), http_);
  }
  absl::StatusOr<CloudCredentials> aws_keys() { return watch(aws()->current()); }
  absl::StatusOr<CloudCredentials> google_keys() { return watch(google()->current()); }

  // "id secret token", or the error.
  static std::string shown(const absl::StatusOr<CloudCredentials>& keys) {
    if (!keys.ok()) return keys.status().ToString();
    return keys->access_key_id + " " + keys->secret_access_key + " " + keys->session_token +
           keys->bearer_token;
  }

  const ScriptedIssuer::Asked& asked(size_t index) const { return http_->asked.at(index); }
  std::string header(size_t index, const std::string& name) const {
    return header_of(asked(index).request.headers, name);
  }

  test::TempDir home_;
  test::LogCapture log_;
  std::map<std::string, std::string> env_ = {
      {"HOME", home_.path()}, {"AWS_EC2_METADATA_DISABLED", "true"}, {"NO_GCE_CHECK", "true"}};
  std::atomic<double> now_{kStart};
  CloudOptions options_;
  std::shared_ptr<ScriptedIssuer> http_ = std::make_shared<ScriptedIssuer>();
};

}  // namespace tfckpt::cloud

#endif  // TFCKPT_TESTS_CLOUD_CREDENTIALS_FIXTURE_H_
