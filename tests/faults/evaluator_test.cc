// An evaluator annotates while a Saver commits on the same storage, in every interleaving.

#include <atomic>
#include <cerrno>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/scenarios.h"
#include "faults/survey.h"
#include "store/ledger_file.h"
#include "support/simulated_bucket.h"
#include "support/testing.h"
#include "tfckpt/history.h"

namespace tfckpt::test {
namespace {

// A run with steps 2 and 3, whose next save gives up step 2.
struct Scene {
  Scene() {
    job.trainer.options.max_to_keep = 2;
    EXPECT_OK(job.trainer.start());
    EXPECT_OK(job.trainer.train(1, 3));
  }

  absl::Status annotate(int64_t step, const Annotation& annotation) const {
    return annotate_checkpoint(job.trainer.prefix(step), annotation, {"checkpoint", job.fs});
  }
  absl::Status pin_second() const { return annotate(2, {{{"loss", 7}}, true}); }
  std::string held() const { return survey(job.fs, kRunDirectory).value_or("no survey"); }

  // A pin is either acknowledged and kept, or refused as too late.
  void expect_kept_or_refused(const absl::Status& pinned, const std::string& others) const {
    EXPECT_TRUE(pinned.ok() || absl::IsNotFound(pinned)) << pinned;
    EXPECT_EQ(held(), (pinned.ok() ? "[2p=7] " : "") + others) << pinned;
  }

  LogCapture log;
  Job job{{}, {}, SavePath::kSync};
};

// Calls `meddle` before the operation that follows `count` more, and gives whether there was one.
bool interrupt(SimulatedFileSystem& fs, int64_t count, const std::function<void()>& operation,
               const std::function<void()>& meddle) {
  bool reached = false;
  fs.set_hook([&, at = fs.operations() + count](const FileOperation& next) {
    if (next.number == at) reached = (meddle(), true);
    return std::nullopt;
  });
  operation();
  fs.clear_faults();
  return reached;
}

// What a new job makes of a disk that a crash has left.
std::string after_recovery(SimulatedDisk disk) {
  Job job({}, std::move(disk), SavePath::kSync);
  job.trainer.options.max_to_keep = 1;
  EXPECT_OK(job.trainer.start());
  const absl::StatusOr<std::string> held = save_once_more(job);
  return held.ok() ? *held : held.status().ToString();
}

TEST(EvaluatorTest, APinAtAnyMomentOfASaveIsKeptOrRefusedThroughAnyCrash) {
  int kept = 0;
  int refused = 0;
  for (int64_t at = 0; !HasFailure(); ++at) {
    SCOPED_TRACE(at);
    Scene scene;
    SimulatedFileSystem& fs = *scene.job.fs;
    absl::Status pinned;
    std::vector<SimulatedDisk> since_pin;
    const int64_t first = fs.operations();
    fs.set_hook([&](const FileOperation& next) {
      if (next.number == first + at) {
        pinned = scene.pin_second();
        since_pin.push_back(fs.disk());
      } else if (!since_pin.empty() && next.is_sync()) {
        since_pin.push_back(fs.disk());
      }
      return std::nullopt;
    });
    ASSERT_OK(scene.job.trainer.save(4));
    fs.clear_faults();
    if (since_pin.empty()) break;
    scene.expect_kept_or_refused(pinned, "3 4*");
    EXPECT_THAT(stray_files(fs.names(kRunDirectory)), ::testing::IsEmpty());
    ++(pinned.ok() ? kept : refused);
    for (size_t i = 0; pinned.ok() && i < since_pin.size(); i += exhaustive() ? 1 : 3) {
      EXPECT_EQ(after_recovery(since_pin[i]), "[2p=7] 99*");
      for (SimulatedDisk& disk : since_pin[i].power_cut_outcomes(exhaustive() ? 64 : 2))
        EXPECT_EQ(after_recovery(std::move(disk)), "[2p=7] 99*");
    }
  }
  EXPECT_GT(kept, 0);
  EXPECT_GT(refused, 0);
}

TEST(EvaluatorTest, APinHoldsWhenTheSaveBesideItFails) {
  for (int64_t at = 0; !HasFailure(); ++at) {
    SCOPED_TRACE(at);
    Scene scene;
    std::optional<absl::Status> pinned;
    scene.job.fs->set_hook([&, at = scene.job.fs->operations() + at](const FileOperation& next) {
      if (next.number == at) pinned = scene.pin_second();
      const bool commits =
          next.kind == FileOperation::kRename && absl::EndsWith(next.path, "/checkpoint");
      return commits ? std::optional(Fault{EIO}) : std::nullopt;
    });
    EXPECT_ERROR(scene.job.trainer.save(4), kUnavailable);
    scene.job.fs->clear_faults();
    if (!pinned) break;
    EXPECT_OK(*pinned);
    EXPECT_EQ(save_once_more(scene.job).value_or(""), "[2p=7] 3 99*");
  }
}

// The evaluator falls asleep before its operation `stall`. It wakes before the Saver's operation
// `wake`, or after the save. Gives how many operations each has made.
std::pair<int64_t, int64_t> take_turns(int64_t stall, int64_t wake) {
  SCOPED_TRACE(absl::StrCat("asleep before ", stall, ", awake before ", wake));
  Scene scene;
  std::promise<void> asleep;
  std::promise<void> awake;
  std::future<absl::Status> evaluator;
  absl::Status pinned;
  const auto finish_evaluator = [&] {
    if (!evaluator.valid()) return;
    awake.set_value();
    pinned = evaluator.get();
  };
  int64_t own = 0;
  int64_t savers = 0;
  scene.job.fs->set_hook([&, saver = std::this_thread::get_id()](const FileOperation& /*next*/) {
    if (std::this_thread::get_id() == saver) {
      if (savers++ == wake) finish_evaluator();
    } else if (own++ == stall) {
      asleep.set_value();
      awake.get_future().wait();
    }
    return std::nullopt;
  });
  evaluator = std::async(std::launch::async, [&] {
    absl::Status status = scene.pin_second();
    if (own <= stall) asleep.set_value();
    return status;
  });
  asleep.get_future().wait();
  EXPECT_OK(scene.job.trainer.save(4));
  const int64_t saved_in = savers;
  finish_evaluator();
  scene.job.fs->clear_faults();
  scene.expect_kept_or_refused(pinned, "3 4*");
  return {own, saved_in};
}

TEST(EvaluatorTest, OneThatStopsInMidCallNeitherHoldsUpASaveNorUndoesIt) {
  constexpr int64_t kNever = 1 << 20;
  const int64_t calls = take_turns(kNever, kNever).first;
  const int64_t saves = take_turns(0, kNever).second;
  ASSERT_GT(calls, 10);
  for (int64_t stall = 0; stall < calls && !HasFailure(); ++stall) {
    // Its last operations are those that change the ledger.
    const int64_t stride = exhaustive() || stall + 6 >= calls ? 1 : 23;
    for (int64_t wake = stall % stride; wake <= saves && !HasFailure(); wake += stride)
      take_turns(stall, wake);
    take_turns(stall, kNever);
  }
}

TEST(EvaluatorTest, ATrainerCanRestartAndSaveAtAnyMomentOfAnAnnotation) {
  for (int64_t at = 0; !HasFailure(); ++at) {
    SCOPED_TRACE(at);
    Scene scene;
    Trainer& trainer = scene.job.trainer;
    trainer.stop();
    absl::Status pinned;
    const auto restart = [&] {
      EXPECT_OK(trainer.start());
      EXPECT_OK(trainer.train(4, 5));
    };
    if (!interrupt(
            *scene.job.fs, at, [&] { pinned = scene.pin_second(); }, restart))
      break;
    scene.expect_kept_or_refused(pinned, "4 5*");
  }
}

TEST(EvaluatorTest, TwoEvaluatorsLoseNothingOfEachOthers) {
  for (int64_t at = 0; !HasFailure(); ++at) {
    SCOPED_TRACE(at);
    const Scene scene;
    if (!interrupt(
            *scene.job.fs, at,
            [&] {
              EXPECT_OK(scene.annotate(2, {{{"a", 1}}}));
            },
            [&] {
              EXPECT_OK(scene.annotate(2, {{{"b", 2}}, true}));
            }))
      break;
    EXPECT_EQ(scene.held(), "2p=1=2 3*");
  }
}

TEST(EvaluatorTest, APinOfACheckpointThatIsBeingSavedOverFailsOrStopsTheSave) {
  for (int64_t at = 0; !HasFailure(); ++at) {
    SCOPED_TRACE(at);
    Scene scene;
    Trainer& trainer = scene.job.trainer;
    ASSERT_OK(trainer.saver().rewind_to(trainer.prefix(2)));
    absl::Status saved;
    absl::Status pinned;
    std::string then;
    const auto pin = [&] {
      pinned = scene.annotate(3, {{}, true});
      then = stored_version(scene.job.fs, trainer.prefix(3)).value_or("");
    };
    if (!interrupt(
            *scene.job.fs, at, [&] { saved = trainer.save(3, 1); }, pin))
      break;
    EXPECT_TRUE(saved.ok() || pinned.ok()) << saved << pinned;
    EXPECT_EQ(scene.held(), !pinned.ok() ? "2 3'*" : then == "3" ? "2* [3p]" : "2 3'p*");
  }
}

TEST(EvaluatorTest, OfTwoSwapsOneWinsThoughASaverSkipsListingALargeDirectory) {
  for (const bool saver_is_interrupted : {false, true}) {
    for (int64_t at = 0; !HasFailure(); ++at) {
      SCOPED_TRACE(absl::StrCat(saver_is_interrupted, " ", at));
      const auto fs = std::make_shared<SimulatedFileSystem>();
      const internal::RunDirectory place{fs, "/", "checkpoint"};
      internal::LedgerFile saver(place, internal::Role::kSaver);
      internal::LedgerFile evaluator(place, internal::Role::kAnnotator);
      saver.note_file_count(20000);
      ASSERT_OK(saver.swap("", "first"));
      ASSERT_OK(saver.swap("first", "second", [](const std::vector<std::string>& listed) {
        EXPECT_THAT(listed, ::testing::IsEmpty());
        return absl::OkStatus();
      }));
      absl::Status saved;
      absl::Status annotated;
      const std::function<void()> save = [&] { saved = saver.swap("second", "saved"); };
      const std::function<void()> annotate = [&] {
        annotated = evaluator.swap("second", "annotated");
      };
      if (!(saver_is_interrupted ? interrupt(*fs, at, save, annotate)
                                 : interrupt(*fs, at, annotate, save)))
        break;
      EXPECT_NE(saved.ok(), annotated.ok()) << saved << annotated;
      EXPECT_EQ(saver.read().value_or(""), saved.ok() ? "saved" : "annotated");
    }
  }
}

TEST(EvaluatorTest, ASaveInALargeDirectoryPrunesAndHeedsAPin) {
  Scene scene;
  for (int i = 0; i < 1000; ++i)
    ASSERT_OK(scene.job.fs->create(absl::StrCat(kRunDirectory, "/", i, ".png")));
  ASSERT_OK(scene.job.trainer.save(4));
  ASSERT_OK(scene.annotate(3, {{}, true}));
  ASSERT_OK(scene.job.trainer.train(5, 6));
  EXPECT_EQ(scene.held(), "[3p] 5 6*");
  EXPECT_EQ(stray_files(scene.job.fs->names(kRunDirectory)).size(), 1000);
}

// Before each of the Saver's swaps an annotation begins, and wins unless it stands back.
TEST(EvaluatorTest, InABucketTheyStandBackForASaverThatHasLost) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  std::atomic<bool> waits{false};
  const std::string theirs = bucket->connect("evaluator", [&](const BucketRequest& request) {
    if (absl::StrContains(request.key, "claim")) waits = true;
    return Delivery::kAnswered;
  });
  bool meddles = false;
  std::vector<std::future<absl::Status>> annotations;
  Trainer trainer(nullptr, bucket->connect("saver", [&](const BucketRequest& request) {
    if (request.kind != "put" || !absl::EndsWith(request.key, ".ledger") || !meddles || waits)
      return Delivery::kAnswered;
    const auto& annotation = annotations.emplace_back(std::async(std::launch::async, [&] {
      return annotate_checkpoint(theirs + "/run/m-1", {{{"loss", 7}}});
    }));
    while (!waits &&
           annotation.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    }
    return Delivery::kAnswered;
  }) + "/run/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  meddles = true;
  EXPECT_OK(trainer.save(2));
  for (auto& annotation : annotations) EXPECT_OK(annotation.get());
  EXPECT_EQ(annotations.size(), 2);
  trainer.stop();
  EXPECT_EQ(survey(nullptr, theirs + "/run").value_or(""), "1=7 2*");
  EXPECT_THAT(stray_files(bucket->names("run/")), ::testing::IsEmpty());
}

TEST(EvaluatorTest, ManyThatNeverPauseCannotFailASave) {
  Scene scene;
  ASSERT_OK(scene.pin_second());
  std::atomic<bool> done{false};
  std::vector<std::future<double>> evaluators;
  for (const char* metric : {"a", "b", "c"}) {
    evaluators.push_back(std::async(std::launch::async, [&, metric] {
      double count = 0;
      while (!done || count == 0) EXPECT_OK(scene.annotate(2, {{{metric, ++count}}}));
      return count;
    }));
  }
  EXPECT_OK(scene.job.trainer.train(4, 30));
  done = true;
  std::string expected = "[2p";
  for (auto& evaluator : evaluators) absl::StrAppend(&expected, "=", evaluator.get());
  EXPECT_EQ(scene.held(), expected + "=7] 29 30*");
}

}  // namespace
}  // namespace tfckpt::test
