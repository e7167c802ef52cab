#include "tfckpt/tensor.h"

#include <limits>

#include "support/testing.h"
#include "tfckpt/names.h"

namespace tfckpt {
namespace {

TEST(ShapeTest, TakesAnyMixOfIntegers) {
  const size_t rows = 3;
  const Shape shape = {rows, 4, int64_t{5}, uint8_t{2}};
  EXPECT_EQ(std::vector<int64_t>(shape.begin(), shape.end()), (std::vector<int64_t>{3, 4, 5, 2}));
  EXPECT_EQ(shape.num_elements(), 120);
  EXPECT_EQ(shape.to_string(), "[3, 4, 5, 2]");
  EXPECT_EQ(Shape{}.num_elements(), 1);
  EXPECT_EQ((Shape{0, 0}).rank(), 2U);
  EXPECT_EQ(Shape(std::vector<size_t>{3, 4}), (Shape{3, 4}));
}

TEST(ShapeTest, NegativeOrOverflowingSizesAreNotValid) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_FALSE((Shape{2, -1}).valid());
  EXPECT_FALSE((Shape{kHuge, kHuge}).valid());
  EXPECT_FALSE((Shape{std::numeric_limits<size_t>::max()}).valid());
  EXPECT_EQ((Shape{kHuge, kHuge, 0}).num_elements(), 0);
  EXPECT_TRUE(Shape(std::vector<int>(254, 1)).valid());
  EXPECT_FALSE(Shape(std::vector<int>(255, 1)).valid());
}

TEST(BoxTest, FitsOnlyInsideItsTensor) {
  const Shape tensor = {10, 3};
  EXPECT_TRUE(Box::whole(tensor).fits(tensor));
  EXPECT_TRUE((Box{{7, 0}, {3, 3}}).fits(tensor));
  EXPECT_FALSE((Box{{8, 0}, {3, 3}}).fits(tensor));
  EXPECT_FALSE((Box{{-1, 0}, {3, 3}}).fits(tensor));
  EXPECT_FALSE((Box{{0}, {3}}).fits(tensor));
  EXPECT_FALSE((Box{{1, 0}, {std::numeric_limits<int64_t>::max(), 3}}).fits(tensor));
  EXPECT_EQ((Box{{7, 0}, {3, 3}}).to_string(), "[7:10, 0:3]");
}

TEST(BoxTest, PartsAreEvenAndTheLargerComeFirst) {
  EXPECT_EQ(Box::part({2, 7}, 1, 0, 3).to_string(), "[0:2, 0:3]");
  EXPECT_EQ(Box::part({2, 7}, 1, 2, 3).to_string(), "[0:2, 5:7]");
  EXPECT_EQ(Box::part({2, 7}, 0, 2, 3).to_string(), "[2:2, 0:7]");
  EXPECT_FALSE(Box::part({2, 7}, 2, 0, 3).fits({2, 7}));
  EXPECT_FALSE(Box::part({7}, 0, 0, 0).fits({7}));
}

TEST(DTypeTest, NamesAreTensorFlows) {
  EXPECT_EQ(dtype_name(DType::kFloat32), "float32");
  EXPECT_EQ(dtype_enum_name(DType::kFloat16), "DT_HALF");
  EXPECT_EQ(dtype_from_name("bfloat16"), DType::kBFloat16);
  EXPECT_EQ(dtype_from_name("DT_DOUBLE"), DType::kFloat64);
  EXPECT_EQ(dtype_from_name("resource"), std::nullopt);
  EXPECT_EQ(dtype_name(static_cast<DType>(99)), "dtype_99");
  EXPECT_EQ(dtype_size(static_cast<DType>(-1)), 0U);
  static_assert(kDTypeOf<const long long> == DType::kInt64);
  static_assert(kDTypeOf<long double> == DType::kInvalid);
}

TEST(TensorTest, GivesItsValuesOnlyAsTheirOwnType) {
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::from_values<float>({1, 2}, {2, 1}));
  EXPECT_EQ(tensor.bytes().size(), 8U);
  EXPECT_EQ(*tensor.to_vector<float>(), (std::vector<float>{1, 2}));
  EXPECT_ERROR(tensor.values<int32_t>(), kInvalidArgument, "float32 [2, 1]", "int32");
}

TEST(TensorTest, ACopyOutlivesTheOriginal) {
  Tensor copy;
  EXPECT_TRUE(copy.values<float>()->empty());
  {
    ASSERT_OK_AND_ASSIGN(const Tensor strings, Tensor::from_values<std::string>({"a", ""}, {2}));
    copy = strings;
  }
  EXPECT_EQ(*copy.to_vector<std::string>(), (std::vector<std::string>{"a", ""}));
  EXPECT_TRUE(copy.bytes().empty());
}

TEST(TensorTest, RefusesSizesThatDoNotAgreeOrFit) {
  const std::vector<uint8_t> bytes(6);
  const auto fill = [](void*) { return absl::OkStatus(); };
  EXPECT_ERROR(Tensor::from_values<float>({1, 2}, {3}), kInvalidArgument, "2 elements");
  EXPECT_ERROR(Tensor::from_bytes(DType::kFloat32, {1}, bytes), kInvalidArgument, "6 bytes");
  EXPECT_ERROR(Tensor::create(DType::kFloat32, {-1}, fill), kInvalidArgument, "[-1]");
  EXPECT_ERROR(Tensor::create(DType::kFloat64, {int64_t{1} << 62}, fill), kResourceExhausted,
               "too large");
  EXPECT_ERROR(Tensor::adopt(DType::kFloat32, {1}, nullptr), kInvalidArgument, "null");
}

TEST(NamesTest, APatternMatchesANameOrItsScope) {
  EXPECT_TRUE(name_matches("encoder", "encoder"));
  EXPECT_TRUE(name_matches("encoder", "encoder/0/kernel"));
  EXPECT_TRUE(name_matches("encoder/", "encoder/0/kernel"));
  EXPECT_TRUE(name_matches("*/kernel", "encoder/0/kernel"));
  EXPECT_TRUE(name_matches("*/0", "encoder/0/kernel"));
  EXPECT_FALSE(name_matches("encoder", "encoder2/kernel"));
  EXPECT_FALSE(name_matches("kernel", "encoder/kernel"));
  EXPECT_FALSE(name_matches("a*a", "a"));
  EXPECT_FALSE(name_matches("w?", "w1"));
}

TEST(NamesTest, TheFirstRuleThatAppliesRenames) {
  Renaming renaming;
  renaming.names = {{"student/special", "x"}};
  renaming.scopes = {{"student", "teacher"}, {"model/", ""}};
  renaming.patterns = {{"block*/w*", "layers/*/kernel*"}};
  renaming.function = [](const std::string& name) { return name + "!"; };
  EXPECT_EQ(renaming.apply("student/special"), "x");
  EXPECT_EQ(renaming.apply("student/w"), "teacher/w");
  EXPECT_EQ(renaming.apply("model/w"), "w");
  EXPECT_EQ(renaming.apply("block12/w_2"), "layers/12/kernel_2");
  EXPECT_EQ(renaming.apply("students/w"), "students/w!");

  Renaming nest;
  nest.scopes = {{"", "model"}};
  EXPECT_EQ(nest.apply("w"), "model/w");
}

}  // namespace
}  // namespace tfckpt
