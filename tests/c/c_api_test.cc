// What the C API writes is judged by the C++ library, of which this program has another copy.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numeric>
#include <thread>
#include <utility>

#include "c/handles.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<float> stored_floats(const std::string& path, const std::string& name) {
  const absl::StatusOr<Tensor> tensor = load_variable(path, name);
  EXPECT_OK(tensor);
  return tensor.ok() ? tensor->to_vector<float>().value() : std::vector<float>();
}

TEST_F(CApiTest, DTypesHaveTheNumbersOfTheirNames) {
  const std::pair<int, const char*> dtypes[] = {{TFCKPT_FLOAT32, "float32"},
                                                {TFCKPT_FLOAT64, "float64"},
                                                {TFCKPT_INT32, "int32"},
                                                {TFCKPT_UINT8, "uint8"},
                                                {TFCKPT_INT16, "int16"},
                                                {TFCKPT_INT8, "int8"},
                                                {TFCKPT_STRING, "string"},
                                                {TFCKPT_COMPLEX64, "complex64"},
                                                {TFCKPT_INT64, "int64"},
                                                {TFCKPT_BOOL, "bool"},
                                                {TFCKPT_BFLOAT16, "bfloat16"},
                                                {TFCKPT_UINT16, "uint16"},
                                                {TFCKPT_COMPLEX128, "complex128"},
                                                {TFCKPT_FLOAT16, "float16"},
                                                {TFCKPT_UINT32, "uint32"},
                                                {TFCKPT_UINT64, "uint64"},
                                                {TFCKPT_FLOAT8_E5M2, "float8_e5m2"},
                                                {TFCKPT_FLOAT8_E4M3FN, "float8_e4m3fn"},
                                                {0, "float7"}};
  for (const auto& [number, name] : dtypes) EXPECT_EQ(tfckpt_dtype_from_name(name), number) << name;
  EXPECT_STREQ(tfckpt_version(), TFCKPT_VERSION_STRING);
}

TEST_F(CApiTest, EveryKindOfSaveStoresTheValuesOfItsMoment) {
  ASSERT_OK(open(COptions{TFCKPT_NUMBER("every_steps", 5), TFCKPT_NUMBER("max_to_keep", 0)}));
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_EQ(step, 0);
  tfckpt_variables_free(std::exchange(variables, nullptr));  // The saver does not need it.

  int started = 0;
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  w[0] = 2;
  ASSERT_OK(tfckpt_saver_save_async(saver, 2, nullptr));
  w[0] = 3;
  ASSERT_OK(tfckpt_saver_save_overlapped(saver, 3, nullptr));
  ASSERT_OK(tfckpt_saver_before_update(saver));
  w[0] = 4;
  ASSERT_OK(tfckpt_saver_wait_local(saver));
  ASSERT_OK(tfckpt_saver_try_save_async(saver, 4, nullptr, &started));
  EXPECT_EQ(started, 1);
  for (const int next : {5, 6}) {
    w[0] = static_cast<float>(next);
    ASSERT_OK(tfckpt_saver_save_if_due(saver, next, nullptr, &started));
    EXPECT_EQ(started, next == 5);
  }
  ASSERT_OK(tfckpt_saver_close(std::exchange(saver, nullptr)));

  EXPECT_THAT(history("step"), ElementsAre("1", "2", "3", "4", "5"));
  for (int i = 1; i <= 5; ++i)
    EXPECT_EQ(stored_floats(prefix + "-" + std::to_string(i), "w")[0], i);
}

TEST_F(CApiTest, ASignalSavesAndCancels) {
  ASSERT_OK(open(COptions{TFCKPT_NUMBER("every_steps", 100)}));
  ASSERT_OK(tfckpt_saver_stop_on_signals(saver, nullptr, 0));
  ASSERT_EQ(std::raise(SIGTERM), 0);
  EXPECT_EQ(tfckpt_saver_save_if_due(saver, 7, nullptr, nullptr), TFCKPT_CANCELLED);
  EXPECT_THAT(history("step"), ElementsAre("7"));

  const int warning = kSpareSignal;
  ASSERT_OK(open());
  EXPECT_ERROR(tfckpt_saver_stop_on_signals(saver, nullptr, 1), kInvalidArgument, "`signals`");
  ASSERT_OK(tfckpt_saver_stop_on_signals(saver, &warning, 1));
  ASSERT_EQ(std::raise(warning), 0);
  EXPECT_EQ(tfckpt_saver_save_if_due(saver, 8, nullptr, nullptr), TFCKPT_CANCELLED);
}

TEST_F(CApiTest, TheLargestValueOfATypeServesAsNoLimit) {
  ASSERT_OK(open(COptions{TFCKPT_NUMBER("every_steps", INT64_MAX),
                          TFCKPT_NUMBER("snapshot_budget_bytes", UINT64_MAX),
                          TFCKPT_NUMBER("max_to_keep", INT32_MAX)}));
  for (const int64_t at : {INT64_MAX - 1, INT64_MAX}) {
    ASSERT_OK(tfckpt_saver_save_if_due(saver, at, nullptr, nullptr));
  }
  ASSERT_OK(tfckpt_saver_wait(saver));
  EXPECT_THAT(history("step"), ElementsAre("9223372036854775807"));
}

TEST_F(CApiTest, RetentionFollowsMetricsAndPins) {
  ASSERT_OK(open(COptions{TFCKPT_NUMBER("max_to_keep", 1), TFCKPT_NUMBER("keep_lowest:loss", 1),
                          TFCKPT_TEXT("metadata:commit", "abc")}));
  for (const auto& [at, loss] : {std::pair{1, 0.5}, {2, 0.1}, {3, 0.7}, {4, 0.6}, {5, 0.9}}) {
    ASSERT_OK(tfckpt_saver_save_with(
        saver, at,
        COptions{TFCKPT_NUMBER("metric:loss", loss), TFCKPT_NUMBER("pin", at == 3),
                 TFCKPT_TEXT("metadata:epoch", "1")}));
  }
  const std::string second = prefix + "-2";
  ASSERT_OK(tfckpt_annotate_checkpoint(second.c_str(), COptions{TFCKPT_NUMBER("metric:bleu", 31)}));
  EXPECT_THAT(history("step"), ElementsAre("2", "3", "5"));
  EXPECT_THAT(history("pinned"), ElementsAre("0", "1", "0"));
  EXPECT_THAT(history("metric:bleu"), ElementsAre("31"));
  EXPECT_THAT(history("metadata:commit"), ElementsAre("abc", "abc", "abc"));

  const std::string third = prefix + "-3";
  ASSERT_OK(tfckpt_annotate_checkpoint(third.c_str(), COptions{TFCKPT_NUMBER("metric:bleu", 9)}));
  EXPECT_THAT(history("pinned"), ElementsAre("0", "1", "0"));
  ASSERT_OK(tfckpt_annotate_checkpoint(third.c_str(), COptions{TFCKPT_NUMBER("pin", 0)}));
  EXPECT_EQ(tfckpt_annotate_checkpoint(
                third.c_str(), COptions{TFCKPT_NUMBER("pin", 1), TFCKPT_NUMBER("unpin", 1)}),
            TFCKPT_INVALID_ARGUMENT);
  EXPECT_THAT(history("pinned"), ElementsAre("0", "1", "0"));
  ASSERT_OK(tfckpt_annotate_checkpoint(third.c_str(), COptions{TFCKPT_NUMBER("unpin", 1)}));
  EXPECT_THAT(history("pinned"), Each("0"));

  tfckpt_strings* list = nullptr;
  ASSERT_OK(tfckpt_best_checkpoint(run.c_str(), "loss", 0, nullptr, &list));
  EXPECT_THAT(take(list), ElementsAre(second));
  ASSERT_OK(tfckpt_reader_open(run.c_str(), nullptr, &reader));
  ASSERT_OK(tfckpt_reader_metadata(reader, &list));
  EXPECT_THAT(take(list), ElementsAre("commit", "abc", "epoch", "1"));

  ASSERT_OK(tfckpt_saver_rewind_to(saver, second.c_str(), &step));
  EXPECT_EQ(step, 2);
  ASSERT_OK(tfckpt_latest_checkpoint(run.c_str(), nullptr, &list));
  EXPECT_THAT(take(list), ElementsAre(second));
}

TEST_F(CApiTest, NanIsRefusedOnRequest) {
  ASSERT_OK(open(COptions{TFCKPT_TEXT("on_nan", "refuse")}));
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  w[1] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_ERROR(tfckpt_saver_save(saver, 2), kFailedPrecondition, "NaN");
}

TEST_F(CApiTest, AnotherMachineResumesFromTheMirror) {
  const std::string mirror = dir / "mirror";
  const COptions options{TFCKPT_TEXT("mirror", mirror.c_str())};
  ASSERT_OK(open(options));
  ASSERT_OK(tfckpt_saver_save(saver, 9));
  ASSERT_OK(tfckpt_saver_wait(saver));
  ASSERT_OK(tfckpt_saver_mirrored_step(saver, &step));
  EXPECT_EQ(step, 9);
  ASSERT_OK(tfckpt_saver_close(saver));

  w[5] = 0;
  ASSERT_OK(tfckpt_saver_open(variables, (dir / "other/m").c_str(), options, &saver));
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_EQ(w[5], 6);
}

TEST_F(CApiTest, AnIndirectBufferMayComeLateAndMove) {
  std::vector<float> first = {1, 2}, second = {3, 4};
  void* buffer = nullptr;
  ASSERT_OK(tfckpt_variables_add_indirect(variables, "m", TFCKPT_FLOAT32, &buffer, shape, 1));
  ASSERT_OK(open());
  EXPECT_ERROR(tfckpt_saver_save(saver, 1), kInvalidArgument, "\"m\"", "NULL");
  buffer = first.data();
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  buffer = second.data();
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_EQ(second, first);
}

TEST_F(CApiTest, ATableGetsTheStoredNumberOfRows) {
  void* table = std::malloc(6 * sizeof(float));
  std::memcpy(table, w.data(), 6 * sizeof(float));
  int64_t rows = 3;
  EXPECT_OK(
      tfckpt_variables_add_resizable(variables, "t", TFCKPT_FLOAT32, &table, &rows, shape, 1));
  EXPECT_OK(tfckpt_variables_mark(variables, "t", TFCKPT_MARK_CAPTURE_LATER));
  EXPECT_OK(open());
  EXPECT_OK(tfckpt_saver_save_overlapped(saver, 1, nullptr));
  EXPECT_OK(tfckpt_saver_before_update(saver));
  rows = -1;
  EXPECT_ERROR(tfckpt_saver_save(saver, 2), kInvalidArgument, "\"t\"");
  rows = 1;
  EXPECT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_EQ(rows, 3);
  EXPECT_TRUE(std::equal(w.begin(), w.end(), static_cast<float*>(table)));

  std::free(std::exchange(table, nullptr));
  EXPECT_ERROR(tfckpt_saver_save(saver, 2), kInvalidArgument, "\"t\"");
  rows = 0;
  EXPECT_OK(tfckpt_saver_save(saver, 2));
  EXPECT_THAT(stored_floats(run, "t"), ElementsAre());
}

TEST_F(CApiTest, TablesThatShareACountAreResizedTogetherOrNotAtAll) {
  int64_t rows = 3;
  void* tables[3] = {std::calloc(3, 1), std::calloc(3, 1), std::calloc(1, 1)};
  tfckpt_variables_add_resizable(variables, "keys", TFCKPT_INT8, &tables[0], &rows, nullptr, 0);
  tfckpt_variables_add_resizable(variables, "values", TFCKPT_INT8, &tables[1], &rows, nullptr, 0);
  EXPECT_OK(open());
  EXPECT_OK(tfckpt_saver_save(saver, 1));
  rows = 1;
  EXPECT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_EQ(rows, 3);

  rows = 1;
  tfckpt_variables_add_resizable(variables, "ages", TFCKPT_INT8, &tables[2], &rows, nullptr, 0);
  tfckpt_variables_mark(variables, "ages", TFCKPT_MARK_OPTIONAL);
  EXPECT_ERROR(tfckpt_saver_restore_latest(saver, &step), kInvalidArgument, "\"keys\"", "\"ages\"",
               "3 and 1");
  EXPECT_EQ(rows, 1);
  EXPECT_OK(tfckpt_saver_save(saver, 2));
  EXPECT_OK(tfckpt_saver_restore_latest(saver, &step));
  for (void* table : tables) std::free(table);
}

TEST_F(CApiTest, SlicesMakeOneTensor) {
  const int64_t row[] = {1, 3}, top[] = {0, 0}, bottom[] = {1, 0};
  void* upper = &w[3];
  tfckpt_variables_add_slice(variables, "s", TFCKPT_FLOAT32, w.data(), shape, bottom, row, 2);
  tfckpt_variables_add_slice_indirect(variables, "s", TFCKPT_FLOAT32, &upper, shape, top, row, 2);
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  EXPECT_THAT(stored_floats(run, "s"), ElementsAre(4, 5, 6, 1, 2, 3));
}

TEST_F(CApiTest, AStringIsRestoredOnlyIfItFits) {
  char text[8] = "shard-7";
  tfckpt_variables_add_string(variables, "file", text, sizeof text);
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  std::memset(text, 'x', sizeof text);
  EXPECT_ERROR(tfckpt_saver_save(saver, 2), kInvalidArgument, "\"file\"", "no NUL");
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_STREQ(text, "shard-7");

  char small[7] = "old";
  tfckpt_variables_free(std::exchange(variables, tfckpt_variables_new()));
  tfckpt_variables_add_string(variables, "file", small, sizeof small);
  EXPECT_ERROR(tfckpt_restore(variables, run.c_str(), nullptr, nullptr), kInvalidArgument,
               "needs 8");
  EXPECT_STREQ(small, "old");
}

TEST_F(CApiTest, DeviceMemoryIsReachedOnlyThroughItsCallbacks) {
  // The handle is the vector itself, so reading it as elements would give other values.
  std::vector<float> on_device(3 << 20);
  std::iota(on_device.begin(), on_device.end(), 0.0F);
  const std::vector<float> original = on_device;
  const int64_t count = 3 << 20;
  int result = 0;
  static constexpr auto at = [](void* handle, size_t offset) {
    return static_cast<std::vector<float>*>(handle)->data() + offset / sizeof(float);
  };
  const tfckpt_copy_fn to_host = [](void* context, void* data, size_t offset, void* host,
                                    size_t size) {
    std::memcpy(host, at(data, offset), size);
    return *static_cast<int*>(context);
  };
  const tfckpt_copy_fn from_host = [](void*, void* data, size_t offset, void* host, size_t size) {
    std::memcpy(at(data, offset), host, size);
    return 0;
  };
  tfckpt_variables_use_device(variables, to_host, from_host, &result);
  tfckpt_variables_add(variables, "d", TFCKPT_FLOAT32, &on_device, &count, 1);
  tfckpt_variables_use_device(variables, nullptr, nullptr, nullptr);
  tfckpt_variables_add(variables, "h", TFCKPT_FLOAT32, w.data(), nullptr, 0);
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save_async(saver, 1, nullptr));
  std::fill(on_device.begin(), on_device.end(), 0.0F);
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_TRUE(on_device == original);
  EXPECT_TRUE(stored_floats(run, "d") == original);
  result = 700;
  EXPECT_ERROR(tfckpt_saver_save(saver, 2), kInternal, "to_host", "700", "\"d\"");
}

TEST_F(CApiTest, CopiesTakeTurnsEvenIfTheDeviceIsNamedAgain) {
  struct Copies {
    std::atomic<int> at_work{0};
    std::atomic<bool> overlapped{false};
  } copies;
  const tfckpt_copy_fn copy = [](void* context, void*, size_t, void* host, size_t size) {
    auto& seen = *static_cast<Copies*>(context);
    if (++seen.at_work > 1) seen.overlapped = true;
    std::memset(host, 0, size);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    --seen.at_work;
    return 0;
  };
  const int64_t size = 4 << 20;
  for (const char* name : {"a", "b", "c", "d"}) {
    tfckpt_variables_use_device(variables, copy, copy, &copies);
    tfckpt_variables_add(variables, name, TFCKPT_INT8, &copies, &size, 1);
  }
  ASSERT_OK(open(COptions{TFCKPT_NUMBER("max_threads", 4)}));
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  EXPECT_FALSE(copies.overlapped);
}

TEST_F(CApiTest, MarksShareBytesAndExcuseNewVariables) {
  std::vector<float> frozen(1 << 18, 1), table(1 << 18, 2);
  const int64_t size[] = {1 << 10, 1 << 8};
  tfckpt_variables_add(variables, "frozen", TFCKPT_FLOAT32, frozen.data(), size, 2);
  tfckpt_variables_add(variables, "table", TFCKPT_FLOAT32, table.data(), size, 2);
  tfckpt_variables_mark(variables, "frozen", TFCKPT_MARK_FROZEN);
  tfckpt_variables_mark(variables, "table", TFCKPT_MARK_INCREMENTAL);
  tfckpt_variables_mark(variables, "table", TFCKPT_MARK_CAPTURE_AT_ONCE);
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  table[0] = 3;
  ASSERT_OK(tfckpt_saver_save_overlapped(saver, 2, nullptr));
  table[0] = 4;
  ASSERT_OK(tfckpt_saver_wait(saver));
  EXPECT_LT(std::stoi(history("added_bytes").at(1)), 1 << 18);

  tfckpt_variables_add(variables, "new", TFCKPT_FLOAT32, frozen.data(), nullptr, 0);
  EXPECT_ERROR(tfckpt_saver_restore_latest(saver, &step), kNotFound, "\"new\"");
  tfckpt_variables_mark(variables, "new", TFCKPT_MARK_OPTIONAL);
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_EQ(table[0], 3);
}

TEST_F(CApiTest, AnExportWarmStartsARunThroughTheSameMapping) {
  const std::string model = dir / "model";
  ASSERT_OK(tfckpt_export_safetensors(
      variables, model.c_str(),
      COptions{TFCKPT_TEXT("mapping.rename:w", "fc/weight"), TFCKPT_NUMBER("mapping.dots", 1),
               TFCKPT_TEXT("mapping.transpose:w", "1,0"), TFCKPT_TEXT("float_dtype", "bfloat16")}));
  ASSERT_OK_AND_ASSIGN(const Tensor published, load_variable(model, "fc.weight"));
  EXPECT_EQ(published.dtype(), DType::kBFloat16);
  EXPECT_EQ(published.shape(), Shape({3, 2}));

  float head = 0;
  std::fill(w.begin(), w.end(), 0.0F);
  tfckpt_variables_add(variables, "head", TFCKPT_FLOAT32, &head, nullptr, 0);
  ASSERT_OK(open(COptions{
      TFCKPT_TEXT("init_from", model.c_str()), TFCKPT_TEXT("init.mapping.rename:w", "fc.weight"),
      TFCKPT_TEXT("init.mapping.transpose:w", ""), TFCKPT_NUMBER("init.cast_floats", 1),
      TFCKPT_NUMBER("init.allow_missing", 1)}));
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_THAT(w, ElementsAre(1, 2, 3, 4, 5, 6));
  tfckpt_strings* report = nullptr;
  ASSERT_OK(tfckpt_saver_report(saver, &report));
  EXPECT_THAT(values_of(take(report), "missing"), ElementsAre("head"));
}

TEST_F(CApiTest, ResumeOptionsRenameAndGrowAVariable) {
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  std::vector<float> grown(9, -1);
  const int64_t larger[] = {3, 3};
  tfckpt_variables_free(std::exchange(variables, tfckpt_variables_new()));
  tfckpt_variables_add(variables, "net/w", TFCKPT_FLOAT32, grown.data(), larger, 2);
  ASSERT_OK(open(COptions{TFCKPT_TEXT("resume.rename_scope:net", ""),
                          TFCKPT_TEXT("resume.copy_overlap", "net/w")}));
  ASSERT_OK(tfckpt_saver_restore_latest(saver, &step));
  EXPECT_THAT(grown, ElementsAre(1, 2, 3, 4, 5, 6, -1, -1, -1));
}

TEST_F(CApiTest, TheReaderFillsOnlyABufferOfTheRightSize) {
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save(saver, 4));
  ASSERT_OK(tfckpt_reader_open(run.c_str(), nullptr, &reader));
  ASSERT_OK(tfckpt_reader_step(reader, &step));
  EXPECT_EQ(step, 4);
  const tfckpt_tensor* tensor = nullptr;
  EXPECT_ERROR(tfckpt_reader_find(reader, "v", &tensor), kNotFound, "\"v\"");
  ASSERT_OK(tfckpt_reader_find(reader, "w:0", &tensor));
  EXPECT_STREQ(tensor->name.data, "w");

  float out[6] = {};
  const int64_t start[] = {0, 1}, column[] = {2, 1};
  tfckpt_strings* strings = nullptr;
  EXPECT_ERROR(tfckpt_reader_read(reader, tensor, nullptr, nullptr, out, 20), kInvalidArgument,
               "6 elements of 4 bytes");
  EXPECT_ERROR(tfckpt_reader_read(reader, tensor, start, shape, out, 24), kInvalidArgument,
               "inside");
  EXPECT_ERROR(tfckpt_reader_read_strings(reader, tensor, nullptr, nullptr, &strings),
               kInvalidArgument, "float32");
  EXPECT_THAT(out, Each(0));
  ASSERT_OK(tfckpt_reader_read(reader, tensor, start, column, out, 8));
  EXPECT_THAT(out, ElementsAre(2, 5, 0, 0, 0, 0));
}

TEST_F(CApiTest, TheLogHearsOfADamagedCheckpoint) {
  ASSERT_OK(open());
  ASSERT_OK(tfckpt_saver_save(saver, 1));
  ASSERT_OK(tfckpt_saver_save(saver, 2));
  set_file_contents(prefix + "-2.data-00000-of-00001", "");
  std::string warnings;
  const auto sink = [](void* context, int level, const char* message) {
    if (level == TFCKPT_LOG_WARNING) *static_cast<std::string*>(context) += message;
  };
  ASSERT_OK(tfckpt_set_log(sink, &warnings));
  EXPECT_OK(tfckpt_saver_restore_latest(saver, &step));
  ASSERT_OK(tfckpt_set_log(nullptr, nullptr));
  EXPECT_EQ(step, 1);
  EXPECT_THAT(warnings, HasSubstr("m-2"));
}

}  // namespace
}  // namespace tfckpt::test
