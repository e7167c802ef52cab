#include "tfckpt/eigen.h"

#include <complex>
#include <string>
#include <unsupported/Eigen/CXX11/Tensor>
#include <vector>

#include "adapters/checks.h"
#include "support/testing.h"
#include "tfckpt/summary.h"

namespace tfckpt::test {
namespace {

using RowMajorMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Goes through operator() alone, which is what the adapter has to agree with.
template <typename Matrix>
void expect_eigen_works_everywhere(Matrix&& matrix) {
  const Eigen::Index columns = matrix.cols();
  expect_works_everywhere(
      {matrix.rows(), columns,
       [&](Variables& variables, const std::string& name) { variables.add(name, matrix); },
       [&](const std::vector<float>& values) {
         Eigen::Index i = 0;
         for (const float value : values) matrix(i / columns, i % columns) = value, ++i;
       },
       [&] {
         std::vector<float> values;
         for (Eigen::Index i = 0; i < matrix.size(); ++i) {
           values.push_back(matrix(i / columns, i % columns));
         }
         return values;
       },
       [&](Variables& variables, const Shape& whole, const Box& box) {
         variables.add_slice("w", matrix, whole, box);
       }});
}

template <typename X>
void expect_eigen_stores(X&& x, const Shape& shape, const std::vector<float>& values) {
  ASSERT_OK_AND_ASSIGN(const Tensor tensor,
                       stored_tensor(Variables().add("x", std::forward<X>(x)), "x"));
  EXPECT_EQ(tensor.shape(), shape);
  EXPECT_EQ(*tensor.to_vector<float>(), values);
}

TEST(EigenTest, AColumnMajorMatrixWorksEverywhere) {
  expect_eigen_works_everywhere(Eigen::MatrixXf(530, 301));
}

TEST(EigenTest, ABlockWorksEverywhereAndLeavesItsSurroundingsAlone) {
  RowMajorMatrix whole = RowMajorMatrix::Constant(150, 160, -7);
  expect_eigen_works_everywhere(whole.block(3, 5, 140, 130));
  EXPECT_EQ((whole.array() == -7).count(), 150 * 160 - 140 * 130);
}

TEST(EigenTest, ViewsStoreTheElementsThatTheyShow) {
  Eigen::Matrix<float, 3, 4> m;
  m << 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11;
  expect_eigen_stores(m, {3, 4}, counting(12));
  expect_eigen_stores(m.array(), {3, 4}, counting(12));
  expect_eigen_stores(m.row(1), {4}, {4, 5, 6, 7});
  expect_eigen_stores(m.col(2), {3}, {2, 6, 10});
  expect_eigen_stores(m.row(2).tail(2), {2}, {10, 11});
  expect_eigen_stores(m.diagonal(), {3}, {0, 5, 10});
  expect_eigen_stores(m.block(1, 1, 1, 3), {1, 3}, {5, 6, 7});
  expect_eigen_stores(m.leftCols(2).transpose(), {2, 3}, {0, 4, 8, 1, 5, 9});
  expect_eigen_stores(Eigen::Ref<Eigen::MatrixXf>(m.rightCols(1)), {3, 1}, {3, 7, 11});

  std::vector<float> memory = counting(20);
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  expect_eigen_stores(Eigen::Map<Eigen::ArrayXXf, 0, Stride>(memory.data(), 2, 3, Stride(7, 2)),
                      {2, 3}, {0, 7, 14, 2, 9, 16});
}

TEST(EigenTest, AMatrixIsLookedUpAtEachUse) {
  struct Derived : Eigen::MatrixXf {};
  Derived matrix;
  Variables variables;
  variables.add("x", matrix);
  EXPECT_EQ(stored_tensor(variables, "x").value().shape(), Shape({0, 0}));
  matrix.setConstant(2, 3, 5);
  EXPECT_EQ(*stored_tensor(variables, "x").value().to_vector<float>(), std::vector<float>(6, 5));

  Eigen::MatrixXf turned(3, 2);
  EXPECT_ERROR(carry(variables, Variables().add("x", turned)), kInvalidArgument, "[2, 3]",
               "[3, 2]");
}

TEST(EigenTest, WhatIsConstIsNotRestored) {
  const Eigen::MatrixXf matrix = Eigen::MatrixXf::Ones(2, 2);
  Variables variables;
  variables.add("whole", matrix).add("column", matrix.col(0));
  EXPECT_ERROR(carry(variables, variables), kInvalidArgument, "\"whole\"", "\"column\"");
}

TEST(EigenTest, ScalarsHaveTheirDTypes) {
  Eigen::Matrix<Eigen::half, 1, 2> half(Eigen::half(1.5F), Eigen::half(-2.0F));
  Eigen::Matrix<Eigen::bfloat16, 2, 1> brain(Eigen::bfloat16(1.5F), Eigen::bfloat16(-2.0F));
  Eigen::MatrixXcd complex = Eigen::MatrixXcd::Zero(2, 2);
  Eigen::Array<bool, 2, 2> flags = Eigen::Array<bool, 2, 2>::Constant(true);
  Variables variables;
  variables.add("half", half).add("brain", brain).add("complex", complex).add("flags", flags);
  ASSERT_OK_AND_ASSIGN(const auto views, variables.views());
  EXPECT_EQ(views.at(0).dtype, DType::kFloat16);
  EXPECT_EQ(views.at(1).dtype, DType::kBFloat16);
  EXPECT_EQ(views.at(2).dtype, DType::kComplex128);
  EXPECT_EQ(views.at(3).dtype, DType::kBool);

  std::vector<float> from_half(2);
  std::vector<float> from_brain(2);
  RestoreOptions options;
  options.cast_floats = true;
  ASSERT_OK(carry(variables, Variables().add("half", from_half).add("brain", from_brain), options));
  EXPECT_EQ(from_half, (std::vector<float>{1.5, -2}));
  EXPECT_EQ(from_brain, from_half);
}

TEST(EigenTest, TensorsOfBothOrdersAgreeElementByElement) {
  Eigen::Tensor<float, 3> column_major(2, 3, 4);
  for (int i = 0; i < 24; ++i) column_major(i / 12, i / 4 % 3, i % 4) = static_cast<float>(i);
  expect_eigen_stores(column_major, {2, 3, 4}, counting(24));
  expect_eigen_stores(Eigen::TensorMap<Eigen::Tensor<float, 3>>(column_major.data(), 2, 3, 4),
                      {2, 3, 4}, counting(24));

  Eigen::Tensor<float, 3, Eigen::RowMajor> row_major(2, 3, 4);
  Eigen::TensorFixedSize<float, Eigen::Sizes<2, 3, 4>> fixed;
  ASSERT_OK(carry(Variables().add("a", column_major).add("b", column_major),
                  Variables().add("a", row_major).add("b", fixed)));
  for (int i = 0; i < 24; ++i) {
    EXPECT_EQ(row_major(i / 12, i / 4 % 3, i % 4), static_cast<float>(i));
    EXPECT_EQ(fixed(i / 12, i / 4 % 3, i % 4), static_cast<float>(i));
  }

  Eigen::Tensor<float, 0> scalar;
  scalar() = 3;
  expect_eigen_stores(scalar, {}, {3});
}

// What a summary would read in the wrong order does not compile.
static_assert(internal::kIsInOrder<std::vector<float>> && internal::kIsInOrder<Eigen::VectorXf>);
static_assert(internal::kIsInOrder<Eigen::MatrixXf::ColXpr>);
static_assert(!internal::kIsInOrder<Eigen::MatrixXf::RowXpr>);
static_assert(!internal::kIsInOrder<Eigen::MatrixXf>);
static_assert(!internal::kIsInOrder<Eigen::Tensor<float, 2>>);

}  // namespace
}  // namespace tfckpt::test
