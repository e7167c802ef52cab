#include <algorithm>
#include <numeric>
#include <random>

#include "saver/toy_run.h"

namespace tfckpt::test {
namespace {

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

class RestorerTest : public ::testing::Test {
 protected:
  RestorerTest() {
    const Floats kernel = {1, 2, 3, 4, 5, 6};
    const Floats bias = {7, 8};
    std::string text = "not-a-number";
    Variables variables;
    variables.add("dense/kernel", kernel, {2, 3}).add("dense/bias", bias).add("text", text);
    prefix_ = Saver::open(variables, dir_ / "m")->save(5).value();
  }

  absl::StatusOr<RestoreReport> restore(const Variables& variables) const {
    return Restorer(variables, options_).restore(prefix_);
  }

  // Flips a bit of the last element of "dense/kernel".
  void damage_kernel() const {
    std::string bytes = file_contents(prefix_ + ".data-00000-of-00001");
    bytes[8 + 23] ^= 1;
    set_file_contents(prefix_ + ".data-00000-of-00001", bytes);
  }

  TempDir dir_;
  std::string prefix_;
  RestoreOptions options_;
  Floats kernel_ = Floats(6, -1);
  Floats bias_ = Floats(2, -1);
};

TEST_F(RestorerTest, WarnsOfATransformThatMatchesNoVariable) {
  options_.transforms = {{"dense/kernal", transpose()}};
  const LogCapture log;
  ASSERT_OK(restore(Variables().add("dense/kernel", kernel_, {2, 3})));
  EXPECT_THAT(log.text(), ::testing::HasSubstr("\"dense/kernal\" matches no variable"));
}

TEST_F(RestorerTest, ADamagedObjectGraphDoesNotMakeNamesMissing) {
  SaverOptions as_objects;
  as_objects.write_object_graph = true;
  prefix_ = *Saver::open(Variables().add("bias", bias_), dir_ / "objects/m", as_objects)->save(1);
  Variables variables;
  variables.add("bias", bias_).add("other", kernel_);
  options_.allow_missing = true;
  ASSERT_OK(restore(variables));

  std::string bytes = file_contents(prefix_ + ".data-00000-of-00001");
  bytes[bytes.find("VARIABLE_VALUE")] ^= 1;
  set_file_contents(prefix_ + ".data-00000-of-00001", bytes);
  const LogCapture log;
  EXPECT_ERROR(restore(variables), kDataLoss, "OBJECT_GRAPH");
}

TEST_F(RestorerTest, ListsEveryProblemAndTouchesNothing) {
  std::vector<int32_t> ints(2);
  const std::string constant;
  Variables variables;
  variables.add("dense/bias:0", bias_).add("dense/kernel", kernel_, {3, 2}).add("dense/bias", ints);
  variables.add("dense/kernal", kernel_).add("text", constant);
  EXPECT_ERROR(restore(variables), kInvalidArgument, prefix_,
               "float32 [3, 2] here but float32 [2, 3]", "int32 [2] here",
               "\"dense/kernal\" is not in", "near matches: \"dense/kernel\"", "\"text\" is const");
  EXPECT_EQ(bias_, Floats(2, -1));
}

TEST_F(RestorerTest, ReportsWhatHappenedToEveryName) {
  float extra = 0;
  std::string text;
  Floats wider(3, -1);
  options_.allow_missing = options_.allow_shape_mismatch = true;
  options_.rename.scopes = {{"net", "dense"}};
  options_.exclude = {"te*"};
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, restore(Variables()
                                                               .add("net/kernel", kernel_, {2, 3})
                                                               .add("net/bias", wider)
                                                               .add("text", text)
                                                               .add("extra", extra)));
  EXPECT_EQ(kernel_, (Floats{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(wider, Floats(3, -1));
  EXPECT_EQ(text, "");
  EXPECT_EQ(report.step, 5);
  const std::string printed = report.to_string();
  EXPECT_EQ(printed.substr(printed.find('\n')), R"(
  restored: 1
    "net/kernel" (from "dense/kernel")
  not in the checkpoint: 1
    "extra"
  left out for their shape: 1
    "net/bias" (stored as float32 [2])
  skipped: 1
    "text")");
}

TEST_F(RestorerTest, UnusedTensorsAreFineButNoMatchIsNot) {
  EXPECT_EQ(restore(Variables().add("dense/bias", bias_))->unused,
            (Strings{"dense/kernel", "text"}));
  options_.allow_missing = true;
  int64_t step = 0;
  EXPECT_ERROR(restore(Variables().add("other", bias_).add("global_step", step)), kNotFound,
               "no variable matches", "\"other\"");
  EXPECT_EQ(step, 0);
}

TEST_F(RestorerTest, AllOrNothingLeavesEverythingOnDamage) {
  options_.all_or_nothing = true;
  Variables variables;
  variables.add("dense/bias", bias_).add("dense/kernel", kernel_, {2, 3});
  ASSERT_OK(restore(variables));
  EXPECT_EQ(bias_, (Floats{7, 8}));

  damage_kernel();
  bias_ = {0, 0};
  kernel_.assign(6, 0);
  EXPECT_ERROR(restore(variables), kDataLoss, "dense/kernel", ".data-00000-of-00001");
  EXPECT_EQ(bias_, Floats(2, 0));
  EXPECT_EQ(kernel_, Floats(6, 0));
}

TEST_F(RestorerTest, StateThatDoesNotParseTouchesNothing) {
  std::mt19937 rng;
  EXPECT_ERROR(restore(Variables().add("dense/bias", bias_).add_state("text", rng)),
               kInvalidArgument, "\"text\"", "not-a-number", prefix_);
  EXPECT_EQ(bias_, Floats(2, -1));
  EXPECT_TRUE(rng == std::mt19937());
}

TEST_F(RestorerTest, AVectorIsResizedOnlyByARestoreThatSucceeds) {
  Floats rows = {9};
  EXPECT_ERROR(restore(Variables().add_resizable("dense/kernel", rows, {2})), kInvalidArgument,
               "[2, 3]");
  EXPECT_ERROR(restore(Variables().add_resizable("dense/kernel", rows, {3}).add("no", bias_)),
               kNotFound, "\"no\"");
  EXPECT_EQ(rows, Floats{9});
  ASSERT_OK(restore(Variables().add_resizable("dense/kernel", rows, {3})));
  EXPECT_EQ(rows, (Floats{1, 2, 3, 4, 5, 6}));
}

TEST_F(RestorerTest, CastsFloatsOnlyOnRequest) {
  std::vector<double> doubles(6);
  std::vector<uint16_t> halves(2);
  Variables variables;
  variables.add("dense/kernel", doubles, {2, 3}).add_as("dense/bias", DType::kBFloat16, halves);
  EXPECT_ERROR(restore(variables), kInvalidArgument, "float64", "bfloat16");
  options_.cast_floats = true;
  EXPECT_EQ(restore(variables)->notes["dense/bias"], "cast from float32");
  EXPECT_EQ(doubles, (std::vector<double>{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(halves, (std::vector<uint16_t>{0x40e0, 0x4100}));
}

TEST_F(RestorerTest, TransposesAndGrows) {
  std::vector<double> grown(8, -1);
  options_.cast_floats = true;
  options_.rename.names = {{"grown", "dense/kernel"}};
  options_.transforms = {{"*/kernel", transpose()}, {"grown", copy_overlap()}};
  ASSERT_OK(restore(Variables().add("dense/kernel", kernel_, {3, 2}).add("grown", grown, {4, 2})));
  EXPECT_EQ(kernel_, (Floats{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(grown, (std::vector<double>{1, 2, 4, 5, -1, -1, -1, -1}));
}

TEST_F(RestorerTest, ATransformThatFailsTouchesNothing) {
  Variables variables;
  variables.add("dense/bias", bias_).add("dense/kernel", kernel_, {2, 3});
  options_.transforms = {{"dense/kernel", transpose()}};
  EXPECT_ERROR(restore(variables), kInvalidArgument, "\"dense/kernel\"", "gave float32 [3, 2]");
  options_.transforms = {{"dense/kernel", transpose({0, 0})}};
  EXPECT_ERROR(restore(variables), kInvalidArgument, "axes [0, 0]");
  EXPECT_EQ(bias_, Floats(2, -1));
}

TEST_F(RestorerTest, SlicesAreSavedAndRestoredInAnyCut) {
  Floats left(2);
  Floats right(4);
  Variables halves;
  halves.add_slice("dense/kernel", left, {2, 3}, {{0, 0}, {2, 1}});
  halves.add_slice("dense/kernel", right, {2, 3}, {{0, 1}, {2, 2}});
  EXPECT_EQ(restore(halves)->restored, Strings{"dense/kernel"});
  EXPECT_EQ(right, (Floats{2, 3, 5, 6}));

  ASSERT_OK_AND_ASSIGN(prefix_, Saver::open(halves, dir_ / "cut/m")->save(1));
  ASSERT_OK(restore(Variables().add("dense/kernel", kernel_, {2, 3})));
  EXPECT_EQ(kernel_, (Floats{1, 2, 3, 4, 5, 6}));

  Variables gap;
  gap.add_slice("dense/kernel", left, {2, 3}, {{0, 0}, {2, 1}});
  EXPECT_ERROR(Saver::open(gap, dir_ / "gap/m")->save(1), kInvalidArgument, "\"dense/kernel\"");
  EXPECT_EQ(visible_files(dir_ / "gap"), Strings{});
}

TEST_F(RestorerTest, PlainVariablesAndOthersAreRestoredSideBySide) {
  Floats values(5000);
  std::iota(values.begin(), values.end(), 0.0F);
  const Floats saved = values;
  std::mt19937 rng;
  Variables variables;
  variables.add("pair", bias_, {2});
  for (size_t i = 0; i < values.size(); ++i) variables.add("v" + std::to_string(i), values[i]);
  variables.add_state("rng", rng);
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, dir_ / "many/m"));
  ASSERT_OK_AND_ASSIGN(prefix_, saver.save(1));

  values.assign(values.size(), -1);
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
  EXPECT_EQ(report.restored.size(), 5002U);
  EXPECT_TRUE(std::is_sorted(report.restored.begin(), report.restored.end()));
  EXPECT_GT(report.stats.bytes, 5001U * sizeof(float));
  EXPECT_EQ(values, saved);

  options_.rename.names = {{"v0", "absent"}};
  EXPECT_EQ(restore(variables.mark_optional("v0"))->missing, Strings{"v0"});
  bias_.resize(3);
  EXPECT_ERROR(restore(variables), kInvalidArgument, "\"pair\" has 3 elements");
}

TEST_F(RestorerTest, ANameThatTwoSetsShareIsRefusedBeforeAnythingChanges) {
  Floats twin(2, -1);
  const std::vector<Variables> others = {
      Variables().add("dense/bias", twin),
      Variables().add("dense/bias", twin).mark_frozen("dense/bias"),
      Variables().add("dense/bias", twin).mark_per_rank("dense/bias"),
      Variables().add_resizable("dense/bias", twin)};
  for (const Variables& other : others) {
    Variables variables;
    variables.add("dense/kernel", kernel_, {2, 3}).add("dense/bias", bias_).include(other);
    EXPECT_ERROR(restore(variables), kInvalidArgument, "\"dense/bias\" was added twice");
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, dir_ / "twice/m"));
    EXPECT_ERROR(saver.save(1), kInvalidArgument, "\"dense/bias\" was added twice");
    EXPECT_EQ(kernel_, Floats(6, -1));
  }
}

// Only the first of these two makes do without a view of each plain variable.
TEST_F(RestorerTest, SynchronousAndBackgroundSavesWriteTheSameFiles) {
  Floats large(2048, 3), fixed(3, 4), rows(5, 6), none;
  Strings words = {"one", "", "three"};
  std::mt19937 rng;
  Variables variables;
  variables.add("z", large).add("words", words).add("fixed", fixed).mark_frozen("fixed");
  variables.add_resizable("rows", rows).add("a", kernel_, {2, 3}).add("none", none);
  variables.add_state("rng", rng).include(Variables().add("b", bias_));
  ASSERT_OK_AND_ASSIGN(Saver now, Saver::open(variables, dir_ / "now/m"));
  ASSERT_OK_AND_ASSIGN(Saver later, Saver::open(variables, dir_ / "later/m"));
  ASSERT_OK(now.save(1));
  ASSERT_OK(later.save_async(1));
  ASSERT_OK(later.wait());
  for (const std::string file :
       {"m-1.index", "m-1.data-00000-of-00002", "m-1.data-00001-of-00002"}) {
    EXPECT_FALSE(file_contents(dir_ / ("now/" + file)).empty()) << file;
    EXPECT_EQ(file_contents(dir_ / ("now/" + file)), file_contents(dir_ / ("later/" + file)))
        << file;
  }
}

// State that exists only once a checkpoint or a first step has made it.
class LazySource final : public Source {
 public:
  absl::Status list(std::vector<TensorView>&) override { return absl::OkStatus(); }
  absl::Status list_for_restore(const Catalog& checkpoint,
                                std::vector<TensorView>& views) override {
    TFCKPT_ASSIGN_OR_RETURN(const TensorInfo stored, checkpoint.find("dense/bias"));
    names = checkpoint.names();
    staged_.resize(static_cast<size_t>(stored.shape.num_elements()));
    TensorView& view = views.emplace_back();
    view.name = "dense/bias";
    view.dtype = stored.dtype;
    view.shape = stored.shape;
    view.data = staged_.data();
    view.staged = true;
    return absl::OkStatus();
  }
  absl::Status check_restore(absl::Span<const TensorView>) override {
    calls += staged_ == Floats{7, 8} ? "check " : "check-too-early ";
    return absl::OkStatus();
  }
  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    calls += "finish:" + filled[0].name + " ";
    return absl::OkStatus();
  }
  void abandon_restore() override { calls += "abandon "; }

  std::string calls;
  std::vector<std::string> names;

 private:
  Floats staged_;
};

TEST_F(RestorerTest, ASourceIsEitherFinishedOrAbandoned) {
  const auto lazy = std::make_shared<LazySource>();
  float absent = 0;
  Variables variables;
  variables.add("absent", absent).mark_optional("absent");
  variables.add(lazy).add("dense/kernel", kernel_, {2, 3});
  ASSERT_OK(restore(variables));
  damage_kernel();
  EXPECT_ERROR(restore(variables), kDataLoss, "dense/kernel");
  EXPECT_EQ(lazy->calls, "check finish:dense/bias check abandon ");
  EXPECT_THAT(lazy->names, ::testing::IsSupersetOf({"dense/bias", "dense/kernel"}));
}

}  // namespace
}  // namespace tfckpt::test
