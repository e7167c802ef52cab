// Mistakes in calling the C API, and a lack of memory, give a status and nothing worse.

#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <utility>

#include "c/handles.h"
#include "life/failing_new.h"

namespace tfckpt::test {
namespace {

TEST_F(CApiTest, NullHandlesAreRefusedOrIgnored) {
  tfckpt_strings* list = nullptr;
  const tfckpt_tensor* tensor = nullptr;
  const tfckpt_tensor* const* tensors = nullptr;
  size_t count = 0;
  for (const int code : {
           tfckpt_variables_add(nullptr, "x", TFCKPT_INT64, &step, nullptr, 0),
           tfckpt_variables_add_string(nullptr, "x", nullptr, 0),
           tfckpt_variables_use_device(nullptr, nullptr, nullptr, nullptr),
           tfckpt_variables_mark(nullptr, "x", TFCKPT_MARK_FROZEN),
           tfckpt_restore(nullptr, "x", nullptr, nullptr),
           tfckpt_export_safetensors(variables, nullptr, nullptr),
           tfckpt_saver_open(variables, prefix.c_str(), nullptr, nullptr),
           tfckpt_saver_restore_latest(nullptr, &step),
           tfckpt_saver_rewind_to(nullptr, "x", &step),
           tfckpt_saver_report(nullptr, &list),
           tfckpt_saver_save(nullptr, 1),
           tfckpt_saver_save_async(nullptr, 1, nullptr),
           tfckpt_saver_save_if_due(nullptr, 1, nullptr, nullptr),
           tfckpt_saver_save_overlapped(nullptr, 1, nullptr),
           tfckpt_saver_before_update(nullptr),
           tfckpt_saver_stop_on_signals(nullptr, nullptr, 0),
           tfckpt_saver_wait(nullptr),
           tfckpt_saver_wait_local(nullptr),
           tfckpt_saver_mirrored_step(nullptr, &step),
           tfckpt_latest_checkpoint(nullptr, nullptr, &list),
           tfckpt_best_checkpoint("x", nullptr, 0, nullptr, &list),
           tfckpt_get_checkpoint_state("x", nullptr, nullptr),
           tfckpt_list_checkpoints(nullptr, nullptr, &list),
           tfckpt_annotate_checkpoint(nullptr, nullptr),
           tfckpt_reader_open(nullptr, nullptr, &reader),
           tfckpt_reader_tensors(nullptr, &tensors, &count),
           tfckpt_reader_find(nullptr, "x", &tensor),
           tfckpt_reader_read(nullptr, nullptr, nullptr, nullptr, nullptr, 0),
           tfckpt_reader_read_strings(nullptr, nullptr, nullptr, nullptr, &list),
           tfckpt_reader_step(nullptr, &step),
           tfckpt_reader_metadata(nullptr, &list),
           tfckpt_reader_prefix(nullptr, &list),
           tfckpt_reader_debug_string(nullptr, &list),
           tfckpt_summary_writer_open("x", nullptr, nullptr),
           tfckpt_summary_writer_resume_after(nullptr, 0),
           tfckpt_summary_writer_scalar(nullptr, "x", 0, 0),
           tfckpt_summary_writer_flush(nullptr),
       }) {
    EXPECT_ERROR(code, kInvalidArgument, "is NULL");
  }
  EXPECT_EQ(tfckpt_dtype_from_name(nullptr), 0);
  EXPECT_OK(tfckpt_summary_writer_close(nullptr));
  tfckpt_strings_free(nullptr);

  // So that closing it is safe.
  saver = reinterpret_cast<tfckpt_saver*>(&step);
  EXPECT_ERROR(tfckpt_saver_open(nullptr, "x", nullptr, &saver), kInvalidArgument, "`variables`");
  EXPECT_EQ(saver, nullptr);
}

TEST_F(CApiTest, AMistakeInBindingIsKeptUntilTheSaverOpens) {
  const int64_t negative = -1;
  const auto expect_kept = [&](int code, const char* part) {
    EXPECT_ERROR(code, kInvalidArgument, part);
    EXPECT_ERROR(tfckpt_variables_mark(variables, "*", TFCKPT_MARK_FROZEN), kInvalidArgument, part);
    EXPECT_ERROR(open(), kInvalidArgument, part);
    tfckpt_variables_free(std::exchange(variables, tfckpt_variables_new()));
  };
  expect_kept(tfckpt_variables_add(variables, "w", TFCKPT_INT64, &step, nullptr, 0), "twice");
  expect_kept(tfckpt_variables_add(variables, nullptr, TFCKPT_INT64, &step, nullptr, 0), "`name`");
  expect_kept(tfckpt_variables_add(variables, "x", 99, &step, nullptr, 0), "dtype 99");
  expect_kept(tfckpt_variables_add(variables, "x", TFCKPT_STRING, &step, nullptr, 0), "add_string");
  expect_kept(tfckpt_variables_add(variables, "x", TFCKPT_INT64, nullptr, nullptr, 0), "`data`");
  expect_kept(tfckpt_variables_add(variables, "x", TFCKPT_INT64, &step, nullptr, 1), "`shape`");
  expect_kept(tfckpt_variables_add(variables, "x", TFCKPT_INT64, &step, shape, 255), "rank");
  expect_kept(tfckpt_variables_add(variables, "x", TFCKPT_INT64, &step, &negative, 1), "-1");
  expect_kept(
      tfckpt_variables_add_slice(variables, "x", TFCKPT_INT8, &step, shape, shape, shape, 1),
      "[2:4]");
  expect_kept(tfckpt_variables_mark(variables, "x", 0), "mark 0");
}

TEST_F(CApiTest, AnOptionThatIsUnknownOrUnfitIsRefused) {
  const std::pair<tfckpt_option, const char*> mistakes[] = {
      {TFCKPT_NUMBER("max_to_kep", 1), "\"max_to_keep\""},
      {TFCKPT_NUMBER("max_to_keep_", 1), "no option"},
      {TFCKPT_NUMBER("metric:loss", 1), "no option"},
      {TFCKPT_NUMBER("allow_missing", 1), "\"init.allow_missing\""},
      {TFCKPT_TEXT("max_to_keep", "3"), "whole number"},
      {TFCKPT_NUMBER("max_to_keep", 2.5), "2.5"},
      {TFCKPT_NUMBER("max_to_keep", -1), "-1"},
      {TFCKPT_NUMBER("max_to_keep", 2147483648), "whole number"},
      {TFCKPT_NUMBER("every_steps", std::nan("")), "nan"},
      {TFCKPT_NUMBER("every_steps", 1000000.5), "1000000.5"},
      {TFCKPT_NUMBER("every_steps", UINT64_MAX), "to 9223372036854775807"},
      {TFCKPT_NUMBER("direct_io", 2), "0 or 1"},
      {TFCKPT_TEXT("every_secs", "60"), "a number"},
      {TFCKPT_TEXT("mirror", nullptr), "needs text"},
      {TFCKPT_TEXT("on_nan", "abort"), "\"refuse\""},
      {TFCKPT_TEXT("init.transpose:w", "1;0"), "axes"},
  };
  for (const auto& [option, part] : mistakes) {
    EXPECT_ERROR(open(COptions{option}), kInvalidArgument, option.name, part);
  }
  EXPECT_THAT(visible_files(dir.path()), ::testing::IsEmpty());
}

TEST_F(CApiTest, EachThreadHasItsOwnLastError) {
  EXPECT_NE(tfckpt_saver_wait(nullptr), 0);
  std::thread([] {
    EXPECT_STREQ(tfckpt_last_error(), "");
    EXPECT_NE(tfckpt_summary_writer_flush(nullptr), 0);
  }).join();
  ASSERT_OK(open());
  EXPECT_STREQ(tfckpt_last_error(), "`saver` is NULL");
}

TEST_F(CApiTest, AnExceptionFromACallbackBecomesAStatus) {
  const tfckpt_copy_fn copy = [](void*, void*, size_t, void*, size_t) -> int {
    throw std::runtime_error("lost the device");
  };
  tfckpt_variables_use_device(variables, copy, copy, nullptr);
  tfckpt_variables_add(variables, "d", TFCKPT_INT64, &step, nullptr, 0);
  ASSERT_OK(open());
  EXPECT_ERROR(tfckpt_saver_save(saver, 1), kUnknown, "lost the device");
}

TEST_F(CApiTest, RunningOutOfMemoryGivesAStatusAndLosesNoVariable) {
  SKIP_ON_WINDOWS("a program's operator new to serve its DLLs too");
  ASSERT_OK(tfckpt_set_log([](void*, int, const char*) {}, nullptr));
  const COptions options{TFCKPT_TEXT("metadata:commit", "a text that is too long to be inline")};
  char text[8] = "text";
  void* table = nullptr;
  int64_t rows = 0;
  // It does not check the calls that bind.
  const auto whole_life = [&](int64_t at) {
    tfckpt_variables* set = tfckpt_variables_new();
    tfckpt_variables_add(set, "w", TFCKPT_FLOAT32, w.data(), shape, 2);
    tfckpt_variables_add_string(set, "text", text, sizeof text);
    tfckpt_variables_add_resizable(set, "table", TFCKPT_INT8, &table, &rows, nullptr, 0);
    tfckpt_saver* own = nullptr;
    tfckpt_reader* latest = nullptr;
    tfckpt_strings* list = nullptr;
    int code =
        set ? tfckpt_saver_open(set, prefix.c_str(), options, &own) : TFCKPT_RESOURCE_EXHAUSTED;
    if (!code) code = tfckpt_saver_restore_latest(own, &step);
    if (!code) code = tfckpt_reader_open(run.c_str(), nullptr, &latest);
    if (code == TFCKPT_NOT_FOUND && at == 0) code = 0;
    if (!code) code = tfckpt_list_checkpoints(run.c_str(), nullptr, &list);
    if (!code) code = tfckpt_saver_save(own, at);
    tfckpt_strings_free(list);
    tfckpt_reader_close(latest);
    tfckpt_variables_free(set);
    const int closed = tfckpt_saver_close(own);
    return code ? code : closed;
  };
  ASSERT_OK(whole_life(0));
  for (const bool for_good : {false, true}) {
    // Each of the first allocations, which are this layer's own, and a sample of the rest.
    for (int64_t allowed = 0;; allowed += allowed < 80 ? 1 : allowed / 12) {
      fail_allocations_after(allowed, for_good);
      const int code = whole_life(1);
      if (!stop_failing_allocations()) {
        EXPECT_GT(allowed, 80);
        ASSERT_OK(code);
        break;
      }
      ASSERT_THAT(code, ::testing::AnyOf(TFCKPT_OK, TFCKPT_RESOURCE_EXHAUSTED))
          << allowed << ": " << tfckpt_last_error();
    }
  }
  ASSERT_OK(whole_life(2));
  std::free(table);
  EXPECT_OK(tfckpt_set_log(nullptr, nullptr));
}

}  // namespace
}  // namespace tfckpt::test
