// convert, to and from a model as Hugging Face's libraries lay it out.

#include <string>
#include <vector>

#include "cli/command_fixture.h"
#include "tfckpt/safetensors.h"

namespace tfckpt::cli {
namespace {

class ModelCommandTest : public CommandTest {
 protected:
  static std::string header_of(const std::string& path) {
    const std::string bytes = test::file_contents(path);
    return bytes.substr(8, bytes.find("},") - 7);
  }

  const std::vector<float> six_ = {1, 2, 3, 4, 5, 6};
};

TEST_F(ModelCommandTest, GivesTheFilesThatTheExportDoes) {
  const std::vector<float> bias = {7, 8, 9};
  const std::vector<float> slot(6);
  Variables variables;
  variables.add("net/fc/bias", bias).add("net/fc/kernel", six_, {3, 2}).add("optimizer/m", slot);
  ASSERT_OK(Saver::open(variables, "run/m")->save(1));
  SafetensorsOptions options;
  options.mapping = pytorch_names("net");
  options.mapping.transposes = {{"*/kernel"}};
  options.float_dtype = DType::kBFloat16;
  options.max_shard_bytes = 12;
  ASSERT_OK(export_safetensors(variables, "live", options));

  const Words words = {
      "convert", "run",         "out/",     "--weights-only",  "--rename=/=.",       "--rename",
      "net=",    "--transpose", "*/kernel", "--cast=bfloat16", "--max-shard-size=12"};
  EXPECT_TRUE(exits(0, words));
  ASSERT_EQ(test::visible_files("out").size(), 3U);
  for (const std::string& file : test::visible_files("live")) {
    EXPECT_EQ(test::file_contents("out/" + file), test::file_contents("live/" + file)) << file;
  }
  EXPECT_TRUE(exits(2, words, {"--force"}));
  EXPECT_TRUE(exits(0, {"convert", "out", "out/", "--force", "--rename", ".=/"}));
  EXPECT_EQ(test::visible_files("out"), Words{"model.safetensors"});
  EXPECT_EQ(names_in("out"), (Words{"fc/bias", "fc/kernel"}));
  EXPECT_TRUE(exits(2, {"convert", "run", "out"}, {"slash"}));
  EXPECT_TRUE(exits(2, {"copy", "run", "other/"}, {"other/model.ckpt"}));
}

TEST_F(ModelCommandTest, TransposesByAnOrderOfAxes) {
  ASSERT_OK(export_safetensors(Variables().add("w", six_, {1, 2, 3}), "a"));
  EXPECT_TRUE(exits(0, {"copy", "a", "b", "--transpose", "w=2,0,1"}));
  ASSERT_OK_AND_ASSIGN(const Tensor w, load_variable("b", "w"));
  EXPECT_EQ(w.shape(), (Shape{3, 1, 2}));
  EXPECT_EQ(w.to_vector<float>().value(), (std::vector<float>{1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(exits(2, {"copy", "a", "c", "--transpose", "w=1,0"}, {"\"w\"", "[1, 2, 3]"}));
  EXPECT_TRUE(exits(2, {"copy", "a", "c", "--transpose", "w=x"}, {"order of axes"}));
  EXPECT_TRUE(exits(2, {"copy", "a", "c", "--transpose", "v"}, {"\"v\""}));
}

TEST_F(ModelCommandTest, TiedWeightsStayTied) {
  const float other = 0;
  ASSERT_OK(
      export_safetensors(Variables().add("a/wte", six_).add("a/head", six_).add("b", other), "m"));
  const auto ties_after = [&](const Words& options) {
    Words words = {"convert", "m", "out.safetensors", "--force"};
    words.insert(words.end(), options.begin(), options.end());
    EXPECT_TRUE(exits(0, words));
    return header_of("out.safetensors");
  };
  const std::string untied = R"({"__metadata__":{"format":"pt"})";
  EXPECT_EQ(ties_after({"--rename", "a/head=a/out", "--rename", "/=."}),
            R"({"__metadata__":{"a.out":"a.wte","format":"pt"})");
  EXPECT_EQ(ties_after({"-x", "a"}), untied);
  EXPECT_EQ(ties_after({"-x", "a/head"}), untied);
  EXPECT_EQ(names_in("out.safetensors"), (Words{"a/wte", "b"}));
  EXPECT_EQ(ties_after({"-i", "a/head"}), untied);
  EXPECT_EQ(names_in("out.safetensors"), Words{"a/head"});

  const std::string tied = R"({"__metadata__":{"a/head":"a/wte","format":"pt"})";
  EXPECT_EQ(ties_after({"--cast", "a/head=float16"}), tied);
  EXPECT_EQ(load_variable("out.safetensors", "a/wte")->dtype(), DType::kFloat16);
  EXPECT_EQ(ties_after({"--transpose", "a"}), tied);
  EXPECT_EQ(ties_after({"--rename", "a/head=a/wte"}), untied);
  test::set_file_contents("map", "a/head -> out\na/wte -> in\n");
  EXPECT_EQ(ties_after({"--rename-file", "map"}), R"({"__metadata__":{"format":"pt","out":"in"})");
  EXPECT_EQ(ties_after({"--rename-file", "map", "-x", "a/wte"}), untied);
  EXPECT_EQ(names_in("out.safetensors"), (Words{"b", "out"}));
}

TEST_F(ModelCommandTest, ARewriteThatWouldMakeATieUntrueIsRefused) {
  const float other = 0;
  ASSERT_OK(export_safetensors(
      Variables().add("wte", six_, {2, 3}).add("head", six_, {2, 3}).add("b", other), "m"));
  EXPECT_TRUE(exits(2, {"convert", "m", "o/", "--transpose", "wte"}, {"\"head\"", "tied"}));
  EXPECT_TRUE(exits(2, {"convert", "m", "o/", "--transpose", "head"}, {"\"wte\"", "tied"}));
  EXPECT_TRUE(exits(2, {"convert", "m", "o/", "--rename", "head=b"}, {"both be called"}));

  // A weight that is chosen by its further name must agree among the sources too.
  ASSERT_OK(export_safetensors(Variables().add("wte", six_, {3, 2}), "n"));
  EXPECT_TRUE(exits(2, {"average", "o.safetensors", "n", "m", "-i", "head"}, {"[3, 2]"}));
}

TEST_F(ModelCommandTest, TiesSurviveACheckpointThatHasAStep) {
  const int64_t step = 3;
  ASSERT_OK(export_safetensors(
      Variables().add("wte", six_).add("head", six_).add("global_step", step), "m"));
  EXPECT_TRUE(exits(0, {"convert", "m", "ckpt"}));
  EXPECT_TRUE(exits(0, {"convert", "ckpt", "o.safetensors", "--rename", "wte=in"}));
  EXPECT_EQ(header_of("o.safetensors"), R"({"__metadata__":{"format":"pt","head":"in"})");
}

}  // namespace
}  // namespace tfckpt::cli
