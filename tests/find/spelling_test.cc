// Disks that take two spellings for one name, as those of macOS and Windows do.

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

const std::string kJoinedAccent = "caf\xC3\xA9";
const std::string kSeparateAccent = "cafe\xCC\x81";

using Respelling = std::function<std::string(const std::string&)>;

std::string as_given(const std::string& name) { return name; }
std::string accents_apart(const std::string& name) {
  return absl::StrReplaceAll(name, {{kJoinedAccent, kSeparateAccent}});
}
std::string small_with_accents_apart(const std::string& name) {
  return accents_apart(absl::AsciiStrToLower(name));
}

// Names with the same `key` lead to one file, and a new file is listed as `listed` spells it.
class LenientDisk : public SimulatedFileSystem {
  using Base = SimulatedFileSystem;

 public:
  LenientDisk(Respelling key, Respelling listed)
      : key_(std::move(key)), listed_(std::move(listed)) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override {
    return Base::open(find(path));
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override {
    return Base::create(find(path));
  }
  absl::StatusOr<FileInfo> stat(const std::string& path) override { return Base::stat(find(path)); }
  absl::Status rename(const std::string& from, const std::string& to) override {
    return Base::rename(find(from), find(to));
  }
  absl::Status remove(const std::string& path) override { return Base::remove(find(path)); }
  absl::Status link(const std::string& existing, const std::string& name) override {
    return Base::link(find(existing), find(name));
  }
  absl::StatusOr<std::unique_ptr<FileLock>> lock(const std::string& path) override {
    return Base::lock(find(path));
  }

 private:
  std::string find(const std::string& path) const {
    for (const std::string& name : names("/run")) {
      if (key_("/run/" + name) == key_(path)) return "/run/" + name;
    }
    return listed_(path);
  }

  Respelling key_;
  Respelling listed_;
};

class SpellingTest : public ::testing::Test {
 protected:
  void use_disk(Respelling key, Respelling listed = as_given) {
    disk_ = std::make_shared<LenientDisk>(std::move(key), std::move(listed));
  }

  // Each stem has a state file of its own, so that nothing but its name can keep it out.
  absl::Status save(const std::string& stem, float value) {
    SaverOptions options;
    options.file_system = disk_;
    options.latest_filename = "state-" + absl::BytesToHexString(stem);
    TFCKPT_ASSIGN_OR_RETURN(Saver saver,
                            Saver::open(Variables().add("w", value), "/run/" + stem, options));
    return saver.save(1).status();
  }

  float saved(const std::string& stem) {
    float value = 0;
    RestoreOptions options;
    options.file_system = disk_;
    EXPECT_OK(Restorer(Variables().add("w", value), options).restore("/run/" + stem + "-1"));
    return value;
  }

  std::shared_ptr<LenientDisk> disk_;
};

TEST_F(SpellingTest, ADiskThatTellsNamesApartTakesThemAll) {
  use_disk(as_given);
  const std::vector<std::string> stems = {"m", "M", kJoinedAccent, kSeparateAccent};
  for (size_t i = 0; i < stems.size(); ++i) ASSERT_OK(save(stems[i], static_cast<float>(i)));
  for (size_t i = 0; i < stems.size(); ++i) EXPECT_EQ(saved(stems[i]), static_cast<float>(i));
}

TEST_F(SpellingTest, AnotherSpellingNeitherReplacesNorRemovesACheckpoint) {
  for (const auto& [first, second] : {std::pair<std::string, std::string>{"model", "Model"},
                                      {kJoinedAccent, kSeparateAccent},
                                      {kSeparateAccent, kJoinedAccent}}) {
    SCOPED_TRACE(first);
    use_disk(small_with_accents_apart);
    ASSERT_OK(save(first, 1));
    EXPECT_ERROR(save(second, 2), kFailedPrecondition, "does not tell");
    EXPECT_ERROR(remove_checkpoint("/run/" + second + "-1", disk_), kNotFound, "no checkpoint");
    EXPECT_EQ(saved(first), 1);
  }
}

TEST_F(SpellingTest, ADiskMayTellCapitalsApartButNotAccents) {
  use_disk(accents_apart);
  ASSERT_OK(save("Caf\xC3\xA9", 1));
  ASSERT_OK(save(kJoinedAccent, 2));
  EXPECT_ERROR(save(kSeparateAccent, 3), kFailedPrecondition, "encoded otherwise");
  EXPECT_ERROR(remove_checkpoint("/run/" + kSeparateAccent + "-1", disk_), kNotFound,
               "no checkpoint");
  EXPECT_EQ(saved(kJoinedAccent), 2);
}

TEST_F(SpellingTest, ANameThatTheDiskWouldRespellIsRefusedBeforeAnySave) {
  use_disk(small_with_accents_apart, accents_apart);
  EXPECT_ERROR(save(kJoinedAccent, 1), kFailedPrecondition, "encoded otherwise");
  EXPECT_THAT(disk_->names("/run"), ::testing::Each(::testing::StartsWith(".")));
  ASSERT_OK(save(kSeparateAccent, 2));
  EXPECT_EQ(saved(kSeparateAccent), 2);
}

}  // namespace
}  // namespace tfckpt::test
