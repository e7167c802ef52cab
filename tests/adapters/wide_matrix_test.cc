// Column-major tensors so wide that they move in blocks.

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "adapters/checks.h"
#include "support/random_bytes.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tensor/strided_copy.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/saver.h"
#include "tfckpt/strided.h"

namespace tfckpt::test {
namespace {

// Slabs of column-major matrices, with a spare element after each column.
struct WideTensor {
  WideTensor(DType dtype, int64_t slabs, int64_t rows, int64_t columns)
      : memory(static_cast<size_t>(slabs * (rows + 1) * columns) * dtype_size(dtype), '\0'),
        layout{dtype, {slabs, rows, columns}, {(rows + 1) * columns, 1, rows + 1}, memory.data()},
        view(strided_view("w", layout).value()),
        values(random_bytes(static_cast<size_t>(slabs * rows * columns) * dtype_size(dtype))) {
    EXPECT_GT(internal::StridedCopier::of(view)->memory_blocks().value().count(), 1U);
    variables.add(strided_source("w", [this] { return layout; }));
  }

  // Stores `values` at an odd offset, and leaves the file in the page cache.
  absl::Status store_values(const std::string& prefix, WriterOptions options = {}) {
    options.transfer.direct_io = false;
    TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open(prefix, options));
    TFCKPT_RETURN_IF_ERROR(writer.add("a", Tensor::from_values<uint8_t>({1}, {}).value()));
    TFCKPT_RETURN_IF_ERROR(
        writer.add("w", Tensor::from_bytes(layout.dtype, layout.shape, as_span(values)).value()));
    return writer.finish();
  }

  std::string memory;
  Strided layout;
  TensorView view;
  std::string values;
  Variables variables;
};

// StridedTest checks the copier's ranges element by element, so they serve as the reference.
TEST(WideMatrixTest, BlocksMoveWhatRangesDo) {
  for (const auto& [dtype, shape] :
       std::vector<std::pair<DType, Shape>>{{DType::kFloat32, {1, 150, 9001}},
                                            {DType::kUInt8, {1, 131, 34001}},
                                            {DType::kFloat16, {2, 17, 130003}},
                                            {DType::kFloat64, {1, 3, 180001}},
                                            {DType::kComplex128, {1, 140, 2101}}}) {
    SCOPED_TRACE(dtype_name(dtype) + shape.to_string());
    const TempDir dir;
    WideTensor by_ranges(dtype, shape[0], shape[1], shape[2]);
    ASSERT_OK(by_ranges.view.copier->write(0, as_span(by_ranges.values)));

    WideTensor wide(dtype, shape[0], shape[1], shape[2]);
    ASSERT_OK(wide.store_values(dir / "stored"));
    ASSERT_OK(Restorer(wide.variables).restore(dir / "stored"));
    EXPECT_TRUE(wide.memory == by_ranges.memory);

    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(wide.variables, dir / "run/model"));
    ASSERT_OK(saver.save_async(1));
    ASSERT_OK(saver.wait());
    ASSERT_OK_AND_ASSIGN(const Tensor saved, load_variable(dir / "run", "w"));
    EXPECT_TRUE(as_text(saved.bytes()) == wide.values);
  }
}

TEST(WideMatrixTest, TheWidestGoToAndFromTheDiskInBlocks) {
  FileSystemFeatures plain;
  plain.direct_io = plain.reservation = false;
  FileSystemFeatures stuttering;
  stuttering.max_transfer = 100'003;
  for (const auto& [dtype, shape, features] :
       std::vector<std::tuple<DType, Shape, FileSystemFeatures>>{
           {DType::kFloat32, {1, 19, 230001}, {}},
           {DType::kFloat64, {3, 17, 50003}, plain},
           {DType::kComplex128, {1, 2, 540001}, stuttering}}) {
    SCOPED_TRACE(dtype_name(dtype) + shape.to_string());
    WideTensor wide(dtype, shape[0], shape[1], shape[2]);
    ASSERT_TRUE(internal::StridedCopier::of(wide.view)->disk_blocks());
    ASSERT_OK(wide.view.copier->write(0, as_span(wide.values)));
    const std::string memory = wide.memory;
    uint8_t before = 1;
    uint8_t after = 2;
    Variables variables;
    variables.add("a", before).include(wide.variables).add("z", after);

    const auto fs = std::make_shared<SimulatedFileSystem>(features);
    SaverOptions options;
    options.file_system = fs;
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, "/run/m", options));
    ASSERT_OK(saver.save(1));
    fs->reboot();
    ReaderOptions reading;
    reading.file_system = fs;
    ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open("/run", reading));
    ASSERT_OK_AND_ASSIGN(const Tensor saved, reader.get_tensor("w"));
    EXPECT_TRUE(as_text(saved.bytes()) == wide.values);

    std::fill(wide.memory.begin(), wide.memory.end(), '\0');
    before = after = 0;
    ASSERT_OK(Restorer(variables).restore(reader));
    EXPECT_TRUE(wide.memory == memory);
    EXPECT_EQ(before + 10 * after, 21);

    const std::string shard = "/run/m-1.data-00000-of-00001";
    ASSERT_TRUE(fs->overwrite(shard, wide.values.size() / 2, "damage"));
    EXPECT_ERROR(reader.read_into(wide.view), kDataLoss, "\"w\"", shard);
  }
}

TEST(WideMatrixTest, AFailedWriteOfABlockFailsTheSave) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  WideTensor wide(DType::kFloat32, 1, 19, 230001);
  SaverOptions options;
  options.file_system = fs;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(wide.variables, "/run/m", options));
  std::atomic<int> writes{0};
  fs->fail_if(
      [&](const FileOperation& op) { return op.kind == FileOperation::kWrite && ++writes == 30; },
      ENOSPC);
  EXPECT_ERROR(saver.save(1), kResourceExhausted, "No space left");
  EXPECT_ERROR(latest_checkpoint("/run", {"checkpoint", fs}), kNotFound, "/run");
  EXPECT_OK(saver.save(1));
}

TEST(WideMatrixTest, ASliceComesBackHoweverItWasCut) {
  WideTensor wide(DType::kFloat32, 1, 150, 9001);
  const Shape whole = {2, 150, 9001};
  const auto as_slab = [&](int64_t slab, auto& x) {
    return Variables().add_slice("w", x, whole, {{slab, 0, 0}, wide.layout.shape});
  };
  const std::vector<float> values = counting(whole.num_elements());
  const auto first = absl::MakeConstSpan(values).first(values.size() / 2);
  const auto second = absl::MakeConstSpan(values).last(values.size() / 2);
  TensorView view = wide.view;
  view.shape = whole;
  view.box = Box{{1, 0, 0}, wide.layout.shape};
  const TempDir dir;
  SaverOptions options;
  options.transfer.direct_io = false;
  for (const Variables& stored :
       {Variables().add("w", values, whole), as_slab(0, first).include(as_slab(1, second))}) {
    std::fill(wide.memory.begin(), wide.memory.end(), '\0');
    ASSERT_OK(Saver::open(stored, dir / "m", options)->save(1));
    ASSERT_OK(CheckpointReader::open(dir / "m-1")->read_into(view));
    EXPECT_TRUE(copy_from_view(wide.view)->values<float>().value() == second);
  }
}

TEST(WideMatrixTest, DamageAnywhereIsFound) {
  const TempDir dir;
  WideTensor wide(DType::kFloat32, 1, 150, 9001);
  ASSERT_OK(wide.store_values(dir / "stored"));
  const std::string shard = dir / "stored.data-00000-of-00001";
  const std::string sound = file_contents(shard);
  for (const size_t at : {size_t{1}, sound.size() / 2, sound.size() - 1}) {
    std::string bytes = sound;
    bytes[at] = static_cast<char>(bytes[at] ^ 1);
    set_file_contents(shard, bytes);
    EXPECT_ERROR(Restorer(wide.variables).restore(dir / "stored"), kDataLoss, "\"w\"", shard);
  }
}

TEST(WideMatrixTest, AFailedReadNamesTheTensor) {
  FileSystemFeatures features;
  features.all_cached = true;
  const auto fs = std::make_shared<SimulatedFileSystem>(features);
  WideTensor wide(DType::kFloat32, 1, 150, 9001);
  WriterOptions writing;
  writing.file_system = fs;
  ASSERT_OK(wide.store_values("/run/stored", writing));
  ReaderOptions reading;
  reading.file_system = fs;
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open("/run/stored", reading));
  fs->fail_if([](const FileOperation& op) { return op.kind == FileOperation::kRead; }, EIO);
  EXPECT_THAT(
      std::string(reader.read_into(wide.view).message()),
      ::testing::AllOf(::testing::HasSubstr("\"w\""), ::testing::HasSubstr("Input/output error")));
}

}  // namespace
}  // namespace tfckpt::test
