// The layout of values is compared with NumPy's at large in tests/conformance.

#include "tfckpt/inspect.h"

#include <cmath>
#include <complex>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "support/testing.h"
#include "tfckpt/checkpoint_writer.h"

namespace tfckpt {
namespace {

std::string fixture(const std::string& relative) {
  return test::data_path("tensorflow/" + relative);
}

absl::StatusOr<std::string> inspected(const std::string& path, const std::string& name = "",
                                      bool all = false, bool names = false,
                                      const std::string& exclude = "") {
  std::ostringstream out;
  InspectOptions options;
  options.out = &out;
  options.count_exclude_pattern = exclude;
  TFCKPT_RETURN_IF_ERROR(print_tensors_in_checkpoint_file(path, name, all, names, options));
  return out.str();
}

template <typename T>
std::string printed(const std::vector<T>& values, const Shape& shape,
                    const PrintOptions& options = {}) {
  std::ostringstream out;
  EXPECT_OK(print_tensor(out, Tensor::from_values(values, shape).value(), options));
  return out.str();
}

TEST(InspectTest, PrintsWhatTensorFlowPrinted) {
  const std::string basic = fixture("basic/model");
  for (const auto& [text, file] : std::vector<std::pair<absl::StatusOr<std::string>, std::string>>{
           {inspected(basic), "basic/inspect_default.txt"},
           {inspected(basic, "weights"), "basic/inspect_tensor_name.txt"},
           {inspected(basic, "ignored", true), "basic/inspect_all_tensors.txt"},
           {inspected(basic, "", false, true), "basic/inspect_all_tensor_names.txt"},
           {inspected(basic, "", false, false, "step|label"), "basic/inspect_exclude.txt"},
           {inspected(fixture("object_iterator"), "", true),
            "object_iterator/inspect_all_tensors.txt"},
           {inspected(fixture("partitioned_one_axis/model"), "", true),
            "partitioned_one_axis/inspect_all_tensors.txt"}}) {
    ASSERT_OK(text);
    EXPECT_EQ(*text, test::file_contents(fixture(file))) << file;
  }
}

TEST(InspectTest, ListsV1AndPartitionedTensorsOnceInOrder) {
  EXPECT_EQ(inspected(fixture("partitioned_one_axis/model")).value(),
            "cols (DT_FLOAT) [2,6]\nplain (DT_FLOAT) [2]\nrows (DT_FLOAT) [4,3]\n\n"
            "# Total number of params: 26\n");
  EXPECT_EQ(inspected(fixture("v1_partitioned/model")).value(),
            "cols (DT_FLOAT) [2,6], 3 slices\nemb (DT_FLOAT) [10,3], 4 slices\n"
            "plain (DT_FLOAT) [2]\n\n# Total number of params: 44\n");
}

TEST(InspectTest, WritesToStandardOutputByDefault) {
  ::testing::internal::CaptureStdout();
  EXPECT_OK(print_tensors_in_checkpoint_file(fixture("basic/model")));
  EXPECT_EQ(::testing::internal::GetCapturedStdout(),
            test::file_contents(fixture("basic/inspect_default.txt")));
}

TEST(InspectTest, ReturnsMistakesAsErrors) {
  const std::string basic = fixture("basic/model");
  EXPECT_ERROR(inspected(basic, "nope"), kNotFound, "\"nope\"");
  EXPECT_ERROR(inspected(basic, "", false, false, "(a"), kInvalidArgument, "\"(a\"");
  std::ostringstream out;
  PrintOptions options;
  options.precision = -1;
  EXPECT_ERROR(print_tensor(out, Tensor(), options), kInvalidArgument, "precision");
  out.setstate(std::ios::badbit);
  EXPECT_ERROR(print_tensor(out, Tensor()), kUnavailable, "cannot write");
}

TEST(InspectTest, MatchesAPatternAgainstTheLongestName) {
  const test::TempDir dir;
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(dir / "m"));
  ASSERT_OK(writer.add(std::string(65535, 'n') + "x", Tensor()));
  ASSERT_OK(writer.finish());
  EXPECT_THAT(inspected(dir / "m", "", false, true, "^.*x").value(),
              ::testing::HasSubstr("# Excluding 1 tensors"));
}

TEST(InspectTest, DamageInTheElidedMiddleIsFoundBeforeAnyValueIsPrinted) {
  const test::TempDir dir;
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(dir / "m"));
  ASSERT_OK(writer.add("w", Tensor::from_values(std::vector<float>(600000), {600000}).value()));
  ASSERT_OK(writer.finish());
  std::string data = test::file_contents(dir / "m.data-00000-of-00001");
  data[data.size() / 2] = 1;
  test::set_file_contents(dir / "m.data-00000-of-00001", data);

  std::ostringstream out;
  InspectOptions options;
  options.out = &out;
  EXPECT_ERROR(print_tensors_in_checkpoint_file(dir / "m", "w", false, false, options), kDataLoss,
               "\"w\"");
  EXPECT_EQ(out.str(), "tensor: w (float32) [600000]\n");
}

TEST(PrintTensorTest, LaysOutValuesAsNumPyDoes) {
  EXPECT_EQ(printed<float>({1e-5f, -2.5f, NAN}, {3}), "[ 1.0e-05 -2.5e+00      nan]\n");
  EXPECT_EQ(printed<double>({1.0 / 3}, {}), "0.3333333333333333\n");
  EXPECT_EQ(printed<std::complex<float>>({{1, -2}, {0.5, 0}}, {2}), "[1. -2.j 0.5+0.j]\n");
  EXPECT_EQ(printed<std::string>({"it's", "\xff\n"}, {2, 1}), "[[b\"it's\"]\n [b'\\xff\\n']]\n");

  std::vector<int> counting(27);
  std::iota(counting.begin(), counting.end(), 0);
  PrintOptions options;
  options.threshold = 5;
  options.edgeitems = 1;
  EXPECT_EQ(
      printed(counting, {3, 3, 3}, options),
      "[[[ 0 ...  2]\n  ...\n  [ 6 ...  8]]\n\n ...\n\n [[18 ... 20]\n  ...\n  [24 ... 26]]]\n");
}

}  // namespace
}  // namespace tfckpt
