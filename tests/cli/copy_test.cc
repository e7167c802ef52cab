// copy, convert and average.

#include <cmath>

#include "cli/command_fixture.h"
#include "tfckpt/object_graph.h"

namespace tfckpt::cli {
namespace {

using ::testing::HasSubstr;

TEST_F(CommandTest, NothingIsReplacedWithoutForce) {
  write("a", {{"a", tensor<int>({1})}});
  write("b", {{"b", tensor<int>({2})}});
  for (const char* path : {"out/m", "out/m.npz", "out/m.safetensors"}) {
    EXPECT_TRUE(exits(0, {"convert", "a", path}, {"Wrote 1 tensor (4 B)"}));
    EXPECT_TRUE(exits(2, {"convert", "b", path}, {path, "--force"}));
    EXPECT_TRUE(exits(0, {"diff", "a", path}));
    EXPECT_TRUE(exits(0, {"convert", "b", path, "--force"}));
    // On Windows only NTFS replaces a file that is open, as a source that is one file still is.
    if (!test::kWindows || path == std::string("out/m")) {
      EXPECT_TRUE(exits(0, {"copy", path, path, "--force"}));
    }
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

TEST_F(CommandTest, ReadsARenameFileAsEditorsAndSpreadsheetsSaveIt) {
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

TEST_F(CommandTest, ACastWarnsOfUnderflowRoundedIntegersAndLostInfinities) {
  std::vector<float> weights(1000, 0.5F);
  weights[0] = 1e-9F;
  write("m", {{"w", tensor(weights)},
              {"v", tensor<float>({9e-9F, 0, -9e-9F})},
              {"half", tensor<float>({9e-9F, 1})},
              {"mask", tensor<float>({0, -INFINITY, NAN})},
              {"step", tensor<int64_t>({2048, 2049, (int64_t{1} << 53) + 1})}});
  EXPECT_TRUE(exits(0, {"copy", "m", "a", "--cast", "float16"}));
  EXPECT_EQ(err_,
            "tfckpt: warning: \"half\" has 1 value too small for float16, now zero\n"
            "tfckpt: warning: \"v\" has 2 values too small for float16, and is now all zeros\n");
  EXPECT_TRUE(
      exits(0, {"copy", "m", "b", "--cast", "step=float16", "--cast", "mask=float8_e4m3fn"}));
  EXPECT_THAT(err_, HasSubstr("\"step\" has 1 value with too many digits for float16"));
  EXPECT_THAT(err_, HasSubstr("\"mask\" has 1 value too large"));
  EXPECT_TRUE(exits(0, {"copy", "m", "c", "--cast", "step=float64"}));
  EXPECT_THAT(err_, HasSubstr("\"step\" has 1 value with too many digits for float64"));
}

TEST_F(CommandTest, WarnsOfARuleThatHasNoEffect) {
  write("m", {{"a/w", tensor<float>({1})}, {"b/w", tensor<int>({1})}});
  for (const auto& [options, rule] : std::map<Words, std::string>{
           {{"--cast", "a=float16", "--cast", "a/w=float64"}, "\"a/w=float64\" applies to no"},
           {{"-x", "a", "--cast", "float16"}, "\"float16\" applies to no"},
           {{"--rename", "a=x", "--rename", "a/w=y"}, "\"a/w=y\" applies to no"},
           {{"-x", "a", "--rename", "a=x"}, "\"a=x\" applies to no"},
           {{"-x", "c"}, "no tensor matches --exclude \"c\""}}) {
    Words words = {"copy", "m", "out", "--dry-run"};
    words.insert(words.end(), options.begin(), options.end());
    EXPECT_TRUE(exits(0, words));
    EXPECT_THAT(err_, HasSubstr(rule));
  }
  EXPECT_TRUE(exits(0, {"copy", "m", "unnamed", "--rename-file", ""}));
  EXPECT_THAT(err_, HasSubstr("--rename-file has an empty FILE"));
}

TEST_F(CommandTest, PatternsFindAVariableByEveryObjectThatHoldsIt) {
  const std::string value = "/.ATTRIBUTES/VARIABLE_VALUE";
  const std::string tied = "enc/table" + value;
  const std::string kernel = "opt/_trainable_variables/0" + value;
  const std::string moment = "opt/_variables/1" + value;
  const std::string count = "opt/_iterations" + value;
  const std::string graph(kObjectGraphKey);
  std::vector<ObjectNode> nodes(11);
  nodes[0].children = {{"enc", 1}, {"dec", 2}, {"opt", 3}};
  nodes[1].children = {{"table", 7}};
  nodes[2].children = {{"table", 7}, {"layer", 4}};
  nodes[3].children = {{"_trainable_variables", 5}, {"_variables", 6}, {"_iterations", 10}};
  nodes[4].children = {{"kernel", 8}, {"owner", 2}};
  nodes[5].children = {{"0", 8}};
  nodes[6].children = {{"0", 10}, {"1", 9}};
  std::map<std::string, Tensor> tensors;
  size_t id = 7;
  for (const std::string& key : {tied, kernel, moment, count}) {
    nodes[id++].attributes = {{"VARIABLE_VALUE", "", key}};
    tensors[key] = tensor<float>({1});
  }
  tensors[graph] = *Tensor::from_values(Words{ObjectGraph::from_nodes(nodes)->serialize()}, {});
  write("m", tensors);

  const auto copy = [&](Words options) {
    options.insert(options.begin(), {"copy", "m", "out", "-f"});
    EXPECT_TRUE(exits(0, options));
    return names_in("out");
  };
  for (const Words& options : {Words{"-x", "opt"}, {"-x", "op*"}, {"--strip-optimizer"}}) {
    EXPECT_EQ(copy(options), (Words{graph, tied, kernel}));
    EXPECT_EQ(err_, "");
  }
  EXPECT_EQ(copy({"-i", "dec/layer/kernel"}), (Words{graph, kernel}));
  EXPECT_EQ(err_, "");
  EXPECT_EQ(copy({"-i", "dec"}), (Words{graph, tied, kernel}));
  EXPECT_THAT(err_, HasSubstr("--include takes 1 tensor"));
  EXPECT_EQ(copy({"-x", "dec"}), (Words{graph, tied, count, moment}));
  EXPECT_THAT(err_, HasSubstr("--exclude keeps 1 tensor"));
  EXPECT_EQ(copy({"-x", "enc"}), (Words{graph, count, kernel, moment}));
  EXPECT_THAT(err_, HasSubstr("which is also \"dec/table/"));
  EXPECT_EQ(copy({"-x", kernel}), (Words{graph, tied, count, moment}));
  EXPECT_THAT(err_, HasSubstr("which is also \"dec/layer/kernel/"));
  copy({"--cast", "dec/layer/kernel=float16"});
  EXPECT_EQ(load_variable("out", kernel)->dtype(), DType::kFloat16);
  copy({"--rename", "*" + value + "=*"});
  EXPECT_THAT(err_, HasSubstr("leaving out the object graph"));
  EXPECT_TRUE(exits(2, {"copy", "m", "none", "-i", "enc", "-x", "enc"}, {"no tensor is left"}));

  // The graph follows the changes through an .npz file too.
  ASSERT_TRUE(exits(0, {"copy", "m", "a.npz", "--rename", "enc=x"}));
  EXPECT_TRUE(exits(0, {"show", "a.npz", graph}, {"x/table/.ATTRIBUTES"}));
}

TEST_F(CommandTest, SaysWhatIsNotCarriedOver) {
  write("m", {{"w", tensor<int>({1})}});
  write("model/variables/variables", {{"w", tensor<int>({1})}});
  test::set_file_contents("m.meta", "a graph");
  test::set_file_contents("model/saved_model.pb", "a graph");
  for (const auto& [source, note] : std::map<std::string, std::string>{
           {"m", "m.meta is not carried over"},
           {"model", "saved_model.pb is not carried over"},
           {fixture("v1_partitioned/model"), "merging the slices"}}) {
    EXPECT_TRUE(exits(0, {"copy", source, "out", "-f"}));
    EXPECT_THAT(err_, HasSubstr(note));
  }
}

TEST_F(CommandTest, AnNpzFileIsReadableAndWarnsOfNamesThatLeaveItsFolder) {
  Words ragged(17000, "word");
  ragged[0].assign(17000, 'y');
  write("m", {{"vocabulary", tensor(ragged)}, {"w:0", tensor<int>({1})}});
  EXPECT_TRUE(exits(2, {"convert", "m", "a.npz"}, {"\"vocabulary\"", "17,000 bytes", "limit"}));
  EXPECT_TRUE(exits(0, {"convert", "m", "a.npz", "-i", "w:0", "--rename", "w:0=a..b/w:0"}));
  EXPECT_EQ(err_, "");
  for (const std::string name : {"../w", "a/../../w", "/w", "..\\w", "C:/w"}) {
    EXPECT_TRUE(exits(0, {"convert", "m", "a.npz", "-f", "-i", "w:0", "--rename", "w:0=" + name}));
    EXPECT_THAT(err_, HasSubstr("outside its folder")) << name;
  }
}

TEST_F(CommandTest, AverageSaysWhatItCannotAverageAndWhatSpoilsAMean) {
  const auto source = [](const std::string& prefix, int step, float w) {
    write(prefix, {{"global_step", tensor<int>({step})},
                   {"ids", tensor<int>({7})},
                   {"mask", tensor<float>({0, -INFINITY})},
                   {"quantized", tensor<int8_t>({static_cast<int8_t>(step / 10)})},
                   {"w", tensor<float>({w, 1})}});
  };
  source("a", 1, 1);
  source("b", 2, 2);
  source("other", 20, 1);
  source("nan", 3, NAN);
  source("inf", 4, INFINITY);
  EXPECT_TRUE(exits(0, {"average", "out", "a", "b"}));
  EXPECT_EQ(err_, "");
  EXPECT_TRUE(exits(0, {"average", "out", "-f", "other", "a", "b"}));
  EXPECT_THAT(err_, HasSubstr("come from b: \"quantized\"\n"));
  for (const std::string bad : {"nan", "inf"}) {
    EXPECT_TRUE(exits(0, {"average", "out", "-f", "a", bad, "b"}));
    EXPECT_THAT(err_, HasSubstr("\"w\" has 1 NaN or infinite value, from \"" + bad + "\"\n"));
  }
  EXPECT_TRUE(exits(0, {"average", "out", "-f", "a", "b", "./a.index"}));
  EXPECT_THAT(err_, HasSubstr("a is among the sources 2 times"));
}

TEST_F(CommandTest, AverageGoesByTheStateFileThatItIsGiven) {
  train(2);
  test::set_file_contents("run/best", "model_checkpoint_path: \"m-1\"\n");
  ASSERT_TRUE(exits(0, {"average", "mean", "run", "run/m-2", "--latest-filename", "best"}));
  EXPECT_EQ(load_variable("mean", "w")->to_vector<float>().value(), std::vector<float>(100, 1.5));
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
