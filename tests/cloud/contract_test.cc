// What object_store.h promises, of the fake clouds and of a real server.
//
// The real one is tested when the program runs under scripts/bucket_server.py.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "cloud/bucket.h"
#include "cloud/config.h"
#include "cloud/fake_cloud.h"
#include "cloud/stores.h"
#include "os/environment.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using internal::cat;
using internal::kAbsent;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAreArray;

std::vector<std::string> stores_to_test() {
  const std::string real = os::environment_variable("TFCKPT_TEST_SERVER");
  if (!real.empty()) return {real};
  return {"aws", "google", "google_with_tokens", "r2"};
}

// Two whole parts and a short one, which differ.
const std::string& large_bytes() {
  static const std::string bytes = [] {
    std::string text(2 * internal::kSmallestPart + 1234, 'x');
    for (size_t at = 0; at < text.size(); at += 997) text[at] = static_cast<char>(at % 251);
    return text;
  }();
  return bytes;
}

class ContractTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
    folder = name.substr(0, name.find('/')) + "/";
    key = folder + "key";
    if (os::environment_variable("TFCKPT_TEST_SERVER").empty()) {
      start_fake();
    }
    ASSERT_OK_AND_ASSIGN(store, open(bucket_name()));
  }

  absl::StatusOr<std::shared_ptr<internal::ObjectStore>> open(const std::string& bucket,
                                                              CloudOptions options = {}) {
    const auto small_pieces = [](cloud::BucketConfig& config) {
      config.page_keys = 4;
      config.copy_part_bytes = internal::kSmallestPart;
    };
    if (fake) return fake->open(options, bucket, small_pieces);
    cloud::System system = cloud::real_system();
    system.now = [now = system.now, error = clock_error] { return now() + error; };
    options.retry_secs = 20;
    TFCKPT_ASSIGN_OR_RETURN(cloud::BucketConfig config,
                            cloud::configure_bucket(cloud::Dialect::kS3, bucket, options, system));
    if (!config.address.endpoint || !internal::starts_with(config.address.endpoint->host, "127.")) {
      return absl::FailedPreconditionError("the server is not on this machine");
    }
    small_pieces(config);
    return std::make_shared<cloud::Bucket>(config, options, system, cloud::curl_transport({}));
  }

  void start_fake() {
    Quirks quirks;
    quirks.bearer_tokens = is("google_with_tokens");
    quirks.clock_skew = -clock_error;
    fake = FakeCloud::create(is("aws")  ? Rules::kAws
                             : is("r2") ? Rules::kR2
                                        : Rules::kGoogle,
                             quirks);
  }

  std::string bucket_name() const {
    return fake ? FakeBucket::kName : os::environment_variable("TFCKPT_TEST_BUCKET");
  }

  bool is(const char* name) const { return GetParam() == name; }

  std::string write(const std::string& to, const std::string& bytes) {
    const absl::StatusOr<std::string> version = store->put(to, payload_of(bytes), std::nullopt);
    EXPECT_OK(version);
    return version.value_or("");
  }

  std::shared_ptr<FakeCloud> fake;
  std::shared_ptr<internal::ObjectStore> store;
  std::string folder;
  std::string key;
  double clock_error = 0;
};

std::vector<std::string> names_in(const internal::ObjectListing& listing) {
  std::vector<std::string> names;
  names.reserve(listing.objects.size());
  for (const auto& object : listing.objects) names.push_back(object.name);
  return names;
}

TEST_P(ContractTest, EveryMethodSpellsAVersionAlike) {
  const std::string version = write(key, "hello");
  EXPECT_NE(version, "");
  ASSERT_OK_AND_ASSIGN(const internal::ObjectInfo info, store->head(key));
  ASSERT_OK_AND_ASSIGN(const internal::ObjectStart start, store->get(key, 100));
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(folder));
  ASSERT_THAT(names_in(listing), ElementsAre("key"));
  for (const internal::ObjectInfo& seen : {info, start.info, listing.objects[0].info}) {
    EXPECT_EQ(seen.version, version);
    EXPECT_EQ(seen.size, 5);
    EXPECT_NEAR(seen.modified, fake ? fake->now() : cloud::real_system().now(), 600);
  }
}

TEST_P(ContractTest, GetGivesTheStartOfAnObject) {
  for (const std::string bytes : {"", "a", "0123456789"}) {
    write(key, bytes);
    for (const size_t most : {size_t{0}, size_t{1}, size_t{4}, size_t{10}, SIZE_MAX}) {
      SCOPED_TRACE(cat(most, " of ", bytes.size()));
      ASSERT_OK_AND_ASSIGN(const internal::ObjectStart start, store->get(key, most));
      EXPECT_EQ(start.bytes, bytes.substr(0, most));
      EXPECT_EQ(start.info.size, bytes.size());
    }
  }
}

TEST_P(ContractTest, ReadsARangeOnlyOfTheVersionAskedFor) {
  const std::string version = write(key, "0123456789");
  std::string out(4, '?');
  ASSERT_OK(store->read(key, version, 6, internal::mutable_bytes_of(out)));
  EXPECT_EQ(out, "6789");
  EXPECT_ERROR(store->read(key, version, 7, internal::mutable_bytes_of(out)), kOutOfRange, key);
  EXPECT_ERROR(store->read(key, version, 10, internal::mutable_bytes_of(out)), kOutOfRange, key);
  for (const char* later : {"abcdefghij", "short"}) {
    write(key, later);
    EXPECT_ERROR(store->read(key, version, 6, internal::mutable_bytes_of(out)), kAborted, key);
  }
}

TEST_P(ContractTest, AMissingKeyIsNotFound) {
  write(key + "/below", "a key is not made by a longer one");
  std::string out(1, '?');
  for (const std::string& missing : {folder + "none", key}) {
    EXPECT_ERROR(store->head(missing), kNotFound, missing);
    EXPECT_ERROR(store->get(missing, 10), kNotFound, missing);
    EXPECT_ERROR(store->read(missing, "7", 0, internal::mutable_bytes_of(out)), kNotFound, missing);
  }
  EXPECT_OK(store->remove(folder + "none", std::nullopt));
  EXPECT_OK(store->remove(folder + "none", "7"));
  EXPECT_OK(store->remove(folder + "none", kAbsent));
  EXPECT_OK(store->remove(key, std::nullopt));
  EXPECT_OK(store->head(key + "/below"));
}

TEST_P(ContractTest, AMissingBucketIsNotAMissingKey) {
  ASSERT_OK_AND_ASSIGN(const auto other, open("no-such-bucket"));
  EXPECT_ERROR(other->head(key), kFailedPrecondition, "no-such-bucket", "create the bucket");
  EXPECT_ERROR(other->list(folder), kFailedPrecondition, "no-such-bucket");
  EXPECT_ERROR(other->remove(key, std::nullopt), kFailedPrecondition, "no-such-bucket");
}

TEST_P(ContractTest, AWriteHeedsItsCondition) {
  ASSERT_OK_AND_ASSIGN(const std::string first, store->put(key, payload_of("1"), kAbsent));
  EXPECT_ERROR(store->put(key, payload_of("x"), kAbsent), kAlreadyExists, key);
  EXPECT_ERROR(store->put(key, payload_of("x"), "made-up"), kAlreadyExists, key);
  ASSERT_OK(store->put(key, payload_of("2"), first));
  EXPECT_ERROR(store->put(key, payload_of("x"), first), kAlreadyExists, key);
  EXPECT_EQ(contents_of(*store, key), "2");
  if (is("minio")) return;  // It creates the key.
  EXPECT_ERROR(store->put(folder + "none", payload_of("x"), first), kAlreadyExists, "none");
}

TEST_P(ContractTest, ARaceHasOneWinner) {
  if (is("moto")) GTEST_SKIP() << "moto now and then lets two win";
  std::atomic<int> winners = 0;
  ASSERT_OK(internal::parallel_for(3, 3, [&](size_t writer, int) {
    const absl::Status status = store->put(key, payload_of(cat(writer)), kAbsent).status();
    winners += status.ok() ? 1 : 0;
    return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
  }));
  EXPECT_EQ(winners, 1);
}

TEST_P(ContractTest, ARemovalHeedsItsConditionWhereTheStoreCan) {
  const std::string first = write(key, "1");
  const std::string second = write(key, "2");
  EXPECT_ERROR(store->remove(key, kAbsent), kAlreadyExists, key);
  if (!is("minio") && !is("r2")) {
    EXPECT_ERROR(store->remove(key, first), kAlreadyExists, key);
  }
  EXPECT_EQ(contents_of(*store, key), "2");
  EXPECT_OK(store->remove(key, second));
  EXPECT_ERROR(store->head(key), kNotFound);
}

TEST_P(ContractTest, BytesWithAnotherChecksumAreRefused) {
  if (is("seaweedfs") || is("moto")) GTEST_SKIP() << "this server checks no CRC32C";
  internal::Payload payload = payload_of("weights");
  ++payload.crc32c;
  EXPECT_ERROR(store->put(key, payload, std::nullopt), kInvalidArgument, key, "bytes changed");
  EXPECT_ERROR(store->head(key), kNotFound);
  ASSERT_OK_AND_ASSIGN(const internal::Upload upload, store->begin_upload(key));
  EXPECT_ERROR(store->put_part(upload, 0, payload), kInvalidArgument, key, "bytes changed");
}

TEST_P(ContractTest, ListsWhatIsDirectlyUnderAPrefix) {
  for (const char* name : {"a", "b/1", "b/2/3", "b-", "c/1", "d", "e", "f/1"}) {
    write(folder + "run/" + name, name);
  }
  write(folder + "run2", "");
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(folder + "run/"));
  EXPECT_THAT(names_in(listing), UnorderedElementsAreArray({"a", "b-", "d", "e"}));
  EXPECT_THAT(listing.folders, ElementsAre("b", "c", "f"));

  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing some, store->list(folder + "run/", 1));
  EXPECT_THAT(some.objects.size() + some.folders.size(), ::testing::AnyOf(1, 2));
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing top, store->list(""));
  EXPECT_THAT(top.folders, ::testing::Contains(folder.substr(0, folder.size() - 1)));
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing none, store->list(folder + "none/"));
  EXPECT_THAT(none.objects, IsEmpty());
  EXPECT_THAT(none.folders, IsEmpty());
}

TEST_P(ContractTest, TheObjectThatStandsForAFolderIsNotInIt) {
  write(folder, "");
  write(key, "x");
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(folder, 1));
  EXPECT_THAT(names_in(listing), ElementsAre("key"));
}

TEST_P(ContractTest, ListsEveryPage) {
  constexpr size_t kCount = 13;
  ASSERT_OK(internal::parallel_for(kCount, 8, [&](size_t i, int) {
    return store->put(cat(folder, "a b+", i), payload_of(""), std::nullopt).status();
  }));
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(folder));
  std::vector<std::string> expected(kCount);
  for (size_t i = 0; i < kCount; ++i) expected[i] = cat("a b+", i);
  std::sort(expected.begin(), expected.end());
  EXPECT_EQ(names_in(listing), expected);
}

TEST_P(ContractTest, KeysAreLiteral) {
  std::vector<std::string> names = {"lr=0.1",
                                    "a b",
                                    "a+b",
                                    "100%",
                                    "%2F",
                                    "what?#",
                                    "<&>\"'",
                                    " ",
                                    "..a.",
                                    "~*;,",
                                    "\xE6\xA8\xA1\xE5\x9E\x8B"};
  if (fake) names.insert(names.end(), {"\x01\r\n", "\xFF", std::string("a\0b", 3)});
  const std::string odd = folder + "x +%&=/";
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    write(odd + name, name);
    ASSERT_OK_AND_ASSIGN(const internal::ObjectInfo info, store->head(odd + name));
    ASSERT_OK(store->copy(odd + name, info, key));
    EXPECT_EQ(contents_of(*store, key), name);
    ASSERT_OK_AND_ASSIGN(const internal::Upload upload, store->begin_upload(odd + name));
    ASSERT_OK_AND_ASSIGN(const auto uploads, store->uploads_of(odd + name));
    ASSERT_EQ(uploads.size(), 1);
    EXPECT_OK(store->abort_upload(upload));
  }
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(odd));
  EXPECT_THAT(names_in(listing), UnorderedElementsAreArray(names));
  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing above, store->list(folder));
  EXPECT_THAT(above.folders, ElementsAre("x +%&="));
}

TEST_P(ContractTest, AnUploadBecomesAnObjectOnlyWhenCompleted) {
  write(key, "old");
  ASSERT_OK_AND_ASSIGN(const internal::Upload upload, store->begin_upload(key));
  ASSERT_OK_AND_ASSIGN(const auto parts, put_parts(*store, upload, large_bytes()));
  EXPECT_EQ(contents_of(*store, key), "old");
  ASSERT_OK(store->complete_upload(upload, parts));
  EXPECT_TRUE(contents_of(*store, key) == large_bytes());

  ASSERT_OK_AND_ASSIGN(const internal::ObjectListing listing, store->list(folder));
  ASSERT_EQ(listing.objects.size(), 1);
  std::string out(3000, '?');
  const size_t offset = internal::kSmallestPart - 1000;
  ASSERT_OK(
      store->read(key, listing.objects[0].info.version, offset, internal::mutable_bytes_of(out)));
  EXPECT_EQ(out, large_bytes().substr(offset, out.size()));
  ASSERT_OK_AND_ASSIGN(const auto uploads, store->uploads_of(key));
  EXPECT_THAT(uploads, IsEmpty());
}

TEST_P(ContractTest, ListsAndAbortsTheUploadsOfOneKey) {
  write(key, "stays");
  ASSERT_OK(store->begin_upload(key + "2"));
  std::vector<std::string> ids;
  for (int i = 0; i < 5; ++i) {
    ASSERT_OK_AND_ASSIGN(const internal::Upload upload, store->begin_upload(key));
    ids.push_back(upload.id);
  }
  ASSERT_OK_AND_ASSIGN(const auto parts, put_parts(*store, {key, ids[0]}, "part"));
  ASSERT_OK_AND_ASSIGN(const auto uploads, store->uploads_of(key));
  std::vector<std::string> listed;
  for (const internal::Upload& upload : uploads) {
    listed.push_back(upload.id);
    EXPECT_OK(store->abort_upload(upload));
    EXPECT_OK(store->abort_upload(upload));
  }
  EXPECT_THAT(listed, UnorderedElementsAreArray(ids));
  ASSERT_OK_AND_ASSIGN(const auto left, store->uploads_of(key));
  EXPECT_THAT(left, IsEmpty());
  EXPECT_EQ(contents_of(*store, key), "stays");
  if (is("moto")) return;  // It answers 500 to the rest.
  EXPECT_ERROR(store->complete_upload({key, ids[0]}, parts), kNotFound, key);
  EXPECT_ERROR(store->put_part({key, ids[0]}, 0, payload_of("late")), kNotFound, key);
}

TEST_P(ContractTest, CopiesAnObjectOfAnySizeAtItsVersion) {
  const std::string to = folder + "copy";
  for (const std::string& bytes : {std::string(), std::string("small"), large_bytes()}) {
    SCOPED_TRACE(bytes.size());
    write(key, bytes);
    ASSERT_OK_AND_ASSIGN(const internal::ObjectInfo info, store->head(key));
    ASSERT_OK(store->copy(key, info, to));
    write(key, "replaced");
    EXPECT_ERROR(store->copy(key, info, to), kAborted, key);
    ASSERT_OK(store->remove(key, std::nullopt));
    EXPECT_ERROR(store->copy(key, info, to), kNotFound, key);
    EXPECT_TRUE(contents_of(*store, to) == bytes);
  }
  ASSERT_OK_AND_ASSIGN(const auto uploads, store->uploads_of(to));
  EXPECT_THAT(uploads, IsEmpty());
}

TEST_P(ContractTest, AWrongSecretIsNamedButNotShown) {
  if (is("moto") || is("google_with_tokens")) GTEST_SKIP() << "this server checks no keys";
  CloudOptions options;
  options.credentials = [&] {
    CloudCredentials keys;
    keys.access_key_id = fake ? "key-1" : os::environment_variable("AWS_ACCESS_KEY_ID");
    keys.secret_access_key = "hunter2";
    return keys;
  };
  ASSERT_OK_AND_ASSIGN(const auto stranger, open(bucket_name(), options));
  // The server refuses a large body before it has all come.
  const absl::Status written = stranger->put(key, payload_of(large_bytes()), kAbsent).status();
  for (const absl::Status& status : {stranger->head(key).status(), written}) {
    EXPECT_ERROR(status, kUnauthenticated, key, "check the secret key");
    EXPECT_THAT(status.ToString(), ::testing::Not(::testing::HasSubstr("hunter2")));
  }
}

TEST_P(ContractTest, WorksWithAWrongClockAndRegion) {
  CloudOptions options;
  options.region = "eu-north-1";
  clock_error = -7200;
  if (fake) start_fake();
  ASSERT_OK_AND_ASSIGN(store, open(bucket_name(), options));
  write(key, "on time");
  EXPECT_EQ(contents_of(*store, key), "on time");
}

INSTANTIATE_TEST_SUITE_P(Stores, ContractTest, ::testing::ValuesIn(stores_to_test()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tfckpt::test
