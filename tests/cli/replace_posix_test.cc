// What --force does about permissions, links and special files.

#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "cli/command_fixture.h"

namespace tfckpt::cli {
namespace {

using ::testing::HasSubstr;

class ReplacePosixTest : public CommandTest {
 protected:
  ReplacePosixTest() {
    write("a", {{"w", tensor<float>({1})}});
    write("b", {{"w", tensor<float>({2})}});
  }
  ~ReplacePosixTest() override { umask(umask_); }

  static int mode_of(const std::string& path) {
    return static_cast<int>(std::filesystem::status(path).permissions());
  }

 private:
  const mode_t umask_ = umask(022);
};

TEST_F(ReplacePosixTest, PermissionsStay) {
  for (const mode_t mode : std::vector<mode_t>{0600, 0660, 0444}) {
    ASSERT_TRUE(exits(0, {"copy", "a", "m.npz", "-f"}));
    ASSERT_TRUE(exits(0, {"copy", "a", "out/m", "-f"}));
    ASSERT_EQ(chmod("m.npz", mode), 0);
    for (const std::string& file : test::visible_files("out")) chmod(("out/" + file).c_str(), mode);
    ASSERT_TRUE(exits(0, {"copy", "b", "m.npz", "-f"}));
    ASSERT_TRUE(exits(0, {"copy", "b", "out/m", "-f"}));
    EXPECT_EQ(err_, "");
    EXPECT_EQ(mode_of("m.npz"), mode);
    for (const std::string& file : test::visible_files("out")) {
      EXPECT_EQ(mode_of("out/" + file), mode) << file;
    }
  }
  EXPECT_EQ(umask(022), 022);
}

TEST_F(ReplacePosixTest, ACopyOfAPrivateSourceIsPrivate) {
  ASSERT_EQ(chmod("a.data-00000-of-00001", 0400), 0);
  ASSERT_TRUE(exits(0, {"convert", "a", "new/a.safetensors"}));
  ASSERT_TRUE(exits(0, {"convert", "b", "new/b.safetensors"}));
  EXPECT_EQ(mode_of("new/a.safetensors"), 0600);
  EXPECT_EQ(mode_of("new/b.safetensors"), 0644);
  EXPECT_EQ(mode_of("new"), 0755);
}

TEST_F(ReplacePosixTest, SaysThatALinksOtherEndKeepsTheOldContent) {
  ASSERT_TRUE(exits(0, {"convert", "a", "blob.npz"}));
  std::filesystem::create_symlink("blob.npz", "soft.npz");
  std::filesystem::create_symlink("nowhere", "dangling.npz");
  std::filesystem::create_hard_link("blob.npz", "hard.npz");
  for (const std::string path : {"soft.npz", "dangling.npz", "hard.npz"}) {
    EXPECT_TRUE(exits(2, {"convert", "b", path}, {"--force"}));
    EXPECT_TRUE(exits(0, {"convert", "b", path, "-f"}));
    EXPECT_THAT(err_, HasSubstr(path == "hard.npz" ? "had hard links" : "was a symbolic link"));
    EXPECT_TRUE(exits(0, {"diff", "b", path}));
  }
  EXPECT_TRUE(exits(0, {"diff", "a", "blob.npz"}));
  ASSERT_EQ(mkfifo("pipe.npz", 0600), 0);
  EXPECT_TRUE(exits(2, {"convert", "b", "pipe.npz", "-f"}, {"not a regular file"}));
}

}  // namespace
}  // namespace tfckpt::cli
