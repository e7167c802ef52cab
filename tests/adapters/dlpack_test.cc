#include "tfckpt/dlpack.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "adapters/checks.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

DLTensor float_dltensor(void* data, std::vector<int64_t>& shape, int64_t* strides = nullptr) {
  return {
      data, {kDLCPU, 0}, static_cast<int>(shape.size()), {kDLFloat, 32, 1}, shape.data(), strides,
      0};
}

TEST(DlpackTest, ATransposedReversedTensorAtAnOffsetWorksEverywhere) {
  constexpr int64_t kRows = 310;
  constexpr int64_t kColumns = 501;
  constexpr int64_t kOrigin = 5 + kRows - 1;
  std::vector<float> memory(5 + kRows * kColumns);
  const auto element = [&](int64_t i) -> float& {
    return memory[static_cast<size_t>(kOrigin - i / kColumns + i % kColumns * kRows)];
  };
  expect_works_everywhere(
      {kRows, kColumns,
       [&](Variables& variables, const std::string& name) {
         // The description is gone before the first save.
         std::vector<int64_t> shape = {kRows, kColumns};
         std::vector<int64_t> strides = {-1, kRows};
         DLManagedTensor managed{float_dltensor(memory.data(), shape, strides.data()), {}, {}};
         managed.dl_tensor.byte_offset = kOrigin * sizeof(float);
         variables.add(name, managed);
       },
       [&](const std::vector<float>& values) {
         int64_t i = 0;
         for (const float value : values) element(i++) = value;
       },
       [&] {
         std::vector<float> values;
         for (int64_t i = 0; i < kRows * kColumns; ++i) values.push_back(element(i));
         return values;
       }});
}

TEST(DlpackTest, TypesKeepTheirMeaningBothWays) {
  const std::vector<std::pair<DLDataType, std::string>> types = {
      {{kDLInt, 8, 1}, "int8"},
      {{kDLInt, 16, 1}, "int16"},
      {{kDLInt, 32, 1}, "int32"},
      {{kDLInt, 64, 1}, "int64"},
      {{kDLUInt, 8, 1}, "uint8"},
      {{kDLUInt, 16, 1}, "uint16"},
      {{kDLUInt, 32, 1}, "uint32"},
      {{kDLUInt, 64, 1}, "uint64"},
      {{kDLFloat, 16, 1}, "float16"},
      {{kDLFloat, 32, 1}, "float32"},
      {{kDLFloat, 64, 1}, "float64"},
      {{kDLBfloat, 16, 1}, "bfloat16"},
      {{kDLComplex, 64, 1}, "complex64"},
      {{kDLComplex, 128, 1}, "complex128"},
      {{6, 8, 1}, "bool"},
      {{10, 8, 1}, "float8_e4m3fn"},
      {{12, 8, 1}, "float8_e5m2"}};
  uint8_t bytes[16] = {1};
  std::vector<int64_t> scalar;
  for (const auto& [type, name] : types) {
    DLTensor in = float_dltensor(bytes, scalar);
    in.dtype = type;
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, stored_tensor(Variables().add("x", in), "x"));
    EXPECT_EQ(dtype_name(tensor.dtype()), name);
    ASSERT_OK_AND_ASSIGN(const auto out, to_dlpack(tensor));
    EXPECT_EQ(out->dl_tensor.dtype.code, type.code) << name;
    EXPECT_EQ(out->dl_tensor.dtype.bits, type.bits) << name;
  }
}

TEST(DlpackTest, RefusesOtherTypesAndDevicesByName) {
  float data[4] = {};
  std::vector<int64_t> shape = {1};
  const auto bound = [&](void (*change)(DLTensor&)) {
    DLTensor tensor = float_dltensor(data, shape);
    change(tensor);
    return Variables().add("x", tensor).views();
  };
  EXPECT_ERROR(bound([](DLTensor& t) { t.dtype.lanes = 4; }), kInvalidArgument, "\"x\"", "4 lanes");
  EXPECT_ERROR(bound([](DLTensor& t) { t.dtype = {kDLInt, 4, 1}; }), kInvalidArgument, "4 bits");
  EXPECT_ERROR(bound([](DLTensor& t) { t.dtype.code = kDLOpaqueHandle; }), kInvalidArgument,
               "code 3");
  EXPECT_ERROR(bound([](DLTensor& t) {
                 t.device = {kDLVulkan, 1};
               }),
               kInvalidArgument, "\"x\"", "Vulkan device 1");
  EXPECT_ERROR(bound([](DLTensor& t) { t.device = {kDLCUDA, 0}; }), kInvalidArgument, "on_stream");
  EXPECT_ERROR(bound([](DLTensor& t) { t.ndim = -1; }), kInvalidArgument, "-1 axes");
  EXPECT_ERROR(bound([](DLTensor& t) { t.shape = nullptr; }), kInvalidArgument, "no shape");
  EXPECT_ERROR(bound([](DLTensor& t) { t.data = nullptr; }), kInvalidArgument, "null");
  EXPECT_OK(bound([](DLTensor& t) { t.device = {kDLCUDAHost, 0}; }));
}

TEST(DlpackTest, AnExportSharesTheElementsUntilItsConsumerIsDone) {
  auto elements = std::make_shared<Tensor>(Tensor::from_values(counting(24), {24}).value());
  const std::weak_ptr<void> alive = elements;
  const void* const address = elements->bytes().data();
  DLManagedTensor* consumed = nullptr;
  {
    ASSERT_OK_AND_ASSIGN(const Tensor tensor,
                         Tensor::adopt(DType::kFloat32, {2, 3, 4}, {elements, address}));
    ASSERT_OK_AND_ASSIGN(auto exported, to_dlpack(tensor));
    consumed = exported.release();
    elements.reset();
  }
  const DLTensor& out = consumed->dl_tensor;
  EXPECT_EQ(out.data, address);
  EXPECT_EQ(out.device.device_type, kDLCPU);
  EXPECT_EQ(Shape(out.shape, out.shape + out.ndim), Shape({2, 3, 4}));
  EXPECT_EQ(Shape(out.strides, out.strides + out.ndim), Shape({12, 4, 1}));
  EXPECT_FALSE(alive.expired());
  consumed->deleter(consumed);
  EXPECT_TRUE(alive.expired());
}

TEST(DlpackTest, EveryExportStartsAtAMultipleOf256) {
  for (const int64_t count : {2, 3, 100, 5000, 1100000}) {
    const auto whole = std::make_shared<Tensor>(
        Tensor::from_values(std::vector<float>(static_cast<size_t>(count), 2), {count}).value());
    const Tensor shifted =
        Tensor::adopt(DType::kFloat32, {count - 1}, {whole, whole->bytes().data() + 4}).value();
    for (const Tensor& tensor : {*whole, shifted}) {
      ASSERT_OK_AND_ASSIGN(const auto exported, to_dlpack(tensor));
      const auto* data = static_cast<const uint8_t*>(exported->dl_tensor.data);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(data) % 256, 0U);
      EXPECT_EQ(data == tensor.bytes().data(), tensor.shape()[0] == count);
      EXPECT_TRUE(absl::MakeConstSpan(data, tensor.bytes().size()) == tensor.bytes());
    }
  }
}

TEST(DlpackTest, StringsCannotBeExported) {
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::from_values(std::vector<std::string>{"a"}, {}));
  EXPECT_ERROR(to_dlpack(tensor), kInvalidArgument, "string");
}

#ifdef DLPACK_MAJOR_VERSION
TEST(DlpackTest, AVersionedExportIsReadOnly) {
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::from_values(counting(3), {3}));
  ASSERT_OK_AND_ASSIGN(const auto exported, to_dlpack<DLManagedTensorVersioned>(tensor));
  ASSERT_OK_AND_ASSIGN(const auto views, Variables().add("x", *exported).views());
  EXPECT_TRUE(views.at(0).read_only);
  ++exported->version.major;
  EXPECT_ERROR(Variables().add("x", *exported).views(), kInvalidArgument, "\"x\"", "built for");
}
#endif

}  // namespace
}  // namespace tfckpt::test
