// Binds Eigen's matrices, arrays, maps, blocks and tensors, in either storage order:
//
//   Eigen::MatrixXf kernel(784, 10);
//   variables.add("dense/kernel", kernel);
//
// Element (i, j) is element [i, j] in the checkpoint. A type that is a vector at compile
// time has rank 1. What owns its elements is looked up at each use, so it may be resized
// or reassigned, though a restore never resizes it. A map, block or other view is copied
// as it is when added, and may be a temporary; the matrix under it must then keep its memory,
// which resizing or move-assigning it does not. Needs Eigen 3.4 or later.

#ifndef TFCKPT_EIGEN_H_
#define TFCKPT_EIGEN_H_

#include <Eigen/Core>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "tfckpt/dtype.h"
#include "tfckpt/source.h"
#include "tfckpt/strided.h"
#include "tfckpt/variables.h"

// Declared here so that only those who use the Tensor module pay to compile it.
namespace Eigen {
template <typename, int, int, typename>
class Tensor;
template <typename, typename, int, typename>
class TensorFixedSize;
template <typename, int, template <class> class>
class TensorMap;
}  // namespace Eigen

namespace tfckpt {

template <>
struct DTypeOf<Eigen::half> : std::integral_constant<DType, DType::kFloat16> {};
template <>
struct DTypeOf<Eigen::bfloat16> : std::integral_constant<DType, DType::kBFloat16> {};

namespace internal {

enum class EigenKind { kMatrix, kMatrixView, kTensor, kTensorView, kExpression };

template <EigenKind kKind>
using EigenTag = std::integral_constant<EigenKind, kKind>;

// Overloads, not specialisations, so that classes derived from Eigen's are found too.
template <typename D>
EigenTag<EigenKind::kMatrix> eigen_kind(const Eigen::PlainObjectBase<D>*);
template <typename D>
EigenTag<(D::Flags & Eigen::DirectAccessBit) ? EigenKind::kMatrixView : EigenKind::kExpression>
eigen_kind(const Eigen::DenseBase<D>*);
template <typename D>
EigenTag<EigenKind::kExpression> eigen_kind(const Eigen::EigenBase<D>*);
template <typename S, int kRank, int kOptions, typename I>
EigenTag<EigenKind::kTensor> eigen_kind(const Eigen::Tensor<S, kRank, kOptions, I>*);
template <typename S, typename Sizes, int kOptions, typename I>
EigenTag<EigenKind::kTensor> eigen_kind(const Eigen::TensorFixedSize<S, Sizes, kOptions, I>*);
template <typename P, int kOptions, template <class> class Pointer>
EigenTag<EigenKind::kTensorView> eigen_kind(const Eigen::TensorMap<P, kOptions, Pointer>*);

template <typename T>
using EigenKindOf = decltype(eigen_kind(std::declval<T*>()));

// Such a Ref may point into a copy of its own.
template <typename T>
inline constexpr bool kIsConstRef = false;
template <typename P, int kOptions, typename Stride>
inline constexpr bool kIsConstRef<Eigen::Ref<const P, kOptions, Stride>> = true;

template <typename T>
Strided locate_eigen(T& x) {
  using Element = std::remove_pointer_t<decltype(x.data())>;
  static_assert(kDTypeOf<Element> != DType::kInvalid, "the scalar type has no dtype; see DTypeOf");
  constexpr EigenKind kKind = EigenKindOf<T>::value;

  Strided tensor;
  tensor.dtype = kDTypeOf<Element>;
  tensor.data = x.data();
  tensor.read_only = std::is_const_v<Element> || std::is_const_v<T>;
  if constexpr (kKind == EigenKind::kTensor || kKind == EigenKind::kTensorView) {
    int64_t stride = 1;
    // This type suits both the signed and the unsigned forms of dimension().
    for (uint16_t axis = 0; axis != static_cast<uint16_t>(T::NumIndices); ++axis) {
      const int64_t size = x.dimension(axis);
      tensor.shape.push_back(size);
      if (static_cast<int>(T::Layout) == Eigen::ColMajor) tensor.strides.push_back(stride);
      stride *= size;
    }
  } else if constexpr (T::IsVectorAtCompileTime != 0) {
    tensor.shape = {x.size()};
    tensor.strides = {x.innerStride()};
  } else {
    tensor.shape = {x.rows(), x.cols()};
    tensor.strides = {x.rowStride(), x.colStride()};
  }
  return tensor;
}

}  // namespace internal

template <typename T>
struct Adapter<T, std::void_t<internal::EigenKindOf<T>>> {
  template <typename X>
  static std::shared_ptr<Source> bind(std::string name, X&& x) {
    using internal::EigenKind;
    constexpr EigenKind kKind = internal::EigenKindOf<T>::value;
    static_assert(kKind != EigenKind::kExpression,
                  "an Eigen expression or sparse matrix has no strided memory to bind");
    if constexpr (kKind == EigenKind::kMatrix || kKind == EigenKind::kTensor ||
                  internal::kIsConstRef<T>) {
      static_assert(
          std::is_lvalue_reference_v<X>,
          "a temporary would be gone before the first save: bind a variable that lives on");
      return strided_source(std::move(name), [&x] { return internal::locate_eigen(x); });
    } else {
      return strided_source(std::move(name), [view = internal::locate_eigen(x)] { return view; });
    }
  }
};

}  // namespace tfckpt

#endif  // TFCKPT_EIGEN_H_
