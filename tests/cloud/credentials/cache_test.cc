#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "cloud/credentials/fixture.h"
#include "support/child_process.h"

namespace tfckpt::cloud {
namespace {

// Its source numbers the keys that it hands out.
class CredentialCacheTest : public CredentialsFixture {
 protected:
  CredentialCacheTest() {
    options_.credentials = [this]() -> absl::StatusOr<CloudCredentials> {
      const int number = ++fetches_;
      if (number == held_fetch_) {
        fetch_began_.set_value();
        release_.get_future().wait();
      }
      if (!failure_.ok()) return failure_;
      return CloudCredentials{std::to_string(number), "hush", "", "", now_ + life_};
    };
    provider_ = aws();
  }

  std::string id() {
    const absl::StatusOr<CloudCredentials> keys = provider_->current();
    return keys.ok() ? keys->access_key_id : keys.status().ToString();
  }
  std::string id_at(double seconds) {
    now_ = kStart + seconds;
    return id();
  }
  std::future<std::string> id_on_a_thread() {
    return std::async(std::launch::async, [this] { return id(); });
  }

  // Starts the next fetch on a thread, where it lasts until release_ is set.
  std::future<std::string> hold_a_fetch() {
    held_fetch_ = fetches_ + 1;
    std::future<std::string> result = id_on_a_thread();
    fetch_began_.get_future().wait();
    return result;
  }

  std::shared_ptr<CredentialProvider> provider_;
  std::atomic<int> fetches_{0};
  double life_ = 3600;
  absl::Status failure_;
  int held_fetch_ = 0;
  std::promise<void> fetch_began_;
  std::promise<void> release_;
};

TEST_F(CredentialCacheTest, RenewsFiveMinutesEarlyOrHalfWay) {
  EXPECT_EQ(fetches_, 0);
  EXPECT_EQ(id_at(0), "1");
  EXPECT_EQ(id_at(3299), "1");
  life_ = 100;
  EXPECT_EQ(id_at(3300), "2");
  EXPECT_EQ(id_at(3349), "2");
  EXPECT_EQ(id_at(3350), "3");
}

TEST_F(CredentialCacheTest, AFastClockNeitherStopsTheJobNorFloodsTheSource) {
  life_ = -3600;
  EXPECT_EQ(id_at(0), "1");
  EXPECT_EQ(id_at(9), "1");
  EXPECT_EQ(id_at(10), "2");
}

TEST_F(CredentialCacheTest, RenewsOnceHoweverOftenKeysAreReported) {
  ASSERT_OK_AND_ASSIGN(const CloudCredentials first, provider_->current());
  provider_->expired(first);
  EXPECT_EQ(id(), "2");
  provider_->expired(first);
  EXPECT_EQ(id(), "2");
}

TEST_F(CredentialCacheTest, AFailedRenewalKeepsKeysUntilTheyExpire) {
  EXPECT_EQ(id_at(0), "1");
  failure_ = absl::UnavailableError("vault is down");
  EXPECT_EQ(id_at(3400), "1");
  EXPECT_THAT(log_.text(), ::testing::HasSubstr("the callback: vault is down"));
  EXPECT_EQ(id_at(3409), "1");
  EXPECT_EQ(fetches_, 2);
  EXPECT_EQ(id_at(3599), "1");
  now_ = kStart + 3600;
  EXPECT_ERROR(provider_->current(), kUnavailable, "vault is down");
  failure_ = absl::OkStatus();
  EXPECT_EQ(id(), "5");
}

TEST_F(CredentialCacheTest, AnErrorIsNeverMistakenForTheCheckpoints) {
  for (const absl::Status& failure : {absl::NotFoundError("x"), absl::DataLossError("x"),
                                      absl::AbortedError("x"), absl::AlreadyExistsError("x")}) {
    failure_ = failure;
    EXPECT_ERROR(provider_->current(), kUnauthenticated, "the callback: x");
  }
}

TEST_F(CredentialCacheTest, OthersGoOnDuringAnEarlyRenewal) {
  EXPECT_EQ(id_at(0), "1");
  now_ = kStart + 3400;
  std::future<std::string> renewer = hold_a_fetch();
  EXPECT_EQ(id(), "1");
  release_.set_value();
  EXPECT_EQ(renewer.get(), "2");
  EXPECT_EQ(id(), "2");
}

TEST_F(CredentialCacheTest, ThreadsWithNoKeysShareOneFetch) {
  std::vector<std::future<std::string>> ids;
  ids.push_back(hold_a_fetch());
  while (ids.size() < 8) ids.push_back(id_on_a_thread());
  release_.set_value();
  for (std::future<std::string>& one : ids) EXPECT_EQ(one.get(), "1");
}

TEST_F(CredentialCacheTest, AForkedChildDoesNotWaitForItsParentsFetch) {
  SKIP_ON_WINDOWS("fork");
  std::future<std::string> parent = hold_a_fetch();
  EXPECT_EQ(test::ending_of([&] { EXPECT_EQ(id(), "2"); }), "exit 0");
  release_.set_value();
  EXPECT_EQ(parent.get(), "1");
}

}  // namespace
}  // namespace tfckpt::cloud
