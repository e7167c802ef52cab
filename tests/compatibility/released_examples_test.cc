// Runs the quick ones of release 0.1's examples, built unedited against today's library.

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class ReleasedExamplesTest : public ::testing::Test {
 protected:
  // Runs an example in the test's folder, and returns what it printed.
  std::string run(const std::string& name_and_arguments) {
    const std::string command =
        absl::StrCat("cd '", folder_.path(), "' && '" TFCKPT_PROGRAMS "'/released_example_",
                     name_and_arguments, " >output 2>&1");
    const int status = std::system(command.c_str());
    std::string output = file_contents(folder_ / "output");
    EXPECT_EQ(status, 0) << command << '\n' << output;
    return output;
  }

  // A data set of one grey image, in IDX files. zlib reads them although they are not compressed.
  void write_data_set() {
    using namespace std::string_literals;
    for (const std::string part : {"train", "t10k"}) {
      set_file_contents(folder_ / (part + "-images-idx3-ubyte.gz"),
                        "\0\0\x08\x03\0\0\0\x01\0\0\0\x1c\0\0\0\x1c"s + std::string(28 * 28, 'x'));
      set_file_contents(folder_ / (part + "-labels-idx1-ubyte.gz"), "\0\0\x08\x01\0\0\0\x01\x07"s);
    }
  }

  TempDir folder_;
};

TEST_F(ReleasedExamplesTest, MinimalTrainsToItsLastStep) {
  EXPECT_THAT(run("minimal"), HasSubstr("trained"));
  EXPECT_EQ(latest_checkpoint(folder_ / "runs/minimal").value(),
            folder_ / "runs/minimal/model.ckpt-10000");
}

TEST_F(ReleasedExamplesTest, FashionMnistResumesAndPartialRestoreStartsFromIt) {
  write_data_set();
  EXPECT_THAT(run("fashion_mnist --data . --dir run --steps 1"),
              HasSubstr("saved run/model.ckpt-1"));
  EXPECT_THAT(run("fashion_mnist --data . --dir run --steps 2"),
              AllOf(HasSubstr("resumed at step 1"), HasSubstr("saved run/model.ckpt-2")));
  EXPECT_THAT(run("partial_restore --from run"),
              AllOf(HasSubstr("run/model.ckpt-2"), HasSubstr("output/temperature")));
}

#ifdef TFCKPT_HAVE_EIGEN
TEST_F(ReleasedExamplesTest, EigenResumesToWhatAnUnbrokenRunGives) {
  const std::string unbroken = run("eigen --dir unbroken --steps 9");
  run("eigen --dir broken --steps 4");
  EXPECT_EQ(run("eigen --dir broken --steps 9"),
            "started at step 4" + unbroken.substr(unbroken.find("; the weights")));
}
#endif

}  // namespace
}  // namespace tfckpt::test
