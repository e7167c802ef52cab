#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "support/simulated_bucket.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "support/thread_group.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;
using Rows = std::vector<int32_t>;

enum class Mode { kSync, kAsync, kOverlapped };
constexpr Mode kModes[] = {Mode::kSync, Mode::kAsync, Mode::kOverlapped};

// Saves, runs `then` as soon as the variables may change, and gives the bytes written but for the
// step.
uint64_t save_in_mode(Saver& saver, int64_t step, Mode mode, const std::function<void()>& then) {
  if (mode == Mode::kSync) {
    EXPECT_OK(saver.save(step));
  }
  if (mode == Mode::kAsync) {
    EXPECT_OK(saver.save_async(step));
  }
  if (mode == Mode::kOverlapped) {
    EXPECT_OK(saver.save_overlapped(step));
  }
  then();
  EXPECT_OK(saver.wait());
  return saver.last_save().value_or(SaveReport()).stats.bytes_written - sizeof step;
}

// A run with one table that can grow.
struct TableRun {
  explicit TableRun(size_t rows = 300, size_t row_width = 256)
      : width(row_width), table(rows * row_width) {
    std::iota(table.begin(), table.end(), 0);
    variables.add_resizable("table", table, {width}).mark_incremental("table");
    options.file_system = fs;
  }

  void restart() {
    saver.reset();
    saver = Saver::open(variables, directory + "/m", options).value();
    ASSERT_OK(saver->restore_latest());
  }
  void edit(size_t row) { table[row * width + row % width] = --last_value; }
  std::string prefix(int64_t at) const { return directory + "/m-" + std::to_string(at); }

  // Checks the new checkpoint, and gives the bytes of the table that were written.
  uint64_t save(Mode mode = Mode::kSync) {
    if (!saver) restart();
    const Rows values = table;
    const uint64_t written =
        save_in_mode(*saver, ++step, mode, [&] { std::fill(table.begin(), table.end(), 1); });
    table = values;
    EXPECT_TRUE(stored(prefix(step)) == values) << "step " << step;
    return written;
  }

  Rows stored(const std::string& path) const {
    ReaderOptions reading;
    if (path.find("://") == std::string::npos) reading.file_system = options.file_system;
    const auto reader = CheckpointReader::open(path, reading);
    const absl::StatusOr<Tensor> tensor =
        reader.ok() ? reader->get_tensor("table") : reader.status();
    EXPECT_OK(tensor);
    return tensor.ok() ? *tensor->to_vector<int32_t>() : Rows{-1};
  }

  uint64_t bytes() const { return table.size() * sizeof(int32_t); }

  const size_t width;
  Rows table;
  int32_t last_value = 0;
  int64_t step = 0;
  std::shared_ptr<SimulatedFileSystem> fs = std::make_shared<SimulatedFileSystem>();
  std::string directory = "/run";
  Variables variables;
  SaverOptions options;
  LogCapture log;
  std::optional<Saver> saver;
};

TEST(IncrementalTest, EveryKindOfSaveWritesOnlyTheRowsThatChanged) {
  for (const bool later : {false, true}) {
    for (const uint64_t budget : {uint64_t{1500}, uint64_t{1} << 30}) {
      TableRun run;
      if (later) run.variables.mark_capture_later("table");
      run.options.max_to_keep = 1;
      run.options.snapshot_budget_bytes = budget;
      EXPECT_EQ(run.save(Mode::kAsync), run.bytes());
      for (const Mode mode : kModes) {
        EXPECT_EQ(run.save(mode), 0U);
        run.edit(0), run.edit(7), run.edit(299);
        EXPECT_EQ(run.save(mode), 3 * 1024U);
        run.restart();
        run.table.resize(run.table.size() + 512, 5);
        EXPECT_EQ(run.save(mode), 2 * 1024U);
      }
    }
  }
}

TEST(IncrementalTest, ABackgroundSaveNeedsRoomOnlyForWhatChanged) {
  for (const Mode mode : {Mode::kAsync, Mode::kOverlapped}) {
    TableRun run;
    run.options.snapshot_budget_bytes = 4096;
    run.save();
    run.edit(5);
    // Rows that had not been set aside would be read from the table when their file is made.
    std::atomic<bool> returned{false};
    run.fs->set_hook([&](const FileOperation& op) {
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
      while (op.kind == FileOperation::kCreate && !returned) {
        if (std::chrono::steady_clock::now() > deadline) return std::optional(Fault{EIO});
        std::this_thread::yield();
      }
      return std::optional<Fault>();
    });
    EXPECT_EQ(save_in_mode(*run.saver, 2, mode, [&] { returned = true; }), 1024U);
    EXPECT_EQ(run.log.text(), "");
  }
}

TEST(IncrementalTest, ARewindGoesOnFromTheFilesOfThatCheckpoint) {
  TableRun run;
  run.save();
  for (size_t row = 0; row < 200; ++row) run.edit(row);
  run.save();
  ASSERT_OK(run.saver->rewind_to(run.prefix(1)));
  run.step = 1;
  run.edit(3);
  EXPECT_EQ(run.save(), 1024U);
}

// Rows wider than a block, in a file of several chunks, so that blocks are cut.
TEST(IncrementalTest, ALargeTableIsExactWhetherFewOrAllOfItsRowsChange) {
  for (const size_t width : {size_t{3}, size_t{5003}}) {
    TableRun run(1'200'000 / width, width);
    const size_t rows = run.table.size() / width;
    run.save();
    run.table.back() = -1;
    run.edit(rows / 2);
    EXPECT_LE(run.save(), 2 * std::max<uint64_t>(4 * width, 1032));
    for (size_t row = 0; row < rows; row += width == 3 ? 50 : 1) run.edit(row);
    EXPECT_EQ(run.save(), run.bytes());
    EXPECT_EQ(run.save(), 0U);
  }
}

TEST(IncrementalTest, AFailedSaveIsNotTakenToHaveStoredItsRows) {
  for (int64_t operation = 0;; ++operation) {
    SCOPED_TRACE(operation);
    TableRun run(8);
    run.save();
    run.edit(2);
    const int64_t before = run.fs->operations();
    run.fs->fail_after(operation, EIO);
    run.saver->save(++run.step).status().IgnoreError();
    run.fs->clear_faults();
    if (run.fs->operations() - before <= operation) break;
    run.edit(5);
    EXPECT_LE(run.save(), 2 * 1024U);
  }
}

// Its values change whenever they are read.
class RestlessTable final : public Source,
                            public Copier,
                            public std::enable_shared_from_this<RestlessTable> {
 public:
  absl::Status list(std::vector<TensorView>& views) override {
    views.push_back({"table", DType::kInt32, {4, 256}, {}, nullptr, shared_from_this(), {}});
    return absl::OkStatus();
  }
  absl::Status read(uint64_t /*offset*/, absl::Span<uint8_t> out) override {
    std::fill(out.begin(), out.end(), values.front());
    if (values.size() > 1) values.erase(values.begin());
    return absl::OkStatus();
  }
  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> /*in*/) override {
    return absl::OkStatus();
  }

  std::vector<uint8_t> values;
};

TEST(IncrementalTest, TheHashesAreOfWhatWasWrittenEvenIfARowChangesInMidSave) {
  TableRun run;
  const auto source = std::make_shared<RestlessTable>();
  run.variables = Variables().add(source).mark_incremental("table");
  run.restart();
  source->values = {0};
  ASSERT_OK(run.saver->save(1));
  source->values = {1, 2, 1};  // As it is compared, written, and compared at the next save.
  ASSERT_OK(run.saver->save(2));
  ASSERT_OK(run.saver->save(3));
  EXPECT_EQ(run.stored(run.prefix(2)), Rows(1024, 0x02020202));
  EXPECT_EQ(run.stored(run.prefix(3)), Rows(1024, 0x01010101));
}

TEST(IncrementalTest, WithoutLinksSavesAreFullAndThatIsSaidOnce) {
  TableRun run;
  FileSystemFeatures features;
  features.links = false;
  run.options.file_system = std::make_shared<SimulatedFileSystem>(features);
  for (const Mode mode : kModes) EXPECT_EQ(run.save(mode), run.bytes());
  const std::string log = run.log.text();
  EXPECT_THAT(log, HasSubstr("in full"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1);
}

TEST(IncrementalTest, ATableThatCannotBeSlicedIsWrittenWholeAndThatIsSaidOnce) {
  TableRun run(1024);
  run.variables = Variables().add_as("table", DType::kUInt32, run.table).mark_incremental("table");
  run.restart();
  for (int64_t step = 1; step <= 3; ++step) {
    run.edit(0);
    EXPECT_EQ(save_in_mode(*run.saver, step, Mode::kSync, [] {}), run.bytes());
  }
  const std::string log = run.log.text();
  EXPECT_THAT(log, HasSubstr("\"table\" is written whole"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1);
}

TEST(IncrementalTest, AFrozenVariableThatGrowsIsWarnedOf) {
  TableRun run;
  run.variables = Variables().add_resizable("table", run.table, {run.width}).mark_frozen("table");
  run.save();
  run.table.resize(run.table.size() + run.width);
  EXPECT_EQ(run.save(), run.bytes());
  EXPECT_THAT(run.log.text(), HasSubstr("frozen variable \"table\" changed"));
}

TEST(IncrementalTest, AFileThatCannotBeLinkedAfterAllIsCopied) {
  TableRun run;
  run.save();
  run.save();
  run.fs->set_hook([&](const FileOperation& op) {
    if (op.kind == FileOperation::kCreate) run.fs->erase(run.prefix(2) + ".data-00000-of-00002");
    return std::optional<Fault>();
  });
  run.edit(1);
  EXPECT_EQ(run.save(Mode::kAsync), run.bytes() + 1024);
  run.fs->clear_faults();
  EXPECT_EQ(run.save(), 0U);
}

TEST(IncrementalTest, AFileThatIsWrittenToBeforeItIsLinkedIsNotHandedOn) {
  TableRun run;
  run.save();
  const std::string shard = run.prefix(1) + ".data-00000-of-00002";
  run.fs->set_hook([&](const FileOperation& op) {
    if (op.kind == FileOperation::kCreate) run.fs->overwrite(shard, run.bytes() - 3, "damage");
    return std::optional<Fault>();
  });
  run.edit(1);
  const absl::Status status = run.saver->save(++run.step).status();
  EXPECT_TRUE(absl::IsDataLoss(status)) << status;
  EXPECT_THAT(std::string(status.message()), HasSubstr(shard));
  EXPECT_FALSE(checkpoint_exists(run.prefix(2), run.fs));
  run.fs->clear_faults();
  EXPECT_EQ(run.save(), run.bytes());
}

TEST(IncrementalTest, AStreamTakesManySlicesInFewRequests) {
  std::atomic<int> reads{0};
  const auto bucket = std::make_shared<SimulatedBucket>();
  TableRun run(5000);
  run.options.file_system = nullptr;
  run.directory = bucket->connect("stream", [&](const BucketRequest& request) {
    reads += request.kind == "read" ? 1 : 0;
    return Delivery::kAnswered;
  }) + "/run";
  run.save();
  for (size_t row = 1; row < 5000; row += 10) run.edit(row);
  ASSERT_EQ(run.save(), 500 * 1024U);

  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(run.prefix(2)));
  ASSERT_OK_AND_ASSIGN(const auto stream, reader.open_stream("table"));
  Rows values(run.table.size());
  const absl::Span<uint8_t> bytes(reinterpret_cast<uint8_t*>(values.data()), run.bytes());
  reads = 0;
  ASSERT_OK(stream->read(bytes.first(1500)));
  ASSERT_OK(stream->read(bytes.subspan(1500)));
  EXPECT_TRUE(values == run.table);
  EXPECT_GT(reads, 0);
  EXPECT_LT(reads, 30);
}

TEST(IncrementalTest, DamageThatLeavesNoTraceIsFoundInTurnAndWrittenAfresh) {
  const TempDir dir;
  TableRun run(13'000);
  run.directory = dir.path();
  run.options.file_system = nullptr;
  run.save();
  const std::string shard = run.prefix(1) + ".data-00000-of-00002";
  std::string bytes = file_contents(shard);
  bytes[bytes.size() - 5] ^= 1;
  set_file_contents_unnoticed(shard, bytes);

  // A third of the file is checked at each save.
  ASSERT_OK(run.saver->save(++run.step));
  ASSERT_OK(run.saver->save(++run.step));
  EXPECT_EQ(run.log.text(), "");
  EXPECT_EQ(run.save(), run.bytes());
  EXPECT_THAT(run.log.text(), HasSubstr("is damaged"));
  EXPECT_THAT(run.log.text(), ::testing::ContainsRegex("\"m-1\".*\"m-2\".*\"m-3\""));
}

TEST(IncrementalTest, ABaseThatWasDeletedByHandIsNotMissed) {
  for (const char* file : {".index", ".data-00000-of-00002"}) {
    TableRun run;
    run.save();
    ASSERT_TRUE(run.fs->erase(run.prefix(1) + file));
    EXPECT_EQ(run.save(), run.bytes());
    EXPECT_EQ(run.save(), 0U);
  }
}

TEST(IncrementalTest, ABucketOrAMirrorIsSentOnlyWhatChanged) {
  for (const std::string place : {"bucket", "mirror in a bucket", "mirror on a disk"}) {
    SCOPED_TRACE(place);
    const auto bucket = std::make_shared<SimulatedBucket>();
    const std::string far = place == "mirror on a disk" ? "/far" : bucket->connect("rows") + "/far";
    TableRun run;
    run.options.max_to_keep = 1;
    if (place == "bucket") run.options.file_system = nullptr;
    (place == "bucket" ? run.directory : run.options.mirror) = far;
    run.save();
    const auto moved = [&] { return bucket->bytes_uploaded() + run.fs->bytes_written(); };
    const uint64_t before = moved();
    for (size_t row = 0; row < 6; ++row) {
      if (row == 3) {
        run.restart();
        ASSERT_OK(run.saver->wait());
      }
      run.edit(row * 9);
      EXPECT_EQ(run.save(kModes[row % 3]), 1024U);
      EXPECT_TRUE(run.stored(far + "/m-" + std::to_string(run.step)) == run.table);
    }
    EXPECT_LT(moved() - before, run.bytes() / 6);
    EXPECT_EQ(run.log.text(), "");
  }
}

TEST(IncrementalTest, AMirrorThatWasAwayIsNotSentItsFilesAgain) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  std::atomic<bool> away{true};
  TableRun run;
  run.options.resume_without_mirror = true;
  run.options.mirror = bucket->connect("away", [&](const BucketRequest&) {
    return away ? Delivery::kRefused : Delivery::kAnswered;
  }) + "/far";
  run.saver = Saver::open(run.variables, "/run/m", run.options).value();
  std::map<int64_t, Rows> saved;
  for (int64_t step = 1; step <= 4; ++step) {
    run.edit(static_cast<size_t>(step));
    ASSERT_OK(run.saver->save(step));
    saved[step] = run.table;
  }
  away = false;
  ASSERT_OK(run.saver->wait());
  for (const auto& [step, rows] : saved)
    EXPECT_TRUE(run.stored(run.options.mirror + "/m-" + std::to_string(step)) == rows);
  EXPECT_LT(bucket->bytes_uploaded(), run.bytes() * 5 / 4);
}

TEST(IncrementalTest, DamageInTheMirrorIsNotHandedOn) {
  TableRun run;
  run.options.mirror = "/far";
  run.save();
  ASSERT_TRUE(run.fs->overwrite("/far/m-1.data-00000-of-00002", 5000, "damage"));
  run.save();
  EXPECT_TRUE(run.stored("/far/m-2") == run.table);
  EXPECT_THAT(run.log.text(), HasSubstr("sending it afresh"));
}

TEST(IncrementalTest, DamageInTheMirrorIsFoundThoughEverySaveFollowsARestart) {
  // Each save checks one half.
  TableRun run(8200);
  run.options.mirror = "/far";
  run.options.max_to_keep = 1;
  run.save();
  ASSERT_TRUE(run.fs->overwrite("/far/m-1.data-00000-of-00002", run.bytes() - 100, "damage"));
  while (run.step < 12 && run.log.text().empty()) {
    run.restart();
    run.save();
  }
  EXPECT_THAT(run.log.text(), HasSubstr("sending it afresh"));
  EXPECT_TRUE(run.stored("/far") == run.table);
}

TEST(IncrementalTest, RanksShareTheirOwnSlicesAndOneOfThemEachReplica) {
  for (const bool background_calls : {true, false}) {
    const TempDir dir;
    const auto train = [&](const std::shared_ptr<ProcessGroup>& group) {
      const Shape whole = {60, 512};
      const Box box = Box::part(whole, background_calls ? 0 : 1, group->rank(), 2);
      Rows part(static_cast<size_t>(box.shape.num_elements()), group->rank());
      Rows replica(100 * 256);
      Variables variables;
      variables.add_slice("part", part, whole, box).add("replica", replica, {100, 256});
      variables.mark_incremental("part").mark_incremental("replica");
      SaverOptions options;
      options.group = group;
      int64_t step = 0;
      for (const Mode mode : kModes) {
        ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, dir / "m", options));
        const auto expected = std::pair(part, replica);
        part[0] = replica[0] = static_cast<int32_t>(-step);
        ASSERT_OK(saver.restore_latest());
        if (step == 0) {
          ASSERT_OK(saver.save(++step));
        }
        EXPECT_TRUE(step == 1 || expected == std::pair(part, replica));
        for (int i = 0; i < 2; ++i) {
          const auto place = static_cast<size_t>(++step) * 1000;
          part[place] = replica[place] = 7;
          EXPECT_EQ(save_in_mode(saver, step, mode, [] {}),
                    2 * 4 * static_cast<uint64_t>(box.shape[1]) + 1024);
        }
      }
    };
    run_ranks(2, train, {background_calls});
  }
}

TEST(IncrementalTest, AStridedTableIsComparedByItsRows) {
  TableRun run;
  Rows columns(256 * 40);
  run.variables = Variables();
  run.variables.add(strided_source("table", [&] {
    return Strided{DType::kInt32, {40, 256}, {1, 40}, columns.data()};
  }));
  run.variables.mark_incremental("table");
  run.restart();
  ASSERT_OK(run.saver->save(1));
  Rows expected(columns.size());
  for (const Mode mode : kModes) {
    const auto row = static_cast<size_t>(++run.step);
    columns[9 * 40 + row] = expected[row * 256 + 9] = 3;
    EXPECT_EQ(save_in_mode(*run.saver, run.step + 1, mode, [] {}), 1024U);
    EXPECT_EQ(run.stored(run.prefix(run.step + 1)), expected);
  }
}

TEST(IncrementalTest, NanIsKnownAlsoInRowsThatAreNotWritten) {
  TableRun run;
  std::vector<float> table(4 * 256);
  run.variables = Variables().add("table", table, {4, 256}).mark_incremental("table");
  run.restart();
  ASSERT_OK(run.saver->save(1));
  const auto is_marked = [&](int64_t step) {
    EXPECT_OK(run.saver->save(step));
    return !list_checkpoints("/run", {"checkpoint", run.fs}).value().back().nan.empty();
  };
  table[300] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_TRUE(is_marked(2));
  table[0] = 1;
  EXPECT_TRUE(is_marked(3));
  run.saver.reset();
  run.saver = Saver::open(run.variables, "/run/m", run.options).value();
  EXPECT_TRUE(is_marked(4));
  table[300] = 0;
  EXPECT_FALSE(is_marked(5));
}

TEST(IncrementalTest, ASaveThatIsRefusedForNanLeavesNoHashesBehind) {
  for (const Mode mode : kModes) {
    TableRun run;
    std::vector<float> table(4 * 256);
    float plain = 0;
    run.variables = Variables().add("table", table, {4, 256}).add("plain", plain);
    run.variables.mark_incremental("table");
    run.options.on_nan = OnNan::kRefuse;
    run.restart();
    ASSERT_OK(run.saver->save(1));
    table[300] = 5;
    plain = std::numeric_limits<float>::quiet_NaN();
    EXPECT_TRUE(absl::IsFailedPrecondition(run.saver->save(2).status()));
    plain = 0;
    EXPECT_EQ(save_in_mode(*run.saver, 2, mode, [] {}), 1024 + sizeof plain);
    table[300] = 0;
    run.restart();
    EXPECT_EQ(table[300], 5);
  }
}

// Its bytes mean another table at each save.
struct ShiftingTable final : Source {
  absl::Status list(std::vector<TensorView>& views) override {
    views.push_back(view);
    return absl::OkStatus();
  }
  TensorView view;
};

TEST(IncrementalTest, ATableMayChangeItsTypeItsShapeAndItsMarks) {
  std::mt19937_64 random(1);
  const auto one_of = [&](const auto& list) { return list[random() % std::size(list)]; };
  const DType dtypes[] = {DType::kInt16, DType::kInt16, DType::kInt16, DType::kUInt16};
  const Shape rows[] = {{}, {256}, {2, 256}, {512}, {3}, {9000}, {1, 1, 1, 1, 1, 1, 1, 512}};
  std::vector<int16_t> values(30'000);
  std::iota(values.begin(), values.end(), 0);
  const auto source = std::make_shared<ShiftingTable>();
  TensorView& view = source->view;
  view.name = "table";
  view.data = values.data();
  TableRun run;
  run.variables = Variables().add(source);
  run.options.write_meta_graph = true;
  int shared = 0;
  for (int64_t step = 1; step <= 80; ++step) {
    SCOPED_TRACE(step);
    if (step % 2 == 1) {
      const Shape row = one_of(rows);
      view.dtype = one_of(dtypes);
      view.shape = {static_cast<int64_t>(27'000 + random() % 3000) / row.num_elements()};
      for (const int64_t size : row) view.shape.push_back(size);
      view.incremental = random() % 5 != 0;
      view.frozen = random() % 4 == 0;
    }
    ++values[random() % values.size()];
    if (step % 8 == 1) {
      run.saver.reset();
      run.saver = Saver::open(run.variables, "/run/m", run.options).value();
    }
    const uint64_t bytes = 2 * static_cast<uint64_t>(view.shape.num_elements());
    shared += save_in_mode(*run.saver, step, one_of(kModes), [] {}) < bytes ? 1 : 0;
    ReaderOptions reading;
    reading.file_system = run.fs;
    ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(run.prefix(step), reading));
    ASSERT_OK_AND_ASSIGN(const Tensor stored, reader.get_tensor("table"));
    ASSERT_EQ(stored.dtype(), view.dtype);
    ASSERT_EQ(stored.shape(), view.shape);
    ASSERT_EQ(std::memcmp(stored.bytes().data(), values.data(), bytes), 0);
  }
  EXPECT_GT(shared, 15);
}

TEST(IncrementalTest, EveryKeptCheckpointEqualsItsModelWhateverHappens) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto below = [&](size_t limit) { return static_cast<size_t>(random() % limit); };
    const size_t width = std::vector<size_t>{1, 7, 256, 4200}[seed % 4];
    const size_t most_rows = 20'000 / width + 4;
    TableRun run(most_rows / 2, width);
    run.options.max_to_keep = static_cast<int>(1 + seed % 3);
    run.options.alignment = seed % 5 == 0 ? 64 : 1;
    if (seed % 2 == 0) run.variables.mark_capture_later("table");
    if (seed >= 8) run.options.mirror = "/far";
    std::map<int64_t, Rows> saved;
    for (int round = 0; round < 25 && !::testing::Test::HasFailure(); ++round) {
      SCOPED_TRACE(round);
      const size_t event = saved.empty() ? 9 : below(10);
      if (event == 0) run.restart();
      if (event == 1) {
        run.step = std::next(saved.begin(), static_cast<int>(below(saved.size())))->first;
        ASSERT_OK(run.saver->rewind_to(run.prefix(run.step)));
        saved.erase(saved.upper_bound(run.step), saved.end());
      }
      if (event <= 1) {
        ASSERT_TRUE(run.table == saved[run.step]);
      }
      if (event == 2) run.table.resize(below(most_rows) * width);
      if (event == 3) run.table.resize(run.table.size() + below(3) * width);
      if (event == 4) --run.step;
      for (size_t edits = below(6); edits > 0 && !run.table.empty(); --edits)
        run.edit(below(run.table.size() / width));
      run.save(kModes[below(3)]);
      saved[run.step] = run.table;
      for (auto kept = saved.begin(); kept != saved.end();) {
        if (!checkpoint_exists(run.prefix(kept->first), run.fs)) {
          kept = saved.erase(kept);
          continue;
        }
        EXPECT_TRUE(run.stored(run.prefix(kept->first)) == kept->second) << kept->first;
        ++kept;
      }
      if (seed >= 8) {
        EXPECT_TRUE(run.stored("/far") == run.table);
      }
    }
    EXPECT_EQ(run.log.text(), "");
  }
}

}  // namespace
}  // namespace tfckpt::test
