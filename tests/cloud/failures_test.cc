// What the client does when the server or the network misbehaves.

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cloud/fake_cloud.h"
#include "cloud/refusal.h"
#include "cloud/stores.h"
#include "cloud/xml.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class FailureTest : public ::testing::Test {
 protected:
  void SetUp() override { start(Rules::kAws); }

  // A fresh server that holds "key".
  void start(Rules rules, Quirks quirks = {}, CloudOptions options = {}) {
    server = FakeCloud::create(rules, std::move(quirks));
    ASSERT_OK_AND_ASSIGN(store, server->open(std::move(options)));
    ASSERT_OK_AND_ASSIGN(version, store->put("key", payload_of("0123456789"), std::nullopt));
  }

  // Uses every kind of request, and checks each result.
  void use_everything() {
    std::string out(5, '?');
    ASSERT_OK(store->read("key", version, 4, internal::mutable_bytes_of(out)));
    EXPECT_EQ(out, "45678");
    ASSERT_OK_AND_ASSIGN(const internal::ObjectStart whole, store->get("key", 100));
    EXPECT_EQ(whole.bytes, "0123456789");
    ASSERT_OK(store->copy("key", whole.info, "copy"));
    ASSERT_OK(store->put("put", payload_of("put"), std::nullopt));
    ASSERT_OK_AND_ASSIGN(const internal::Upload upload, store->begin_upload("parts"));
    ASSERT_OK_AND_ASSIGN(const auto parts, put_parts(*store, upload, "parts"));
    // The contract allows NotFound after a lost reply. The objects are checked below.
    const absl::Status completed = store->complete_upload(upload, parts);
    EXPECT_TRUE(completed.ok() || absl::IsNotFound(completed)) << completed;
    ASSERT_OK_AND_ASSIGN(const auto abandoned, store->uploads_of("parts"));
    for (const internal::Upload& other : abandoned) ASSERT_OK(store->abort_upload(other));
    ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(""));
    EXPECT_EQ(listing.objects.size(), 4);
    ASSERT_OK(store->remove("key", version));

    const std::map<std::string, std::string> expected = {
        {"copy", "0123456789"}, {"parts", "parts"}, {"put", "put"}};
    EXPECT_EQ(server->objects(), expected);
    EXPECT_EQ(server->unfinished_uploads(), 0);
  }

  std::shared_ptr<FakeCloud> server;
  std::shared_ptr<internal::ObjectStore> store;
  std::string version;
  LogCapture log;
};

constexpr Fault kPassingFaults[] = {
    Fault::kUnreachable, Fault::kStall,       Fault::kTimeout408,     Fault::kConflict409,
    Fault::kInternal500, Fault::kSlowDown503, Fault::kErrorIn200,     Fault::kLostReply,
    Fault::kCutOff,      Fault::kGarbledBody, Fault::kSilentlyCutOff,
};

TEST_F(FailureTest, AFaultAtAnyRequestPasses) {
  for (const Rules rules : {Rules::kAws, Rules::kGoogle, Rules::kR2}) {
    for (const Fault fault : kPassingFaults) {
      for (int victim = 0, count = 1; victim < count; ++victim) {
        SCOPED_TRACE(internal::cat("rules ", static_cast<int>(rules), ", fault ",
                                   static_cast<int>(fault), ", request ", victim));
        start(rules);
        count = 0;
        server->set_faults(
            [&](const FakeRequest&) { return count++ == victim ? fault : Fault::kNone; });
        use_everything();
        if (HasFailure()) return;
      }
    }
  }
}

TEST_F(FailureTest, CredentialsAreRenewedAtAnyRequest) {
  for (const Rules rules : {Rules::kAws, Rules::kGoogle}) {
    Quirks quirks;
    quirks.bearer_tokens = rules == Rules::kGoogle;
    for (int victim = 0, count = 1; victim < count; ++victim) {
      SCOPED_TRACE(victim);
      start(rules, quirks);
      count = 0;
      server->set_faults([&](const FakeRequest&) {
        if (count++ == victim) server->expire_credentials();
        return Fault::kNone;
      });
      use_everything();
    }
  }
}

TEST_F(FailureTest, ALastingFaultIsNeverAMissingOrDamagedObject) {
  for (const Fault fault : kPassingFaults) {
    if (fault == Fault::kGarbledBody) continue;
    SCOPED_TRACE(static_cast<int>(fault));
    server->fail_next(fault, 1'000'000);
    const double started = server->now();
    const absl::Status status = store->get("key", 100).status();
    EXPECT_EQ(status.code(), fault == Fault::kStall ? absl::StatusCode::kDeadlineExceeded
                                                    : absl::StatusCode::kUnavailable);
    EXPECT_THAT(status.ToString(), ::testing::AllOf(HasSubstr("cannot read s3://bucket/key"),
                                                    HasSubstr("gave up after")));
    EXPECT_NEAR(server->now() - started, 120, fault == Fault::kStall ? 61 : 0.01);
    EXPECT_EQ(store->list("").status().code(), status.code());
  }
}

TEST_F(FailureTest, WaitsGrowAndDiffer) {
  std::vector<double> times;
  server->set_faults([&](const FakeRequest&) {
    times.push_back(server->now());
    return Fault::kSlowDown503;
  });
  EXPECT_ERROR(store->head("key"), kUnavailable, "503", "SlowDown");
  ASSERT_GT(times.size(), 15);
  std::set<double> longest;
  for (size_t i = 0; i + 2 < times.size(); ++i) {
    const double most = std::min(0.1 * (1 << std::min<size_t>(i, 10)), 10.0);
    EXPECT_NEAR(times[i + 1] - times[i], 0.75 * most, 0.2501 * most) << i;
    if (most == 10) longest.insert(times[i + 1] - times[i]);
  }
  EXPECT_GT(longest.size(), 1);
}

TEST_F(FailureTest, ALongOutageIsLoggedOnceAMinute) {
  server->fail_next(Fault::kSlowDown503, 3);
  EXPECT_OK(store->head("key"));
  EXPECT_EQ(log.text(), "");
  server->fail_next(Fault::kUnreachable, 1000);
  EXPECT_ERROR(store->head("key"), kUnavailable, "https://store.invalid");
  const std::string text = log.text();
  EXPECT_THAT(text, HasSubstr("cannot read s3://bucket/key"));
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 2);
}

TEST_F(FailureTest, AServerThatNeverAnsweredIsGivenUpSooner) {
  server->fail_next(Fault::kUnreachable, 1000);
  ASSERT_OK_AND_ASSIGN(store, server->open());
  EXPECT_ERROR(store->head("key"), kUnavailable, "in 10 s");
  CloudOptions options;
  options.retry_secs = 300;
  ASSERT_OK_AND_ASSIGN(store, server->open(options));
  EXPECT_ERROR(store->head("key"), kUnavailable, "in 300 s");
}

TEST_F(FailureTest, ARefusalIsFinalAndNamesTheRemedy) {
  server->fail_next(Fault::kDenied403);
  EXPECT_ERROR(store->head("missing"), kPermissionDenied, "s3://bucket/missing", "AccessDenied",
               "list the bucket", "(credentials: ");
  EXPECT_EQ(server->requests().size(), 2);
}

TEST_F(FailureTest, AConditionalWriteMeetsItselfAfterALostReply) {
  server->fail_next(Fault::kLostReply);
  EXPECT_ERROR(store->put("key", payload_of("new"), version), kAlreadyExists);
  EXPECT_EQ(contents_of(*store, "key"), "new");
}

TEST_F(FailureTest, ALateWriteIsStillBoundByItsCondition) {
  server->fail_next(Fault::kLate);
  ASSERT_OK_AND_ASSIGN(version, store->put("key", payload_of("first"), version));
  server->fail_next(Fault::kLate);
  ASSERT_OK(store->put("free", payload_of("first"), std::nullopt));
  for (const char* key : {"key", "free"}) ASSERT_OK(store->put(key, payload_of("2"), std::nullopt));
  server->deliver_late_requests();
  EXPECT_EQ(contents_of(*store, "key"), "2");
  EXPECT_EQ(contents_of(*store, "free"), "first");
}

TEST_F(FailureTest, WritesToOneNameWaitTheirSecond) {
  for (const Rules rules : {Rules::kGoogle, Rules::kR2}) {
    start(rules);
    const double started = server->now();
    ASSERT_OK(store->put("key", payload_of("new"), version));
    EXPECT_NEAR(server->now() - started, 1.05, 0.051);
    EXPECT_EQ(server->requests().size(), 3);
  }
}

TEST_F(FailureTest, TheRegionAndTheClockAreLearntOnce) {
  Quirks quirks;
  quirks.region = "ap-south-1";
  quirks.clock_skew = -3600;
  start(Rules::kAws, quirks);
  EXPECT_EQ(server->requests().size(), 3);
  EXPECT_OK(store->head("key"));
  EXPECT_EQ(server->requests().size(), 4);
}

TEST_F(FailureTest, ARangeMayComeWithStatus200) {
  for (const bool whole : {true, false}) {
    Quirks quirks;
    (whole ? quirks.ignores_ranges : quirks.ranges_say_200) = true;
    start(Rules::kAws, quirks);
    for (size_t offset = 0; offset < 10; ++offset) {
      for (size_t size = 1; offset + size <= 10; ++size) {
        std::string out(size, '?');
        ASSERT_OK(store->read("key", version, offset, internal::mutable_bytes_of(out)));
        EXPECT_EQ(out, std::string("0123456789").substr(offset, size));
      }
    }
    ASSERT_OK_AND_ASSIGN(const internal::ObjectStart start, store->get("key", 2));
    EXPECT_EQ(start.bytes, "01");
    EXPECT_EQ(start.info.size, 10);
  }
}

TEST_F(FailureTest, AReadNoticesAnotherVersionThoughTheStoreIgnoresConditions) {
  Quirks quirks;
  quirks.ignores_conditions = true;
  start(Rules::kAws, quirks);
  std::string out(2, '?');
  for (const char* later : {"abcdefghij", "short"}) {
    ASSERT_OK(store->put("key", payload_of(later), std::nullopt));
    EXPECT_ERROR(store->read("key", version, 7, internal::mutable_bytes_of(out)), kAborted);
  }
}

TEST_F(FailureTest, ASourceThatIsReplacedDuringACopyIsNotCopied) {
  for (const Rules rules : {Rules::kAws, Rules::kGoogle, Rules::kR2}) {
    for (const uint64_t part_bytes : {uint64_t{4}, uint64_t{100}}) {
      start(rules);
      ASSERT_OK_AND_ASSIGN(const auto copier,
                           server->open({}, FakeBucket::kName, [&](cloud::BucketConfig& config) {
                             config.copy_part_bytes = part_bytes;
                             config.settings.connections = 1;
                           }));
      server->set_faults([&](const FakeRequest& request) {
        if (request.key == "copy" && request.method == "PUT") {
          EXPECT_OK(store->put("key", payload_of("abcdefghij"), std::nullopt));
        }
        return Fault::kNone;
      });
      EXPECT_ERROR(copier->copy("key", {10, 0, version}, "copy"), kAborted, "://bucket/key");
      EXPECT_EQ(server->objects().count("copy"), 0);
      EXPECT_EQ(server->unfinished_uploads(), 0);
    }
  }
}

TEST_F(FailureTest, OnlyASingleWriterDoesWithoutConditions) {
  Quirks quirks;
  quirks.refuses_conditions = true;
  start(Rules::kAws, quirks);
  EXPECT_ERROR(store->put("key", payload_of("new"), version), kUnimplemented, "single_writer");
  CloudOptions options;
  options.single_writer = true;
  start(Rules::kAws, quirks, options);
  EXPECT_OK(store->put("key", payload_of("new"), version));
}

TEST_F(FailureTest, NoSecretIsQuoted) {
  for (const Rules rules : {Rules::kAws, Rules::kGoogle}) {
    CloudOptions options;
    options.credentials = [rules] {
      return rules == Rules::kAws ? CloudCredentials{"id", "hunter2", "hunter3", "", {}}
                                  : CloudCredentials{"", "", "", "hunter4", {}};
    };
    ASSERT_OK_AND_ASSIGN(store, FakeCloud::create(rules)->open(options));
    const absl::Status status = store->head("key").status();
    EXPECT_ERROR(status, kUnauthenticated, "<secret>", "renew");
    EXPECT_THAT(status.ToString() + log.text(), Not(HasSubstr("hunter")));
  }
}

TEST_F(FailureTest, AKeyThatCouldLeadElsewhereIsNotSent) {
  for (const std::string& key :
       std::vector<std::string>{"", "..", "a/../key", "./key", "a/.", std::string(1025, 'k')}) {
    EXPECT_ERROR(store->put(key, payload_of("x"), std::nullopt), kInvalidArgument, "s3://bucket/");
    EXPECT_ERROR(store->remove(key, std::nullopt), kInvalidArgument);
  }
  EXPECT_ERROR(store->list("a/../"), kInvalidArgument, "\"..\"");
  EXPECT_ERROR(store->copy("../other/key", {1, 0, "v"}, "to"), kInvalidArgument, "\"..\"");
  EXPECT_EQ(server->requests().size(), 1);
}

TEST(RefusalTest, OnlyTheStoreItselfCanSayThatAKeyIsMissing) {
  const auto status_for = [](const cloud::HttpResponse& reply) {
    return cloud::refusal_in(reply, {}).value().status;
  };
  EXPECT_ERROR(status_for(error_reply(404, "NoSuchKey")), kNotFound);
  EXPECT_ERROR(status_for({404, {}, "<html>Not Found</html>"}), kFailedPrecondition, "endpoint");
  EXPECT_ERROR(status_for({404, {}, "<Error><Code>NoSuchKey</Co"}), kFailedPrecondition);
  EXPECT_ERROR(status_for(error_reply(503, "NoSuchKey")), kUnavailable);
  EXPECT_ERROR(status_for(error_reply(200, "AccessDenied", "a\nb")), kPermissionDenied, "a\\nb");
}

TEST(XmlTest, AListingWithoutItsLastFlagIsNotAShortOne) {
  EXPECT_ERROR(cloud::read_object_page("<ListBucketResult/>", cloud::Dialect::kS3), kUnavailable);
  EXPECT_ERROR(cloud::read_object_page("", cloud::Dialect::kS3), kUnavailable);
}

}  // namespace
}  // namespace tfckpt::test
