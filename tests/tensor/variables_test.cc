#include "tfckpt/variables.h"

#include <array>
#include <limits>
#include <locale>
#include <sstream>

#include "support/testing.h"

namespace tfckpt {
namespace {

std::string summary_of(const Variables& variables) {
  const auto views = variables.views();
  if (!views.ok()) return views.status().ToString();
  std::string text;
  for (const TensorView& view : *views) {
    text += view.name + ":" + dtype_name(view.dtype) + view.shape.to_string() +
            (view.read_only ? "const" : "") + (view.frozen ? "frozen" : "") + " ";
  }
  return text;
}

TEST(VariablesTest, InfersDtypesAndShapes) {
  std::vector<float> vector(6);
  const std::array<int16_t, 2> constant = {};
  double grid[2][3] = {};
  bool flag = false;
  std::string text;
  std::vector<std::string> words(2);
  std::vector<uint16_t> halves(4);
  struct {
    int32_t a, b;
  } plain = {};

  Variables variables;
  variables.add("v", vector).add("m", vector, {2, 3}).add("c", constant).add("g", grid);
  variables.add("f", flag).add("t", text).add("w", words).add("p", vector.data(), {1, 2});
  variables.add("s", absl::MakeSpan(vector).subspan(1)).add_as("h", DType::kBFloat16, halves);
  variables.add_bytes("b", plain).add_resizable("r", vector, {2});
  EXPECT_EQ(summary_of(variables),
            "v:float32[6] m:float32[2, 3] c:int16[2]const g:float64[2, 3] f:bool[] t:string[] "
            "w:string[2] p:float32[1, 2] s:float32[5] h:bfloat16[4] b:uint8[8] r:float32[3, 2] ");
}

TEST(VariablesTest, BindsAVoidPointerAsTheDTypeGiven) {
  uint16_t halves[6] = {};
  void* const data = halves;
  Variables variables;
  variables.add_as("h", DType::kBFloat16, data, {2, 3});
  variables.add_as("c", DType::kFloat32, static_cast<const void*>(halves), {3});
  EXPECT_EQ(summary_of(variables), "h:bfloat16[2, 3] c:float32[3]const ");
  variables.add_slice_as("s", DType::kInt8, data, {24}, {{12}, {12}});
  ASSERT_OK_AND_ASSIGN(const auto views, variables.views());
  EXPECT_EQ(views[2].data, data);
  EXPECT_EQ(views[2].box, (Box{{12}, {12}}));
  EXPECT_ERROR(Variables().add_as("x", DType::kString, data, {1}).status(), kInvalidArgument,
               "void*");
}

TEST(VariablesTest, LooksAContainerUpAtEachUse) {
  std::vector<float> late;
  Variables variables;
  variables.add("late", late, {100, 10});
  EXPECT_OK(variables.status());
  EXPECT_ERROR(variables.views(), kInvalidArgument, "\"late\"", "0 elements", "1000");
  late.resize(1000);
  ASSERT_OK_AND_ASSIGN(const auto views, variables.views());
  EXPECT_EQ(views[0].data, late.data());
}

TEST(VariablesTest, KeepsTheFirstMistake) {
  std::vector<float> x(4);
  float* null = nullptr;
  EXPECT_ERROR(Variables().add("x", x, {3}).add("", x).status(), kInvalidArgument, "\"x\"", "[3]");
  EXPECT_ERROR(Variables().add("", x).status(), kInvalidArgument, "empty name");
  EXPECT_ERROR(Variables().add("x", x).add("x", x).status(), kInvalidArgument, "twice");
  EXPECT_ERROR(Variables().add("x", null, {1}).status(), kInvalidArgument, "null");
  EXPECT_ERROR(Variables().add("x", x, {-4}).status(), kInvalidArgument, "negative");
  EXPECT_ERROR(Variables().add(std::string(70000, 'n'), x).status(), kInvalidArgument, "64 KiB");
  EXPECT_ERROR(Variables().add_as("x", DType::kBFloat16, x).status(), kInvalidArgument, "4 bytes");
  EXPECT_ERROR(Variables().add_as("x", DType::kString, x).status(), kInvalidArgument, "string");
  EXPECT_ERROR(Variables().add_resizable("x", x, {0}).status(), kInvalidArgument, "rows");
  std::string text;
  EXPECT_ERROR(Variables().add_resizable("x", text).status(), kInvalidArgument, "one string");
  EXPECT_ERROR(Variables().add_slice("x", x, {6}, {{3}, {4}}).status(), kInvalidArgument, "[3:7]");
  EXPECT_ERROR(Variables().add(std::shared_ptr<Source>()).status(), kInvalidArgument, "null");
  EXPECT_ERROR(Variables().add("x", x).add_slice("x", x, {8}, {{0}, {4}}).views(), kInvalidArgument,
               "twice");
}

TEST(VariablesTest, MarksApplyToLaterAdditionsAndMustMatch) {
  float x = 0;
  Variables variables;
  variables.mark_frozen("base").add("base/w", x).add("head/w", x);
  EXPECT_EQ(summary_of(variables), "base/w:float32[]frozen head/w:float32[] ");
  EXPECT_ERROR(variables.mark_frozen("bsae").views(), kInvalidArgument, "\"bsae\"");
}

TEST(VariablesTest, ACopyIsSeparateAndAnIncludedSetIsNot) {
  float x = 0;
  Variables first;
  first.add("a", x);
  const Variables copy = first;
  Variables outer;
  outer.include(first).add("own", x);
  first.add("b", x);
  EXPECT_EQ(summary_of(copy), "a:float32[] ");
  EXPECT_EQ(summary_of(outer), "a:float32[] b:float32[] own:float32[] ");
  first.add("own", x);
  EXPECT_ERROR(outer.views(), kInvalidArgument, "\"own\"", "twice");
  EXPECT_ERROR(first.include(outer).status(), kInvalidArgument, "itself");
}

struct CommaLocale : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

TEST(VariablesTest, StateIgnoresTheGlobalLocaleAndKeepsEveryDigit) {
  double value = 1234.1 / 3;
  const std::locale before = std::locale::global(std::locale(std::locale(), new CommaLocale));
  const auto views = Variables().add_state("x", value).views();
  std::locale::global(before);
  ASSERT_OK(views);
  EXPECT_EQ(std::stod(*static_cast<std::string*>((*views)[0].data)), value);
}

TEST(VariablesTest, StateThatWouldNotParseBackIsAnError) {
  double nan = std::numeric_limits<double>::quiet_NaN();
  std::string two_words = "two words";
  const auto views = Variables().add_state("x", nan).views();
  if (double parsed = 0; std::istringstream("nan") >> parsed) {  // As it does in libc++.
    EXPECT_OK(views);
  } else {
    EXPECT_ERROR(views, kInvalidArgument, "\"x\"", "nan");
  }
  EXPECT_ERROR(Variables().add_state("x", two_words).views(), kInvalidArgument, "parse back");
  EXPECT_EQ(two_words, "two words");
}

}  // namespace
}  // namespace tfckpt
