// copy, convert and average.

#include "cli/command_fixture.h"

namespace tfckpt::cli {
namespace {

TEST_F(CommandTest, NothingIsReplacedWithoutForce) {
  write("a", {{"a", tensor<int>({1})}});
  write("b", {{"b", tensor<int>({2})}});
  for (const char* path : {"out/m", "out/m.npz", "out/m.safetensors"}) {
    EXPECT_TRUE(exits(0, {"convert", "a", path}, {"Wrote 1 tensor (4 B)"}));
    EXPECT_TRUE(exits(2, {"convert", "b", path}, {path, "--force"}));
    EXPECT_TRUE(exits(0, {"diff", "a", path}));
    EXPECT_TRUE(exits(0, {"convert", "b", path, "--force"}));
    EXPECT_TRUE(exits(0, {"copy", path, path, "--force"}));
    EXPECT_TRUE(exits(0, {"diff", "b", path}));
  }
  EXPECT_TRUE(exits(2, {"copy", "a", "out", "--force"}, {"directory", "out/model.ckpt"}));
  EXPECT_TRUE(exits(2, {"copy", "a", "c", "--compress"}, {".npz"}));
}

TEST_F(CommandTest, ForceSparesPinnedCheckpointsAndOtherFiles) {
  train(2);
  EXPECT_TRUE(exits(0, {"pin", "run/m-1"}));
  EXPECT_TRUE(exits(2, {"copy", "run/m-2", "run/m-1", "--force"}, {"pinned"}));
  EXPECT_TRUE(exits(2, {"copy", "run/m-2", "run/checkpoint", "--force"}, {"is a file"}));
  test::set_file_contents("run/m-2.meta", "a graph");
  EXPECT_TRUE(exits(0, {"copy", "run/m-1", "run/m-2", "--force"}));
  EXPECT_THAT(err_, ::testing::HasSubstr("m-2.meta is kept"));
}

TEST_F(CommandTest, ADamagedSourceLeavesNoOutput) {
  write("m", {{"a", tensor<int>({1})}, {"b", tensor<int>({2})}});
  flip_byte("m.data-00000-of-00001", 5);
  for (const char* path : {"out/m", "out/m.npz", "out/m.safetensors"}) {
    EXPECT_TRUE(exits(2, {"convert", "m", path, "--skip-unsupported"}, {"\"b\""}));
    EXPECT_TRUE(std::filesystem::is_empty("out"));
  }
  EXPECT_TRUE(exits(0, {"copy", "m", "rescued", "--exclude", "b"}));
}

TEST_F(CommandTest, RefusesByNameWhatTheTargetCannotHold) {
  EXPECT_TRUE(
      exits(2, {"convert", fixture("dtypes"), "a.safetensors"},
            {"\"string\"", "\"complex128\"", "\"qint8\"", "\"int4\"", "--skip-unsupported"}));
  EXPECT_TRUE(exits(2, {"convert", fixture("dtypes"), "a.npz"}, {"\"bfloat16\": NumPy has no"}));
  const Tensor one = tensor<int>({1});
  write("m", {{"__metadata__", one},
              {"\xff", one},
              {std::string("a\0b", 3), one},
              {"w", one},
              {"w.npy", one}});
  EXPECT_TRUE(exits(2, {"convert", "m", "a.safetensors"}, {"2 tensors", "__metadata__", "\\xff"}));
  EXPECT_TRUE(exits(2, {"convert", "m", "a.npz"}, {"2 tensors", "a\\x00b", "\\xff"}));
  EXPECT_TRUE(exits(2, {"convert", "m", "a.npz", "--skip-unsupported"}, {"\"w.npy\""}));
  EXPECT_TRUE(exits(2, {"copy", "m", "a", "--rename", "w="}, {"empty name"}));
  EXPECT_EQ(test::visible_files(".").size(), 2);
}

TEST_F(CommandTest, RenamesByNameScopeAndPattern) {
  const Tensor one = tensor<int>({1});
  write("m", {{"enc/0/w", one}, {"enc/1/w", one}, {"encore", one}, {"head/w", one}});
  EXPECT_TRUE(exits(0, {"copy", "m", "a", "--rename", "enc/*/w=layer*/kernel", "--rename",
                        "head=", "--rename", "encore=x"}));
  EXPECT_EQ(names_in("a"), (Words{"layer0/kernel", "layer1/kernel", "w", "x"}));
  EXPECT_TRUE(exits(0, {"copy", "m", "b", "-i", "enc", "--rename", "enc=dec", "--dry-run"},
                    {"enc/0/w  dec/0/w", "left out: not selected", "Would write 2 tensors"}));
  EXPECT_TRUE(
      exits(2, {"copy", "m", "b", "--rename", "enc/0=head"}, {"\"enc/0/w\" and \"head/w\""}));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "--rename", "en=x"}, {"changes no name"}));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "--rename", "enc=*"}, {"OLD lacks"}));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "-x", "*"}, {"no tensor is left"}));
  EXPECT_FALSE(std::filesystem::exists("b.index"));
}

TEST_F(CommandTest, ReadsARenameFileAsPeopleSaveIt) {
  write("m", {{"a b", tensor<int>({1})}, {"c", tensor<int>({2})}});
  for (const std::string& text :
       Words{"a b\tx\nc\té\n", "\xef\xbb\xbfOld name;New name\r\n\r\na b;x;\r\nc ; é\r\n;;\r\n",
             "# why\ra b -> x  # because\r\"c\" é", "\"a b\",\"x\"\nc:0,é", "a b=x\nc = é",
             "sep=;\nNEW;why;OLD\nx;#1;a b\né;shorter, I think;c",
             "old,new,remark\r\na b,x,one; two\tthree -> four\r\nc,é,'tis 5\" = #2\r\n",
             "old,new,remark,\na b,x,\"one, \"\"two\"\"\r\n\n# three\",\n,,,\nc,é,,untitled\n",
             ",old,new\n0,a b,x # why\n1,c,é", "why\told\tnew\n,;\ta b\tx\n\tc\té",
             R"( {"a b": "x", "c": "\u00e9"})",
             std::string("\xff\xfe"
                         "a\0 \0b\0,\0x\0\n\0c\0,\0\xe9\0",
                         20)}) {
    test::set_file_contents("map", text);
    EXPECT_TRUE(exits(0, {"copy", "m", "out", "-f", "--rename-file", "map"})) << text;
    EXPECT_EQ(names_in("out"), (Words{"x", "é"})) << text;
  }
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{"c,x\nd,y", "line 2"},
                                          {"c,x\nc,y", "both"},
                                          {"c", "line 1"},
                                          {"c,", "line 1"},
                                          {"c,x,y", "line 1"},
                                          {"c\tx,y", "line 1"},
                                          {"old,new\nc,x,y", "line 2"},
                                          {"c, x, y", "line 1"},
                                          {"c x y", "line 1"},
                                          {"c ->", "line 1"},
                                          {"c,\xe9", "UTF-8"},
                                          {"\rc,\xe9", "line 2 is not UTF-8"},
                                          {std::string("c\0,\0x\0", 6), "byte-order mark"},
                                          {"c=>x", "separator"},
                                          {"c,'x'", "double quotes"},
                                          {"c,x;y", "separator"},
                                          {"c,x\u00A0", "invisible"},
                                          {"old,new\nc,\"x\n\"", "line break"},
                                          {"old,new,why\nc,x,\"a\nb\"\nd,y", "line 4"},
                                          {"old,new,why\nc,x,a,b", "4 fields"},
                                          {"old,new,why\nc,x,\"a\na b,y,", "never closed"},
                                          {"old\t\tnew\twhy\nc\tx\tshorter", "no title"},
                                          {"old,new\nc;x", "lacks"},
                                          {"# none", "no tensor"},
                                          {"{\"c\": 1}", "not a name"}}) {
    test::set_file_contents("map", text);
    EXPECT_TRUE(exits(2, {"copy", "m", "other", "--rename-file", "map"}, {"map: ", cause})) << text;
  }
  EXPECT_TRUE(exits(2, {"copy", "m", "other", "--rename-file", "none"}, {"none", "No such file"}));
}

TEST_F(CommandTest, StripsOptimizerStateButNotWeightsWithSimilarNames) {
  const Words kept = {"attention/v", "bn/momentum", "global_step", "w",
                      "w/ExponentialMovingAverage"};
  std::map<std::string, Tensor> tensors;
  for (const std::string& name : kept) tensors[name];
  for (const char* name :
       {"w/Adam", "w/Adam_1", "w/adam_m", "beta1_power", "training/Ftrl/w/linear",
        "optimizer/w/exp_avg", "w/.OPTIMIZER_SLOT/o/m/.ATTRIBUTES/VARIABLE_VALUE",
        "o/iter/.ATTRIBUTES/VARIABLE_VALUE"}) {
    tensors[name];
  }
  write("m", tensors);
  EXPECT_TRUE(exits(0, {"copy", "m", "out", "--strip-optimizer"}, {"leaving out 8"}));
  EXPECT_TRUE(exits(0, {"copy", "out", "again", "--strip-optimizer"}));
  EXPECT_THAT(err_, ::testing::HasSubstr("knows no tensor here"));
  EXPECT_EQ(names_in("out"), kept);
  EXPECT_TRUE(exits(
      0, {"copy", fixture("object_adam"), "objects", "--strip-optimizer", "--rename", "net=x"}));
  EXPECT_TRUE(exits(0, {"show", "objects", "net/layers/0/bias"}, {"x/layers/0/bias/.ATTRIBUTES"}));
}

TEST_F(CommandTest, ACastNeverLosesAValueInSilence) {
  write("m", {{"w", tensor<float>({1, 1e6, -1e6})}, {"ids", tensor<int>({300})}});
  EXPECT_TRUE(exits(0, {"copy", "m", "a", "--cast", "float16"}));
  EXPECT_THAT(err_, ::testing::HasSubstr("\"w\" has 2 values too large for float16"));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "--cast", "ids=int8"}, {"\"ids\"", "300"}));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "--cast", "w=int8"}, {"\"w\"", "float32 to int8"}));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "--cast", "v=float16"}, {"\"v\""}));
  EXPECT_TRUE(exits(2, {"copy", "m", "b", "--cast", "fp16"}, {"\"fp16\"", "float16"}));
}

TEST_F(CommandTest, AveragesTheLastOfARun) {
  train(4);
  EXPECT_TRUE(
      exits(0, {"average", "mean", "run", "--last", "2", "--json"}, {"run/m-3", "run/m-4"}));
  EXPECT_EQ(load_variable("mean", "w")->to_vector<float>().value(), std::vector<float>(100, 3.5));
  EXPECT_EQ(load_variable("mean", "global_step")->to_vector<int64_t>().value()[0], 4);
  EXPECT_TRUE(exits(2, {"average", "b", "run", "--last", "5"}, {"only 4 checkpoints"}));
  std::filesystem::remove("run/m-3.data-00000-of-00001");
  EXPECT_TRUE(exits(2, {"average", "b", "run", "--last", "2"}, {"m-3.data"}));
}

TEST_F(CommandTest, AverageAndVerifyLeaveOutWhatARewindAbandonedEvenWithoutAStateFile) {
  {
    Saver saver = train(4);
    ASSERT_OK(saver.rewind_to("run/m-2"));
  }
  std::filesystem::remove("run/checkpoint");
  ASSERT_TRUE(exits(0, {"average", "mean", "run", "--last", "2"}));
  EXPECT_EQ(load_variable("mean", "w")->to_vector<float>().value(), std::vector<float>(100, 1.5));
  EXPECT_TRUE(exits(0, {"verify", "run"}, {"run/m-2: OK"}));
}

TEST_F(CommandTest, AverageRefusesCheckpointsThatDoNotMatch) {
  const Tensor one = tensor<float>({1});
  write("a", {{"w", one}});
  write("more", {{"w", one}, {"x", one}});
  write("wider", {{"w", tensor<float>({1, 2})}});
  EXPECT_TRUE(exits(2, {"average", "out", "a", "more"}, {"a lacks \"x\""}));
  EXPECT_TRUE(exits(2, {"average", "out", "more", "a"}, {"a lacks \"x\""}));
  EXPECT_TRUE(
      exits(2, {"average", "out", "a", "wider"}, {"float32 [1] in a", "float32 [2] in wider"}));
  EXPECT_TRUE(exits(0, {"average", "out", "a", "more", "--exclude", "x"}));
}

}  // namespace
}  // namespace tfckpt::cli
