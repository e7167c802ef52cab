#include "adapters/checks.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/saver.h"

namespace tfckpt::test {
namespace {

// Comparisons are by EXPECT_TRUE, which does not print a million values.
class MatrixCheck {
 public:
  explicit MatrixCheck(const AdaptedMatrix& matrix)
      : matrix_(matrix), shape_({matrix.rows, matrix.columns}) {
    matrix_.bind(variables_, "layer/w");
  }

  void saves_and_resumes() {
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, dir_ / "plain/model"));
    matrix_.set(values(1));
    ASSERT_OK(saver.save(1));
    expect_stored("plain/model-1", 1);
    matrix_.set(values(2));
    ASSERT_OK(saver.restore_latest());
    EXPECT_TRUE(matrix_.get() == values(1));
  }

  void saves_in_the_background(const std::string& run, uint64_t budget) {
    SCOPED_TRACE(run);
    SaverOptions options;
    options.snapshot_budget_bytes = budget;
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, dir_ / (run + "/model"), options));
    const std::vector<float> later = values(9);
    for (const int step : {1, 2}) {
      matrix_.set(values(step));
      ASSERT_OK(saver.save_async(step));
      matrix_.set(later);
    }
    matrix_.set(values(3));
    ASSERT_OK_AND_ASSIGN(OverlappedSave copy, saver.save_overlapped(3));
    copy.before_update();
    matrix_.set(later);
    ASSERT_OK(saver.wait());
    for (const int step : {1, 2, 3}) expect_stored(run + "/model-" + std::to_string(step), step);
  }

  void links_while_frozen() {
    Variables frozen = variables_;
    frozen.mark_frozen("layer");
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(frozen, dir_ / "frozen/model"));
    matrix_.set(values(1));
    ASSERT_OK(saver.save(1));
    ASSERT_OK(saver.save_async(2));
    ASSERT_OK(saver.wait());
    EXPECT_LT(saver.last_save().value().stats.bytes_written, 1000U);
    matrix_.set(values(3));
    const LogCapture log;
    ASSERT_OK(saver.save(3));
    EXPECT_NE(log.text().find("layer/w"), std::string::npos);
    expect_stored("frozen/model-2", 1);
    expect_stored("frozen/model-3", 3);
  }

  void restores_all_or_nothing() {
    const std::vector<float> stored = values(1);
    ASSERT_OK(write_checkpoint(dir_ / "whole", Variables().add("layer/w", stored, shape_)));
    RestoreOptions options;
    options.all_or_nothing = true;
    ASSERT_OK(Restorer(variables_, options).restore(dir_ / "whole"));
    EXPECT_TRUE(matrix_.get() == stored);

    const std::string shard = dir_ / "whole.data-00000-of-00001";
    std::string bytes = file_contents(shard);
    bytes.back() = static_cast<char>(~bytes.back());
    set_file_contents(shard, bytes);
    matrix_.set(values(2));
    EXPECT_ERROR(Restorer(variables_, options).restore(dir_ / "whole"), kDataLoss, "layer/w");
    EXPECT_TRUE(matrix_.get() == values(2));
  }

  void warm_starts() {
    const std::vector<float> wanted = values(5);
    const std::vector<double> wide(wanted.begin(), wanted.end());
    RestoreOptions renamed_and_cast;
    renamed_and_cast.rename.scopes = {{"layer", "old"}};
    renamed_and_cast.cast_floats = true;
    ASSERT_OK(carry(Variables().add("old/w", wide, shape_), variables_, renamed_and_cast));
    EXPECT_TRUE(matrix_.get() == wanted);

    const auto rows = static_cast<size_t>(matrix_.rows);
    const auto columns = static_cast<size_t>(matrix_.columns);
    std::vector<float> turned(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) turned[i % columns * rows + i / columns] = wanted[i];
    RestoreOptions transformed;
    transformed.transforms = {{"layer/w", transpose()}};
    matrix_.set(values(6));
    ASSERT_OK(carry(Variables().add("layer/w", turned, {columns, rows}), variables_, transformed));
    EXPECT_TRUE(matrix_.get() == wanted);

    const std::vector<float> first_row(columns, -1);
    std::vector<float> grown = wanted;
    std::copy(first_row.begin(), first_row.end(), grown.begin());
    transformed.transforms = {{"layer/w", copy_overlap()}};
    ASSERT_OK(carry(Variables().add("layer/w", first_row, {1, columns}), variables_, transformed));
    EXPECT_TRUE(matrix_.get() == grown);
  }

  void restores_from_slices() {
    const auto columns = static_cast<size_t>(matrix_.columns);
    const std::vector<float> wanted = values(7);
    std::vector<float> left;
    std::vector<float> right;
    for (size_t i = 0; i < wanted.size(); ++i)
      (i % columns < 3 ? left : right).push_back(wanted[i]);
    Variables sliced;
    sliced.add_slice("layer/w", left, shape_, {{0, 0}, {matrix_.rows, 3}})
        .add_slice("layer/w", right, shape_, {{0, 3}, {matrix_.rows, columns - 3}});
    ASSERT_OK(carry(sliced, variables_));
    EXPECT_TRUE(matrix_.get() == wanted);
  }

  // The matrix is all but the first row of a larger one.
  void serves_as_a_slice() {
    const Shape whole = {matrix_.rows + 1, matrix_.columns};
    std::vector<float> top = counting(matrix_.columns);
    Variables sliced;
    sliced.add_slice("w", top, whole, {{0, 0}, {1, matrix_.columns}});
    matrix_.bind_as_w(sliced, whole, {{1, 0}, shape_});
    matrix_.set(values(static_cast<int>(matrix_.columns)));
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(sliced, dir_ / "sliced/model"));
    ASSERT_OK(saver.save_async(1));
    matrix_.set(values(0));
    ASSERT_OK(saver.wait());
    ASSERT_OK_AND_ASSIGN(const Tensor stored, load_variable(dir_ / "sliced", "w"));
    EXPECT_TRUE(*stored.to_vector<float>() == counting(whole.num_elements()));

    const std::vector<float> other = counting(whole.num_elements(), 1);
    ASSERT_OK(carry(Variables().add("w", other, whole), sliced));
    EXPECT_TRUE(matrix_.get() == values(static_cast<int>(matrix_.columns) + 1));

    Variables misfit;
    matrix_.bind_as_w(misfit, whole, Box::whole(whole));
    EXPECT_ERROR(misfit.views(), kInvalidArgument, "\"w\"", shape_.to_string(), "its box");
  }

 private:
  std::vector<float> values(int first) const {
    return counting(shape_.num_elements(), static_cast<float>(first));
  }

  void expect_stored(const std::string& prefix, int first) const {
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, load_variable(dir_ / prefix, "layer/w"));
    EXPECT_EQ(tensor.shape(), shape_);
    ASSERT_OK_AND_ASSIGN(const std::vector<float> stored, tensor.to_vector<float>());
    EXPECT_TRUE(stored == values(first)) << prefix;
  }

  const AdaptedMatrix& matrix_;
  Shape shape_;
  TempDir dir_;
  Variables variables_;
};

}  // namespace

void expect_works_everywhere(const AdaptedMatrix& matrix) {
  MatrixCheck check(matrix);
  check.saves_and_resumes();
  check.saves_in_the_background("ample", SaverOptions().snapshot_budget_bytes);
  check.saves_in_the_background("tight", static_cast<uint64_t>(matrix.rows * matrix.columns));
  check.links_while_frozen();
  check.restores_all_or_nothing();
  check.warm_starts();
  check.restores_from_slices();
  if (matrix.bind_as_w) check.serves_as_a_slice();
}

std::vector<float> counting(int64_t count, float first) {
  std::vector<float> values(static_cast<size_t>(count));
  std::iota(values.begin(), values.end(), first);
  return values;
}

absl::Status write_checkpoint(const std::string& prefix, const Variables& variables) {
  WriterOptions options;
  options.overwrite = true;
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open(prefix, options));
  TFCKPT_RETURN_IF_ERROR(writer.add(variables));
  return writer.finish();
}

absl::StatusOr<Tensor> stored_tensor(const Variables& variables, const std::string& name) {
  const TempDir dir;
  TFCKPT_RETURN_IF_ERROR(write_checkpoint(dir / "stored", variables));
  return load_variable(dir / "stored", name);
}

absl::StatusOr<RestoreReport> carry(const Variables& from, const Variables& to,
                                    const RestoreOptions& options) {
  const TempDir dir;
  TFCKPT_RETURN_IF_ERROR(write_checkpoint(dir / "carried", from));
  return Restorer(to, options).restore(dir / "carried");
}

std::vector<std::string> listed_names(const Variables& variables) {
  const absl::StatusOr<std::vector<TensorView>> views = variables.views();
  EXPECT_OK(views);
  std::vector<std::string> names;
  for (const TensorView& view : views.value_or(std::vector<TensorView>())) {
    names.push_back(view.name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace tfckpt::test
