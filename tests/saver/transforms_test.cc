// The transforms that a restore streams, against the same ones applied to whole tensors.

#include <numeric>
#include <random>

#include "saver/toy_run.h"
#include "support/opaque_copier.h"
#include "support/simulated_file_system.h"
#include "tfckpt/cast.h"
#include "tfckpt/strided.h"

namespace tfckpt::test {

Transform transform_without_rtti();  // In the file of that name.

namespace {

using Floats = std::vector<float>;

struct OneView final : Source {
  explicit OneView(TensorView one) : view(std::move(one)) {}
  absl::Status list(std::vector<TensorView>& views) override {
    views.push_back(view);
    return absl::OkStatus();
  }
  TensorView view;
};

class RandomCase {
 public:
  explicit RandomCase(unsigned seed) : random_(seed) {}

  int below(int64_t bound) { return static_cast<int>(random_() % static_cast<uint64_t>(bound)); }

  DType dtype() {
    return std::array{DType::kFloat32, DType::kBFloat16, DType::kFloat64}[random_() % 3];
  }

  Shape shape(size_t rank, int longest) {
    Shape shape;
    while (shape.rank() < rank) shape.push_back(below(40) == 0 ? 0 : 1 + below(longest));
    return shape;
  }

  std::vector<int> order(size_t rank) {
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  Tensor tensor(DType dtype, const Shape& shape) {
    std::vector<double> values(static_cast<size_t>(shape.num_elements()));
    for (double& value : values) value = below(1 << 30) / 7.0;
    return *cast(*Tensor::from_values(values, shape), dtype);
  }

  // The whole, or slices along one axis.
  std::vector<Box> cut(const Shape& shape) {
    if (shape.empty() || shape.num_elements() == 0) return {Box::whole(shape)};
    const size_t axis = random_() % shape.rank();
    const int count = 1 + below(std::min<int64_t>(shape[axis], 3));
    std::vector<Box> boxes;
    boxes.reserve(static_cast<size_t>(count));
    for (int i = 0; i < count; ++i) boxes.push_back(Box::part(shape, axis, i, count));
    return boxes;
  }

  // Binds "v" in slices, each of which is plain, strided or behind a copier.
  std::vector<TensorView> bind(const Tensor& whole, Variables& variables) {
    std::vector<TensorView> views;
    for (const Box& box : cut(whole.shape())) {
      const std::vector<uint8_t> bytes = bytes_in(whole, box);
      const auto memory = std::make_shared<std::vector<uint8_t>>(bytes.size() + 1);
      Strided layout{whole.dtype(), box.shape, {}, memory->data()};
      const int kind = below(3);
      if (kind == 1) {
        layout.strides.resize(box.shape.rank());
        int64_t stride = 1;
        for (const int axis : order(box.shape.rank())) {
          layout.strides[static_cast<size_t>(axis)] = stride;
          stride *= box.shape[static_cast<size_t>(axis)];
        }
      }
      TensorView view = *strided_view("v", layout);
      if (kind == 2)
        view.copier = std::make_shared<OpaqueCopier>(std::exchange(view.data, nullptr));
      if (!view.copier) {
        std::copy(bytes.begin(), bytes.end(), memory->begin());
      } else if (!bytes.empty()) {
        EXPECT_OK(view.copier->write(0, bytes));
      }
      view.shape = whole.shape();
      if (box.shape != view.shape) view.box = box;
      view.keep_alive = memory;
      variables.add(std::make_shared<OneView>(view));
      views.push_back(view);
    }
    return views;
  }

  static std::vector<uint8_t> bytes_in(const Tensor& whole, const Box& box) {
    const size_t size = dtype_size(whole.dtype());
    const uint8_t* const all = whole.bytes().data();
    std::vector<uint8_t> bytes(static_cast<size_t>(box.shape.num_elements()) * size);
    const size_t row = box.shape.empty() ? 1 : static_cast<size_t>(box.shape[box.shape.rank() - 1]);
    for (size_t i = 0; i < bytes.size() / size; i += row) {
      auto rest = static_cast<int64_t>(i);
      int64_t position = 0;
      int64_t stride = 1;
      for (size_t axis = box.shape.rank(); axis-- > 0; stride *= whole.shape()[axis]) {
        position += (box.start[axis] + rest % box.shape[axis]) * stride;
        rest /= box.shape[axis];
      }
      std::memcpy(&bytes[i * size], all + static_cast<size_t>(position) * size, row * size);
    }
    return bytes;
  }

 private:
  std::mt19937_64 random_;
};

TEST(StreamedTransformTest, GivesWhatTheTransformGivesForWholeTensors) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    RandomCase random(seed);
    // A few are larger than one step of a transfer.
    const size_t rank = seed % 25 == 0 ? 2 : static_cast<size_t>(random.below(5));
    const int longest = seed % 25 == 0 ? 700 : 6;
    const Tensor stored = random.tensor(random.dtype(), random.shape(rank, longest));
    Variables saved;
    random.bind(stored, saved);
    SaverOptions in_memory;
    in_memory.file_system = std::make_shared<SimulatedFileSystem>();
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(saved, "/run/m", in_memory));
    ASSERT_OK_AND_ASSIGN(const std::string prefix, saver.save(1));

    const bool overlaps = random.below(2) == 0;
    const Transform transform = overlaps ? copy_overlap() : transpose(random.order(rank));
    RestoreOptions options;
    Tensor given = stored;
    if (overlaps && random.below(2) == 0) {
      options.mapping.transposes = {{"v", random.order(rank)}};
      given = *transpose(options.mapping.transposes[0].axes)(stored, stored);
    }
    const Shape shape = overlaps ? random.shape(rank, longest) : transform(stored, stored)->shape();
    const Tensor current = random.tensor(random.dtype(), shape);
    ASSERT_OK_AND_ASSIGN(const Tensor expected, transform(*cast(given, current.dtype()), current));
    Variables variables;
    const std::vector<TensorView> views = random.bind(current, variables);
    options.file_system = in_memory.file_system;
    options.cast_floats = true;
    options.all_or_nothing = random.below(4) == 0;
    options.transforms = {{"v", transform}};
    ASSERT_OK(Restorer(variables, options).restore(prefix));
    for (const TensorView& view : views) {
      ASSERT_TRUE(RandomCase::bytes_in(*copy_from_view(view), Box::whole(view.held_shape())) ==
                  RandomCase::bytes_in(expected, view.box.value_or(Box::whole(shape))));
    }
  }
}

class GrownTableTest : public ::testing::Test {
 protected:
  // A table of `rows` rows of two ones, of which the last byte may be damaged.
  std::string save(int step, size_t rows, bool damaged) const {
    const Floats table(2 * rows, 1);
    const std::string prefix =
        *Saver::open(Variables().add("table", table, {rows, 2}), dir_ / "m")->save(step);
    std::string bytes = file_contents(prefix + ".data-00000-of-00001");
    if (damaged) bytes[bytes.rfind("\x80\x3f")] ^= 1;
    set_file_contents(prefix + ".data-00000-of-00001", bytes);
    return prefix;
  }

  const LogCapture log_;
  TempDir dir_;
  Floats table_ = Floats(6, -1);
  RestoreOptions options_;
};

TEST_F(GrownTableTest, DamageIsFoundEvenInWhatIsDropped) {
  const std::string prefix = save(1, 4, true);
  options_.transforms = {{"table", copy_overlap()}};
  Variables variables;
  variables.add("table", table_, {3, 2});
  options_.all_or_nothing = true;
  EXPECT_ERROR(Restorer(variables, options_).restore(prefix), kDataLoss, "\"table\"");
  EXPECT_EQ(table_, Floats(6, -1));
  options_.all_or_nothing = false;
  EXPECT_ERROR(Restorer(variables, options_).restore(prefix), kDataLoss, "\"table\"");
}

TEST_F(GrownTableTest, ADamagedCheckpointLeavesNoRowsBeyondThoseOfAnOlderOne) {
  save(1, 1, false);
  save(2, 2, true);
  options_.transforms = {{"table", copy_overlap()}};
  ASSERT_OK_AND_ASSIGN(Saver saver,
                       Saver::open(Variables().add("table", table_, {3, 2}), dir_ / "m"));
  EXPECT_EQ(saver.restore_latest(options_)->step, 1);
  EXPECT_EQ(table_, (Floats{1, 1, -1, -1, -1, -1}));
}

TEST_F(GrownTableTest, AFunctionOfYourOwnGetsWholeTensorsAndNoSlice) {
  const std::string prefix = save(1, 1, false);
  options_.transforms = {{"table", [](const Tensor& stored, const Tensor& current) {
                            return copy_overlap()(stored, current);
                          }}};
  ASSERT_OK(Restorer(Variables().add("table", table_, {3, 2}), options_).restore(prefix));
  EXPECT_EQ(table_, (Floats{1, 1, -1, -1, -1, -1}));
  Variables slice;
  slice.add_slice("table", table_, {4, 2}, {{0, 0}, {3, 2}});
  EXPECT_ERROR(Restorer(slice, options_).restore(prefix), kInvalidArgument, "is a slice");
}

TEST_F(GrownTableTest, AFunctionOfYourOwnNeedsNoTypeInformation) {
  options_.transforms = {{"table", transform_without_rtti()}};
  ASSERT_OK(
      Restorer(Variables().add("table", table_, {3, 2}), options_).restore(save(1, 1, false)));
  EXPECT_EQ(table_, (Floats{1, 1, -1, -1, -1, -1}));
}

TEST_F(GrownTableTest, ATransformIsUsedLikeAFunctionAndStreamsOnlyWhileItIsABuiltInOne) {
  const std::string prefix = save(1, 1, false);
  Variables slice;
  slice.add_slice("table", table_, {4, 2}, {{0, 0}, {3, 2}});
  Transform& transform = options_.transforms.emplace_back("table", nullptr).second;
  EXPECT_TRUE(!transform && transform == nullptr);
  EXPECT_ERROR(Restorer(slice, options_).restore(prefix), kInvalidArgument, "empty transform");

  copy_overlap().swap(transform);
  EXPECT_TRUE(transform && nullptr != transform);
  EXPECT_OK(Restorer(slice, options_).restore(prefix));

  using Function = std::function<absl::StatusOr<Tensor>(const Tensor&, const Tensor&)>;
  static_assert(TFCKPT_INTERNAL_LIBCXX || std::is_same_v<Transform, Function>, "as in 0.1");
  transform = [inner = Function(transform)](const Tensor& stored, const Tensor& current) {
    return inner(stored, current);
  };
  EXPECT_ERROR(Restorer(slice, options_).restore(prefix), kInvalidArgument, "is a slice");
}

}  // namespace
}  // namespace tfckpt::test
