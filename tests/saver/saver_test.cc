#include <filesystem>
#include <random>
#include <stdexcept>

#include "saver/toy_run.h"
#include "support/child_process.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;
using Names = std::vector<std::string>;

TEST(SaverTest, ResumesEveryKindOfVariable) {
  struct Model {
    Model() {
      variables.add("kernel", kernel, {2, 2}).add("name", name).add("words", words);
      variables.add_resizable("history", history, {2}).add_state("rng", rng).add("epoch", epoch);
    }
    std::vector<float> kernel = std::vector<float>(4);
    std::string name;
    Names words = Names(2);
    std::vector<double> history;
    std::mt19937 rng;
    int epoch = 0;
    Variables variables;
  } before, after;
  const TempDir dir;
  {
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(before.variables, dir / "a/b/m"));
    ASSERT_OK_AND_ASSIGN(const RestoreReport fresh, saver.restore_latest());
    EXPECT_EQ(fresh.step, 0);
    EXPECT_EQ(fresh.prefix, "");
    before.kernel = {1, 2, 3, 4};
    before.name = std::string("a\0b", 3);
    before.words = {"", "x"};
    before.history = {1, 2, 3, 4, 5, 6};
    before.rng.discard(1000);
    before.epoch = 7;
    EXPECT_EQ(*saver.save(300), dir / "a/b/m-300");
  }
  ASSERT_OK_AND_ASSIGN(const RestoreReport report,
                       Saver::open(after.variables, dir / "a/b/m")->restore_latest());
  EXPECT_EQ(report.step, 300);
  EXPECT_EQ(report.prefix, dir / "a/b/m-300");
  EXPECT_EQ(report.restored, (Names{"epoch", "history", "kernel", "name", "rng", "words"}));
  EXPECT_EQ(std::tie(after.kernel, after.name, after.words, after.history, after.epoch),
            std::tie(before.kernel, before.name, before.words, before.history, before.epoch));
  EXPECT_TRUE(after.rng == before.rng);
}

TEST(SaverTest, WritesTheBytesThatTensorFlowsSaverDoes) {
  const std::string theirs = data_path("tensorflow/basic/model");
  std::vector<float> weights(6);
  std::vector<float> bias(3);
  std::string label;
  Variables variables;
  variables.add("weights", weights, {2, 3}).add("label", label).add("bias", bias);
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, Restorer(variables).restore(theirs));
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(const std::string ours,
                       Saver::open(variables, dir / "m")->save(report.step));
  for (const char* ending : {".index", ".data-00000-of-00001"}) {
    EXPECT_EQ(file_contents(ours + ending), file_contents(theirs + ending)) << ending;
  }
}

TEST(SaverTest, OptionsShapeTheNamesAndTheStateFile) {
  ToyRun run;
  run.options.pad_step_number = true;
  run.options.latest_filename = "latest";
  run.options.save_relative_paths = false;
  run.train_to(1);
  EXPECT_EQ(visible_files(run.dir.path()),
            (Names{"latest", "m-00000001.data-00000-of-00001", "m-00000001.index"}));
  EXPECT_THAT(file_contents(run.dir / "latest"), HasSubstr("\"" + (run.dir / "m-00000001\"")));

  run.options.pad_step_number = false;
  run.options.max_to_keep = 1;
  run.train_to(2);
  EXPECT_EQ(run.steps_on_disk(), "2");
}

TEST(SaverTest, KeepsOneEverySoManyHoursAcrossRestarts) {
  ToyRun run;
  int64_t seconds = 1'000'000;
  run.options.clock = [&] { return static_cast<double>(seconds); };
  run.options.max_to_keep = 2;
  run.options.keep_checkpoint_every_n_hours = 1;
  for (int step = 1; step <= 10; ++step) {
    Saver saver = run.open();
    seconds += 1500;
    ASSERT_OK(saver.save(step));
  }
  EXPECT_EQ(run.steps_on_disk(), "3 6 9 10");
}

TEST(SaverTest, TimestampsRiseWhateverTheClockDoes) {
  ToyRun run;
  int64_t seconds = 1'000'000;
  run.options.clock = [&] { return static_cast<double>(seconds -= 100); };
  run.train_to(3);
  ASSERT_OK_AND_ASSIGN(const CheckpointState state, get_checkpoint_state(run.dir.path()));
  ASSERT_EQ(state.all_model_checkpoint_timestamps.size(), 3U);
  double previous = state.last_preserved_timestamp;
  for (const double time : state.all_model_checkpoint_timestamps) {
    EXPECT_GT(time, std::exchange(previous, time));
  }
}

TEST(SaverTest, RefusesBadOptionsAndSteps) {
  ToyRun run;
  const auto with = [&](const std::function<void(SaverOptions&)>& change) {
    SaverOptions options;
    change(options);
    return Saver::open(run.variables, run.dir / "m", options);
  };
  EXPECT_ERROR(with([](auto& o) { o.max_to_keep = -1; }), kInvalidArgument, "max_to_keep");
  EXPECT_ERROR(with([](auto& o) { o.latest_filename = "a/b"; }), kInvalidArgument, "directory");
  EXPECT_ERROR(with([](auto& o) { o.latest_filename = "m-5"; }), kInvalidArgument, "m-5");
  EXPECT_ERROR(with([](auto& o) { o.keep_best.emplace_back(); }), kInvalidArgument, "keep_best");
  EXPECT_ERROR(with([](auto& o) { o.alignment = 0; }), kInvalidArgument, "alignment");
  EXPECT_ERROR(Saver::open(run.variables, run.dir / ""), kInvalidArgument, "file name");
  EXPECT_ERROR(run.open().save(-1), kInvalidArgument, "negative");
  EXPECT_EQ(visible_files(run.dir.path()), Names{});
}

TEST(SaverTest, TheStepKeepsItsWidthAndMustAgree) {
  ToyRun run;
  int32_t step = 4;
  Variables with_step = run.variables;
  with_step.add("global_step", step);
  {
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(with_step, run.dir / "m"));
    EXPECT_ERROR(saver.save(5), kInvalidArgument, "\"global_step\" is 4");
    ASSERT_OK(saver.save(4));
  }
  run.train_to(5);
  EXPECT_EQ(load_variable(run.prefix(5), "global_step")->dtype(), DType::kInt32);

  Saver saver = run.open();
  ASSERT_OK(saver.restore_latest());
  ASSERT_OK_AND_ASSIGN(const std::string late, saver.save(int64_t{1} << 33));
  EXPECT_EQ(load_variable(late, "global_step")->dtype(), DType::kInt64);
  EXPECT_ERROR(Restorer(with_step).restore(late), kOutOfRange, "global_step", "int32");
}

TEST(SaverTest, TheStepMayBeUnsignedWhereThePrefixTellsIt) {
  ToyRun run;
  uint64_t step = 4;
  run.variables.add("global_step", step);
  EXPECT_ERROR(run.open().save(5), kInvalidArgument, "\"global_step\" is 4");
  ASSERT_OK(run.open().save(4));
  step = 0;
  EXPECT_EQ(run.open().restore_latest()->step, 4);
  EXPECT_EQ(step, 4U);
  EXPECT_EQ(load_variable(run.prefix(4), "global_step")->dtype(), DType::kUInt64);
  run.options.write_object_graph = true;
  EXPECT_ERROR(run.open().save(4), kInvalidArgument, "uint64", "int64 scalar");
}

TEST(SaverTest, RefusesWhatAnyRestoreLeftHalfDone) {
  ToyRun run;
  run.train_to(2);
  const std::string shard = run.prefix(2) + ".data-00000-of-00001";
  std::string bytes = file_contents(shard);
  bytes.back() ^= 1;
  set_file_contents(shard, bytes);
  const Restorer restorer(run.variables);
  EXPECT_ERROR(restorer.restore(run.prefix(2)), kDataLoss, "\"w\"");

  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().include(run.variables), run.dir / "m"));
  run.set_step(3);
  ASSERT_OK(saver.save(3));
  EXPECT_ERROR(restorer.restore(run.prefix(2)), kDataLoss, "\"w\"");
  EXPECT_ERROR(saver.save(4), kFailedPrecondition, "until a restore succeeds", "m-2");
  ASSERT_OK(saver.restore_latest());
  ASSERT_OK(saver.save(4));

  EXPECT_ERROR(saver.rewind_to(run.prefix(2)), kDataLoss, "\"w\"");
  EXPECT_ERROR(saver.save_async(5), kFailedPrecondition, "until a restore succeeds");
}

TEST(SaverTest, ARestorersSuccessMakesUpForTheSaversFailure) {
  ToyRun run;
  run.train_to(2);
  const std::string shard = run.prefix(1) + ".data-00000-of-00001";
  std::string bytes = file_contents(shard);
  bytes.back() ^= 1;
  set_file_contents(shard, bytes);
  Saver saver = run.open();
  EXPECT_ERROR(saver.rewind_to(run.prefix(1)), kDataLoss, "\"w\"");
  EXPECT_ERROR(saver.save(3), kFailedPrecondition, "until a restore succeeds");
  ASSERT_OK(Restorer(run.variables).restore(run.prefix(2)));
  EXPECT_OK(saver.save(3));
}

TEST(SaverTest, AVectorMayGrowDuringAnOverlappedSave) {
  ToyRun run;
  std::vector<float> losses(1 << 20, 1);
  run.variables.add_resizable("losses", losses);
  EXPECT_TRUE(run.variables.views()->back().capture_at_once);
  Saver saver = run.open();
  ASSERT_OK_AND_ASSIGN(const OverlappedSave copy, saver.save_overlapped(1));
  losses = std::vector<float>(losses.size() + 1, 2);
  ASSERT_OK(saver.wait());
  EXPECT_TRUE(*load_variable(run.prefix(1), "losses")->to_vector<float>() ==
              std::vector<float>(1 << 20, 1));
}

TEST(SaverTest, AnExceptionDoesNotSwallowAnEarlierFailure) {
  struct Moody final : Source {
    absl::Status list(std::vector<TensorView>& /*views*/) override {
      if (throws) throw std::runtime_error("mine");
      return absl::OkStatus();
    }
    bool throws = false;
  };
  ToyRun run;
  const auto moody = std::make_shared<Moody>();
  run.variables.add(moody).add_slice("half", run.weights, {200}, {{0}, {100}});
  Saver saver = run.open();
  ASSERT_OK(saver.save_async(1));
  moody->throws = true;
  EXPECT_THROW(saver.save_async(2).IgnoreError(), std::runtime_error);
  EXPECT_ERROR(saver.wait(), kInvalidArgument, "background", "\"half\"");
}

TEST(SaverTest, SeesVariablesAddedAfterItOpenedAndOutlivesTheSet) {
  const TempDir dir;
  float early = 1;
  float late = 2;
  auto variables = std::make_unique<Variables>();
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables->add("early", early), dir / "m"));
  variables->add("late", late);
  variables.reset();
  ASSERT_OK(saver.save(1));
  EXPECT_EQ(list_variables(dir.path())->size(), 3U);
}

TEST(SaverTest, StaysInItsDirectoryWhenTheProcessMoves) {
  ToyRun run;
  const std::filesystem::path home = std::filesystem::current_path();
  std::filesystem::current_path(run.dir.path());
  absl::StatusOr<Saver> saver = Saver::open(run.variables, "m");
  std::filesystem::current_path(home);
  ASSERT_OK(saver);
  EXPECT_EQ(*saver->save(1), "m-1");
  EXPECT_EQ(run.steps_on_disk(), "1");
}

TEST(SaverTest, AnEarlierStepOnRequestCostsNoLaterCheckpoint) {
  ToyRun run;
  run.options.max_to_keep = 2;
  run.train_to(9);
  run.options.allow_earlier_step = true;
  Saver saver = run.open();
  for (int step = 1; step <= 3; ++step) ASSERT_OK(saver.save(step));
  EXPECT_EQ(run.steps_on_disk(), "2 3 8 9");
  EXPECT_EQ(*latest_checkpoint(run.dir.path()), run.prefix(3));
}

TEST(SaverTest, RewindsOnlyWithinItsOwnRun) {
  ToyRun run;
  ToyRun other;
  run.train_to(3);
  other.train_to(1);
  Saver saver = run.open();
  EXPECT_ERROR(saver.rewind_to(other.prefix(1)), kInvalidArgument, "init_from");
  EXPECT_EQ(saver.rewind_to(run.prefix(1))->step, 1);
  EXPECT_EQ(run.weights[0], 1);
  EXPECT_EQ(*latest_checkpoint(run.dir.path()), run.prefix(1));
  EXPECT_EQ(saver.rewind_to(run.prefix(3))->step, 3);
  EXPECT_ERROR(saver.save(2), kFailedPrecondition, "step 3");
}

TEST(SaverTest, TellsRunsApartWithoutInodes) {
  struct Anonymous : SimulatedFileSystem {
    absl::StatusOr<FileInfo> stat(const std::string& path) override {
      absl::StatusOr<FileInfo> info = SimulatedFileSystem::stat(path);
      if (info.ok() && info->is_directory) info->device = info->inode = 0;
      return info;
    }
  };
  ToyRun run;
  run.options.file_system = std::make_shared<Anonymous>();
  ASSERT_OK(Saver::open(run.variables, "/other/m", run.options)->save(1));
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(run.variables, "/run/m", run.options));
  ASSERT_OK(saver.save(1));
  EXPECT_ERROR(saver.rewind_to("/other/m-1"), kInvalidArgument, "init_from");
  EXPECT_ERROR(saver.pin("/other/m-1"), kInvalidArgument, "init_from");
  EXPECT_OK(saver.rewind_to("/run/m-1"));
}

TEST(SaverTest, AWarmStartTakesTheValuesButNotTheStep) {
  ToyRun source;
  source.train_to(7);
  ToyRun run;
  int64_t step = 0;
  float head = -1;
  run.variables.add("global_step", step).add("head", head);
  run.options.init_from = source.dir.path();
  EXPECT_ERROR(run.open().restore_latest(), kNotFound, "\"head\"");

  run.options.init_options.allow_missing = true;
  Saver saver = run.open();
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
  EXPECT_EQ(report.init_prefix, source.prefix(7));
  EXPECT_EQ(std::tuple(report.step, step, run.weights[0], head), std::tuple(0, 0, 7, -1));
  ASSERT_OK(saver.save(step = 1));
  EXPECT_EQ(saver.restore_latest()->init_prefix, "");
}

TEST(SaverTest, APartialFallbackKeepsNoBytesOfTheDamagedCheckpoint) {
  for (const bool by_mark : {false, true}) {
    ToyRun run;
    run.train_to(1);
    float added = 2;
    run.variables.add("added", added);
    ASSERT_OK(run.open().save(2));
    const std::string shard = run.prefix(2) + ".data-00000-of-00001";
    std::string bytes = file_contents(shard);
    bytes.back() ^= 1;
    set_file_contents(shard, bytes);

    added = -1;
    RestoreOptions options;
    options.allow_missing = !by_mark;
    if (by_mark) run.variables.mark_optional("added");
    const LogCapture log;
    ASSERT_OK_AND_ASSIGN(const RestoreReport report, run.open().restore_latest(options));
    EXPECT_EQ(report.step, 1);
    EXPECT_EQ(report.skipped.size(), 1U);
    EXPECT_EQ(added, -1);
  }
}

TEST(SaverTest, FrozenBytesAreWrittenOnceAcrossRestarts) {
  ToyRun run;
  std::vector<float> base(900, 1);
  run.variables.add("base", base).mark_frozen("base");
  run.options.max_to_keep = 1;
  run.train_to(1);
  Saver saver = run.open();
  ASSERT_OK(saver.restore_latest());
  ASSERT_OK(saver.save(2));
  EXPECT_EQ(saver.last_save()->stats.bytes, 4008U);
  EXPECT_EQ(saver.last_save()->stats.bytes_written, 408U);
  base[899] = 2;
  ASSERT_OK(saver.save(3));
  EXPECT_EQ(saver.last_save()->stats.bytes_written, 4008U);
  EXPECT_EQ(*load_variable(run.prefix(3), "base")->to_vector<float>(), base);
}

TEST(SaverTest, AnEntryOfAnotherPrefixDoesNotMakeTheHourlyRuleKeepEverything) {
  const LogCapture log;
  ToyRun run;
  double seconds = 1'000'000;
  run.options.clock = [&] { return seconds; };
  ASSERT_OK(Saver::open(run.variables, run.dir / "old", run.options).value().save(1));
  run.options.max_to_keep = 2;
  run.options.keep_checkpoint_every_n_hours = 1;
  Saver saver = run.open();
  for (int step = 1; step <= 10; ++step) {
    seconds += 1500;
    ASSERT_OK(saver.save(step));
  }
  EXPECT_EQ(run.steps_on_disk(), "3 6 9 10");
}

TEST(SaverTest, SavesAndRestoresReportTheirBytesAndProgress) {
  ToyRun run(3 << 20);
  const uint64_t weight_bytes = run.weights.size() * sizeof(float);
  std::vector<uint64_t> reports;
  run.options.transfer.progress = [&](uint64_t done, uint64_t) { reports.push_back(done); };
  const auto expect_figures = [&](const TransferStats& stats, uint64_t bytes) {
    EXPECT_EQ(stats.bytes, bytes);
    EXPECT_GT(stats.stall.count(), 0);
    EXPECT_LE(stats.stall, stats.elapsed);
    ASSERT_GE(reports.size(), 3U);
    EXPECT_TRUE(std::is_sorted(reports.begin(), reports.end()));
    EXPECT_EQ(reports.back(), bytes);
    reports.clear();
  };
  Saver saver = run.open();
  ASSERT_OK(saver.save(1));
  expect_figures(saver.last_save().value().stats, weight_bytes + sizeof(int64_t));
  expect_figures(saver.restore_latest().value().stats, weight_bytes);
}

TEST(SaverTest, AForkedChildNeitherSavesNorEndsItsParentsSaver) {
  SKIP_ON_WINDOWS("fork");
  ToyRun run;
  std::optional<Saver> saver = run.open();
  const auto child = [&] {
    EXPECT_ERROR(saver->save(1), kFailedPrecondition);
    saver.reset();
  };
  EXPECT_EQ(ending_of(child), "exit 0");
  EXPECT_EQ(run.steps_on_disk(), "");
  EXPECT_ERROR(Saver::open(run.variables, run.dir / "m"), kFailedPrecondition, "another Saver");
  EXPECT_OK(saver->save(1));
}

TEST(SaverTest, ALargeTensorIsMappedWhateverComesBeforeIt) {
  for (size_t length = 0; length < 8; ++length) {
    ToyRun run(1025);
    std::string text(length, 'x');
    std::vector<uint8_t> bytes(length + 1, 1);
    std::vector<int16_t> shorts(length + 1, 2);
    std::vector<double> doubles(3, 3);
    run.variables.add("a", text).add("b", bytes).add("c", shorts).add("x", doubles);
    run.options.write_object_graph = length % 2 == 1;
    run.train_to(1);
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run.prefix(1)));
    for (const char* name : {"b", "c", "global_step", "w", "x"}) {
      ASSERT_OK_AND_ASSIGN(const Tensor mapped, reader.map_tensor(name));
      // Two copies would have two addresses.
      EXPECT_EQ(reader.map_tensor(name)->bytes().data(), mapped.bytes().data()) << name << length;
      EXPECT_EQ(reader.get_tensor(name)->bytes(), mapped.bytes());
    }
  }
}

TEST(SaverTest, NoPathFromAStateFileCommandsTheTerminal) {
  ToyRun run;
  run.train_to(1);
  const LogCapture log;
  std::string said;
  const auto ask_everything = [&] {
    const std::string directory = run.dir.path();
    for (const absl::Status& status :
         {latest_checkpoint(directory).status(), CheckpointReader::open(directory).status(),
          list_checkpoints(directory).status(), load_variable(directory, "absent").status(),
          best_checkpoint(directory, "loss", Best::kLowest).status(),
          Restorer(run.variables).restore(directory).status(), pin_checkpoint(directory),
          run.open().restore_latest().status(), repair_checkpoint_state(directory).status()}) {
      said += std::string(status.message());
    }
  };
  const auto name_in_state = [&] {
    set_file_contents(run.dir / "checkpoint", R"(model_checkpoint_path: "\033[2J\302\233m-2")");
  };
  const std::string odd = run.dir / "\x1b[2J\xc2\x9bm-2";
  for (int round = 0; round < (kWindows ? 2 : 4); ++round) {
    // It is missing, then the only one and missing, then damaged, and then without its data. On
    // Windows no file can have that name.
    if (round == 1) {
      ASSERT_OK(remove_checkpoint(run.prefix(1)));
    }
    if (round == 2) set_file_contents(odd + ".index", "damaged");
    if (round == 3) {
      set_file_contents(odd + ".index", file_contents(data_path("tensorflow/basic/model.index")));
    }
    name_in_state();
    ask_everything();
  }
  for (const std::string& text : {said, log.text()}) {
    EXPECT_THAT(text, HasSubstr(R"(\x1b[2J\u009bm-2)"));
    EXPECT_THAT(text, ::testing::Not(::testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\xc2\x9b"))));
  }
}

}  // namespace
}  // namespace tfckpt::test
