// The sources behind Variables::add and its kin. Not for direct use.

#ifndef TFCKPT_INTERNAL_BINDINGS_H_
#define TFCKPT_INTERNAL_BINDINGS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <istream>
#include <iterator>
#include <ostream>
#include <type_traits>
#include <utility>

#include "tfckpt/source.h"

namespace tfckpt::internal {

template <typename T>
using Bare = std::remove_cv_t<std::remove_reference_t<T>>;

template <typename Void, template <typename> class Probe, typename T>
struct Detect : std::false_type {};
template <template <typename> class Probe, typename T>
struct Detect<std::void_t<Probe<T>>, Probe, T> : std::true_type {};
template <template <typename> class Probe, typename T>
inline constexpr bool kHas = Detect<void, Probe, T>::value;

template <typename T>
using ContiguousProbe = decltype(std::data(std::declval<T&>()) + std::size(std::declval<T&>()));
template <typename T>
using SpanProbe = decltype(std::declval<T&>().subspan(0, 0));
template <typename T>
using MatrixProbe = typename T::Scalar;
template <typename T>
using NoAdapterProbe = typename Adapter<T>::NotSpecialised;

// Where a variable's elements are at this moment.
struct Elements {
  const void* data;
  size_t count;
};

// Stands for the count of a bare pointer, which only the shape can tell.
inline constexpr size_t kUnknownCount = static_cast<size_t>(-1);

// Host memory that the user owns, with its C++ type erased.
struct Memory {
  std::function<Elements()> locate;
  DType dtype = DType::kInvalid;
  // 0 for a void*, until add_as() has given it a dtype.
  size_t element_size = 0;
  bool read_only = false;
  // The shape that the type implies; a container's is its size at each use.
  std::optional<Shape> shape;
};

template <typename Element, typename Locate>
Memory memory_of(Locate locate, std::optional<Shape> shape) {
  static_assert(std::is_trivially_copyable_v<Element> || kDTypeOf<Element> != DType::kInvalid,
                "the elements must be numbers, std::string, or plain data");
  return {std::move(locate), kDTypeOf<Element>, sizeof(Element), std::is_const_v<Element>,
          std::move(shape)};
}

template <typename T>
void append_extents(Shape& shape) {
  if constexpr (std::is_array_v<T>) {
    shape.push_back(static_cast<int64_t>(std::extent_v<T>));
    append_extents<std::remove_extent_t<T>>(shape);
  }
}

// Describes `x`. If kTyped, its elements must have a dtype of their own.
template <bool kTyped, typename X>
Memory describe(X&& x) {
  using T = std::remove_reference_t<X>;
  const auto check = [](auto* element) {
    static_assert(!kTyped || kDTypeOf<std::remove_pointer_t<decltype(element)>> != DType::kInvalid,
                  "tfckpt cannot tell this type's dtype: bind a contiguous container of numbers "
                  "(std::vector<bool> is not one), include its adapter, or use add_as, add_bytes "
                  "or add_state");
  };
  static_assert(!kHas<MatrixProbe, Bare<X>>,
                "a matrix may not be row-major: include tfckpt/eigen.h and pass no shape");
  static_assert(std::is_lvalue_reference_v<X> || std::is_pointer_v<T> || kHas<SpanProbe, T>,
                "a temporary would be gone before the first save: bind a variable that lives on");
  if constexpr (std::is_pointer_v<T> && std::is_void_v<std::remove_pointer_t<T>>) {
    check(x);
    const bool read_only = std::is_const_v<std::remove_pointer_t<T>>;
    return {[x] { return Elements{x, kUnknownCount}; }, DType::kInvalid, 0, read_only, {}};
  } else if constexpr (std::is_pointer_v<T>) {
    check(x);
    return memory_of<std::remove_pointer_t<T>>([x] { return Elements{x, kUnknownCount}; }, {});
  } else if constexpr (std::is_array_v<T>) {
    using Element = std::remove_all_extents_t<T>;
    check(static_cast<Element*>(nullptr));
    Shape shape;
    append_extents<T>(shape);
    const auto count = static_cast<size_t>(shape.num_elements());
    return memory_of<Element>([&x, count] { return Elements{&x, count}; }, shape);
  } else if constexpr (kDTypeOf<T> != DType::kInvalid || !kHas<ContiguousProbe, T>) {
    check(&x);
    return memory_of<T>([&x] { return Elements{&x, 1}; }, Shape{});
  } else {
    using Element = std::remove_pointer_t<decltype(std::data(x))>;
    check(static_cast<Element*>(nullptr));
    const auto locate = [](auto& c) {
      return Elements{std::data(c), static_cast<size_t>(std::size(c))};
    };
    if constexpr (kHas<SpanProbe, T>) {
      return memory_of<Element>([elements = locate(x)] { return elements; }, {});
    } else {
      return memory_of<Element>([&x, locate] { return locate(x); }, {});
    }
  }
}

// A container that a restore replaces with one of the stored size.
class Resizable {
 public:
  virtual ~Resizable() = default;
  // Makes scratch space for `count` elements, and returns it.
  virtual void* stage(size_t count) = 0;
  // Moves the scratch space into the container.
  virtual void commit() = 0;
  virtual void discard() = 0;
};

template <typename Container>
class ResizableContainer final : public Resizable {
 public:
  explicit ResizableContainer(Container& target) : target_(target) {}
  void* stage(size_t count) override {
    staged_.resize(count);
    return std::data(staged_);
  }
  void commit() override {
    target_ = std::move(staged_);
    discard();
  }
  void discard() override { staged_ = Container(); }

 private:
  Container& target_;
  Container staged_;
};

// The parameters of a std::mersenne_twister_engine that its state depends on. All 0 for other
// types.
struct Twister {
  size_t word_size = 0;
  size_t state_size = 0;
  size_t shift_size = 0;
  size_t mask_bits = 0;
  uint64_t xor_mask = 0;
};

// These go by the members' names, which spares every program <random>.
template <typename T, typename = void>
inline constexpr Twister kTwisterOf = {};
template <typename T>
inline constexpr Twister
    kTwisterOf<T, std::void_t<decltype(T::xor_mask), decltype(T::tempering_u)>> = {
        T::word_size, T::state_size, T::shift_size, T::mask_bits, T::xor_mask};

template <typename T, typename = void>
inline constexpr bool kIsDiscreteDistribution = false;
template <typename T>
inline constexpr bool kIsDiscreteDistribution<
    T, std::void_t<typename T::param_type, decltype(std::declval<const T&>().probabilities())>> =
    true;

// An object that is saved as the text that it prints.
struct Streamable {
  std::function<void(std::ostream&)> print;
  std::function<void(std::istream&)> parse;
  // Parses into a spare object and prints that. Empty if the type has no spare.
  std::function<void(std::istream&, std::ostream&)> reprint;
  // The standard libraries print these two differently; see src/tensor/random_state.h.
  Twister twister;
  bool is_discrete_distribution = false;
};

template <typename T>
Streamable streamable(T& x) {
  Streamable result{[&x](std::ostream& out) { out << x; },
                    [&x](std::istream& in) { in >> x; },
                    {},
                    kTwisterOf<T>,
                    kIsDiscreteDistribution<T>};
  if constexpr (std::is_copy_constructible_v<T>) {
    result.reprint = [&x](std::istream& in, std::ostream& out) {
      T spare(x);
      in >> spare;
      out << spare;
    };
  } else if constexpr (std::is_default_constructible_v<T>) {
    result.reprint = [](std::istream& in, std::ostream& out) {
      T spare{};
      in >> spare;
      out << spare;
    };
  }
  return result;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_BINDINGS_H_
