// ls, show and diff.

#include <cmath>

#include "cli/command_fixture.h"

namespace tfckpt::cli {
namespace {

TEST_F(CommandTest, LsListsFlatOrAsATree) {
  const Tensor two = tensor<float>({1, 2});
  write("m", {{"net/layer10/w", two},
              {"net/layer2/b", two},
              {"net/layer2/w", two},
              {"step", tensor<int64_t>({1, 2, 3, 4})}});
  EXPECT_TRUE(exits(0, {"ls", "m", "*/w", "step", "-x", "*10"}));
  EXPECT_EQ(out_,
            "NAME          DTYPE    SHAPE  ELEMENTS  SIZE\n"
            "net/layer2/w  float32  [2]           2   8 B\n"
            "step          int64    [4]           4  32 B\n"
            "\nm: 2 of 4 tensors, 6 elements, 40 B\n");
  EXPECT_TRUE(exits(0, {"ls", "m", "--tree", "--by-size"}));
  EXPECT_EQ(out_,
            "NAME          DTYPE    SHAPE      ELEMENTS  SIZE\n"
            "step          int64    [4]               4  32 B\n"
            "net/                   3 tensors         6  24 B\n"
            "├─ layer2/             2 tensors         4  16 B\n"
            "│  ├─ b       float32  [2]               2   8 B\n"
            "│  └─ w       float32  [2]               2   8 B\n"
            "└─ layer10/w  float32  [2]               2   8 B\n"
            "\nm: 4 tensors, 10 elements, 56 B\n");
  EXPECT_TRUE(exits(0, {"ls", "m", "--depth=1"}, {"24 B\nstep"}));
  EXPECT_TRUE(exits(2, {"ls", "m", "layer2"}, {"\"layer2\"; try \"*layer2*\""}));
  EXPECT_TRUE(exits(0, {"ls", fixture("odd_names"), "--tree"}, {"tab\\tnew\\nline", "a/b//c/"}));
  EXPECT_TRUE(exits(0, {"ls", fixture("v1_partitioned/model")}, {"4 slices", "(V1 format)"}));
}

TEST_F(CommandTest, EveryWayToNameACheckpointLeadsToItsPrefix) {
  const std::string run = fixture("saver_relative");
  const std::string prefix = run + "/model.ckpt-300";
  for (const std::string& path : {run, run + "/", run + "/checkpoint", prefix, prefix + ".index",
                                  prefix + ".meta", prefix + ".data-00000-of-00001"}) {
    EXPECT_TRUE(exits(0, {"ls", path}, {prefix + ": 2 tensors"}));
    EXPECT_TRUE(exits(0, {"verify", path}, {prefix + ": OK"}));
    EXPECT_TRUE(exits(0, {"inspect", path, "--tensor_name=w:0"}, {"[300. 300.]"}));
  }
  EXPECT_TRUE(exits(0, {"verify", fixture("saved_model")}, {"variables/variables: OK"}));
  EXPECT_TRUE(
      exits(0, {"verify", fixture("saver_absolute")}, {"saver_absolute/model.ckpt-200: OK"}));
  EXPECT_TRUE(exits(2, {"ls", run + "/model.ckpt"}, {"model.ckpt-100", "model.ckpt-300"}));
}

TEST_F(CommandTest, PathsAreLiteral) {
  write("y=a/m-1", {{"other", Tensor()}});
  const std::string file = test::kWindows ? "y=[abc]/模型 ö/[a].npz" : "y=[abc]/模型 ö/*.npz";
  EXPECT_TRUE(exits(0, {"convert", fixture("multi_shard"), file}));
  EXPECT_TRUE(exits(0, {"convert", file, "y=[abc]/m-1"}));
  EXPECT_TRUE(exits(0, {"diff", "y=[abc]", fixture("multi_shard")}));
  EXPECT_EQ(names_in("y=a"), Words{"other"});
  EXPECT_TRUE(exits(2, {"ls", "/absent/m-1"}, {"/absent"}));
}

TEST_F(CommandTest, ShowGivesValuesStatisticsAndAHistogram) {
  write("m", {{"w", tensor<float>({0, 4, 4, NAN, -INFINITY})}, {"ids", tensor<int>({3, 3, 4, 7})}});
  EXPECT_TRUE(exits(0, {"show", "m", "w", "--bins=2"}));
  EXPECT_EQ(out_,
            "w: float32 [5], 5 elements, 20 B\n\n"
            "[  0.   4.   4.  nan -inf]\n\n"
            "MIN  MAX  MEAN     STD      L2 NORM  ZEROS  NAN  INF\n"
            "0    4    2.66667  1.88562  5.65685  1      1    1\n\n"
            "FROM  TO  COUNT\n"
            "   0   2      1  ███████████████████\n"
            "   2   4      2  ██████████████████████████████████████\n");
  EXPECT_TRUE(
      exits(0, {"show", "m", "ids", "--bins=3"}, {"3   4      3", "5   6      0", "7   7      1"}));
  EXPECT_TRUE(exits(0, {"show", "m", "w", "--slice", "-2:", "--json"},
                    {"\"mean\": null", "\"values\": [\"NaN\", \"-Infinity\"]\n}"}));
  EXPECT_TRUE(exits(0, {"show", fixture("dtypes"), "string", "-s", ":,1"}, {"[b'bc' b'g']"}));
  EXPECT_TRUE(exits(0, {"show", fixture("object_adam"), "net/tied"}, {"net/tied/.ATTRIBUTES"}));
}

TEST_F(CommandTest, ShowTakesEveryTensorOfTheFixtures) {
  for (const char* name : {"dtypes", "scalars_empty", "object_iterator", "partitioned_two_axes"}) {
    for (const std::string& tensor_name : names_in(fixture(name))) {
      EXPECT_TRUE(exits(0, {"show", fixture(name), tensor_name, "--bins=2"}));
      EXPECT_TRUE(exits(0, {"show", fixture(name), tensor_name, "--slice=...", "--json"}));
    }
  }
}

TEST_F(CommandTest, ShowExplainsABadSlice) {
  for (const auto& [index, cause] :
       std::map<std::string, std::string>{{"2", "outside an axis of size 2"},
                                          {"0,0,0", "too many"},
                                          {"::-1", "positive"},
                                          {"a:b", "neither"},
                                          {",0", "neither"},
                                          {":::", "neither"}}) {
    EXPECT_TRUE(exits(2, {"show", fixture("basic"), "weights", "-s", index},
                      {"\"weights\" [2, 3]", cause}));
  }
}

TEST_F(CommandTest, DiffNamesEachKindOfDifferenceWithTheLargestChangeFirst) {
  constexpr int64_t kBeyondDoubles = int64_t{1} << 60;
  const Tensor one = tensor<float>({1});
  write("a", {{"gone", one},
              {"grown", one},
              {"same", tensor<float>({NAN, 0})},
              {"wide", one},
              {"big", tensor<int64_t>({kBeyondDoubles})},
              {"w", tensor<float>({1, 2})},
              {"nan", one},
              {"text", tensor<std::string>({"a", "b"})}});
  write("b", {{"new", one},
              {"grown", tensor<float>({1, 1})},
              {"same", tensor<float>({-NAN, -0.0f})},
              {"wide", tensor<double>({1})},
              {"big", tensor<int64_t>({kBeyondDoubles + 1})},
              {"w", tensor<float>({1.25, 2.5})},
              {"nan", tensor<float>({NAN})},
              {"text", tensor<std::string>({"a", "c"})}});
  EXPECT_TRUE(exits(1, {"diff", "a", "b"}));
  EXPECT_EQ(out_,
            "removed   gone   float32 [1]\n"
            "added     new    float32 [1]\n"
            "reshaped  grown  float32 [1] -> float32 [2]\n"
            "changed   nan    1 of 1 value, by up to inf at [0]: 1.0 -> nan; relative L2 inf\n"
            "changed   big    1 of 1 value, by up to 1 at [0]: 1152921504606846976 -> "
            "1152921504606846977; relative L2 8.67362e-19\n"
            "changed   w      2 of 2 values, by up to 0.5 at [1]: 2.0 -> 2.5; relative L2 0.2\n"
            "changed   text   1 of 2 values, the first at [1]\n"
            "changed   wide   float32 -> float64\n"
            "\n1 removed, 1 added, 1 reshaped, 5 changed, 1 the same.\n");
  EXPECT_TRUE(
      exits(0, {"diff", "a", "b", "-i", "w*", "--atol=0.5", "--ignore-dtype"}, {"2 tensors"}));
  EXPECT_TRUE(exits(1, {"diff", "a", "b", "-i", "w", "--atol=0.4"}, {"1 of 2 values"}));
  EXPECT_TRUE(exits(1, {"diff", "a", "b", "-i", "nan", "--atol=1e300", "--rtol=1e300"}));
}

TEST_F(CommandTest, TheRelativeL2DistanceHoldsAtEveryScale) {
  using Complex = std::complex<float>;
  std::vector<float> ones(4000000, 1);
  const Tensor many_ones = tensor(ones);
  ones[ones.size() / 2] = 501;
  for (const auto& [a, b, distance] : std::vector<std::tuple<Tensor, Tensor, std::string>>{
           {tensor<double>({1.5e308, 1.5e308}), tensor<double>({-1.5e308, -1.5e308}), "2"},
           {tensor<double>({0, 15e-321}), tensor<double>({0, 5e-321}), "2"},
           {tensor<double>({1e-200, 1e100}), tensor<double>({0, 1e100}), "1e-300"},
           {tensor<float>({NAN, INFINITY, 3}), tensor<float>({NAN, INFINITY, 4}), "0.25"},
           {tensor<float>({0}), tensor<float>({7}), "1"},
           {tensor<float>({7}), tensor<float>({0}), "inf"},
           {tensor<uint8_t>({3, 0}), tensor<uint8_t>({3, 4}), "0.8"},
           {tensor<Complex>({{3, 5}}), tensor<Complex>({{3, 4}}), "0.2"},
           {tensor(ones), many_ones, "0.25"}}) {
    const test::TempDir dir;
    write(dir / "a", {{"w", a}});
    write(dir / "b", {{"w", b}});
    EXPECT_TRUE(exits(1, {"diff", dir / "a", dir / "b"}, {"relative L2 " + distance + "\n"}));
  }
}

TEST_F(CommandTest, DamageIsAnErrorToShowAndDiffEvenOutsideTheSlice) {
  write("m", {{"w", tensor(std::vector<float>(200000))}});
  flip_byte("m.data-00000-of-00001", 700000);
  EXPECT_TRUE(exits(2, {"show", "m", "w", "--slice=0"}, {"\"w\"", "m.data-00000-of-00001"}));
  EXPECT_TRUE(exits(2, {"diff", "m", "m"}, {"\"w\"", "m.data-00000-of-00001"}));
}

}  // namespace
}  // namespace tfckpt::cli
