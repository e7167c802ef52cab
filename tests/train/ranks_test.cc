// Sessions in a group. The thread group fails a test in which a rank would hang.

#include <atomic>
#include <csignal>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/thread_group.h"
#include "train/trainer.h"

namespace tfckpt::test {
namespace {

class RanksTest : public ::testing::TestWithParam<bool> {
 protected:
  static constexpr int kRanks = 3;

  void on_ranks(const std::function<void(Trainer& job, int rank)>& rank_main) {
    ThreadGroupOptions group_options;
    group_options.allows_background_calls = GetParam();
    run_ranks(
        kRanks,
        [&](const std::shared_ptr<ProcessGroup>& group) {
          Trainer job(disk.fs);
          job.options.group = group;
          job.options.save_checkpoint_steps = 3;
          job.options.last_step = 20;
          job.options.stop_signals = {};
          rank_main(job, group->rank());
        },
        group_options);
  }

  LogCapture log;
  Trainer disk;
};

INSTANTIATE_TEST_SUITE_P(BackgroundCalls, RanksTest, ::testing::Bool());

TEST_P(RanksTest, AllFollowTheSaversScheduleAsTheChiefTimesIt) {
  on_ranks([&](Trainer& job, int rank) {
    job.options.saver.schedule.every_secs = 6;
    EXPECT_ERROR(job.open(), kInvalidArgument, "saver.schedule", "save_checkpoint_steps");
    job.options.save_checkpoint_steps.reset();
    job.options.background_saves = false;
    job.options.saver.clock = [&job, rank] { return job.now * (1 + rank); };
    const auto recorder = job.add<Recorder>();
    EXPECT_OK(job.train());
    EXPECT_EQ(recorder->saved, (Steps{0, 7, 13, 19, 20}));
  });
}

TEST_P(RanksTest, AllSaveAndResumeWhileOnlyTheChiefReports) {
  for (const int64_t last : {4, 7}) {
    on_ranks([&](Trainer& job, int) {
      job.options.last_step = last;
      job.options.save_summaries_steps = 1;
      const auto recorder = job.add<Recorder>();
      job.add<PrintTensor>(Lines{"w"}, 100, 0);
      EXPECT_OK(job.train());
      EXPECT_EQ(job.w, last);
      EXPECT_EQ(recorder->saved, last == 4 ? (Steps{0, 3, 4}) : (Steps{6, 7}));
    });
  }
  EXPECT_EQ(lines_with(disk.fs->names(kRunDir), "tfevents").size(), 2U);
  EXPECT_EQ(lines_with(disk.events(), "loss").size(), 7U);
  EXPECT_EQ(lines_with(log, "Step "), (Lines{"Step 4: w = 4.0", "Step 7: w = 7.0"}));
  EXPECT_EQ(lines_with(log, "resuming").size(), 1U);
}

TEST_P(RanksTest, ASaverOnTheChiefAloneIsRefusedByAll) {
  on_ranks([](Trainer& job, int rank) {
    HookList hooks(job.variables, internal::loop_options_of(job.options));
    ASSERT_OK(hooks.begin());
    std::optional<Saver> saver;
    if (rank == 0) saver = Saver::open(job.variables, "/run/m", job.options.saver).value();
    EXPECT_ERROR(hooks.after_restore({}, saver ? &*saver : nullptr), kFailedPrecondition,
                 "only some ranks have a Saver");
    EXPECT_OK(hooks.end());
  });
  EXPECT_EQ(disk.checkpoints(), Steps{});
}

TEST_P(RanksTest, TwoDifferentGroupsAreRefused) {
  on_ranks([](Trainer& job, int) {
    job.options.saver.group = job.options.group->duplicate().value();
    EXPECT_ERROR(job.open(), kInvalidArgument, "saver.group");
  });
}

TEST_P(RanksTest, ValidationRunsOnEveryRankOnRequestAndTheChiefsResultCounts) {
  for (const bool everywhere : {false, true}) {
    on_ranks([&](Trainer& job, int rank) {
      job.options.checkpoint_dir = everywhere ? "/all" : "/chief";
      ValidationOptions validation;
      validation.every_n_steps = 10;
      validation.evaluate_on_all_ranks = everywhere;
      int calls = 0;
      const auto evaluate = [&] { return Metrics{{"loss", 10 * rank + ++calls}}; };
      const auto monitor = job.add<ValidationMonitor>(evaluate, validation);
      EXPECT_OK(job.train());
      EXPECT_EQ(calls, everywhere || rank == 0 ? 2 : 0);
      EXPECT_EQ(monitor->best_value(), 1);
    });
  }
}

TEST_P(RanksTest, OneRanksClockSavesAll) {
  on_ranks([](Trainer& job, int rank) {
    job.options.save_checkpoint_steps.reset();
    job.options.save_checkpoint_secs = 100;
    job.options.background_saves = false;
    job.options.last_step = 8;
    const auto recorder = job.add<Recorder>();
    EXPECT_OK(job.train([&](Step& step) {
      if (rank == 2 && step.number() == 5) job.now += 100;
      return absl::OkStatus();
    }));
    EXPECT_EQ(recorder->saved, (Steps{0, 5, 8}));
  });
}

TEST_P(RanksTest, OneRanksStopRequestStopsAll) {
  for (const char* call : {"step_begin@4", "step_end@5", "post_step@7"}) {
    on_ranks([&](Trainer& job, int rank) {
      if (rank == 1) {
        job.options.hooks = {hook_at(call, [](RunContext& run) {
          run.request_stop("enough");
          return absl::OkStatus();
        })};
      }
      EXPECT_OK(job.train());
      EXPECT_EQ(job.final_step, std::string(call).back() - '0');
      EXPECT_EQ(job.message, "rank 1: enough");
    });
  }
  EXPECT_EQ(disk.checkpoints(), (Steps{3, 4, 5, 6, 7}));
}

TEST_P(RanksTest, OneRanksSignalStopsAll) {
  on_ranks([](Trainer& job, int rank) {
    // The threads share the process's signals, so only this rank listens.
    if (rank == 2) job.options.stop_signals = {SIGTERM};
    EXPECT_OK(job.train([&](Step& step) {
      if (rank == 2 && step.number() == 4) std::raise(SIGTERM);
      return absl::OkStatus();
    }));
    EXPECT_EQ(job.final_step, 4);
    EXPECT_EQ(job.reason, StopReason::kSignal);
  });
  EXPECT_EQ(disk.checkpoints(), (Steps{0, 3, 4}));
}

TEST_P(RanksTest, OneRanksNanIsSavedByNone) {
  for (const bool in_loss : {true, false}) {
    on_ranks([&](Trainer& job, int rank) {
      job.add<NanTensorHook>("loss", NanTensorOptions{/*fail_on_nan_loss=*/false});
      EXPECT_OK(job.train([&](Step& step) {
        if (rank != 1 || step.number() != 6) return absl::OkStatus();
        if (in_loss) step.scalar("loss", std::numeric_limits<double>::quiet_NaN());
        if (!in_loss) job.w = std::numeric_limits<float>::quiet_NaN();
        return absl::OkStatus();
      }));
      EXPECT_EQ(job.final_step, 6);
      EXPECT_EQ(job.reason, StopReason::kRejected);
    });
    EXPECT_EQ(disk.checkpoints(), (Steps{0, 3}));
  }
}

TEST_P(RanksTest, OneRanksFailureOrExceptionReachesAll) {
  for (const std::string place : {"begin@0", "init_fn", "after_restore@0", "step_begin@6", "body",
                                  "step_end@6", "post_step@6", "before_save@6"}) {
    for (const bool throws : {false, true}) {
      SCOPED_TRACE(place + (throws ? " throws" : " fails"));
      std::atomic<int> exceptions = 0;
      on_ranks([&](Trainer& job, int rank) {
        const auto fail = [&]() -> absl::Status {
          if (rank != 1) return absl::OkStatus();
          if (throws) throw std::runtime_error("boom");
          return absl::DataLossError("boom");
        };
        job.options.hooks = {hook_at(place, [&](RunContext&) { return fail(); })};
        if (place == "init_fn") job.options.init_fn = fail;
        try {
          const absl::Status status = job.train([&](Step& step) {
            return place == "body" && step.number() == 6 ? fail() : absl::OkStatus();
          });
          EXPECT_TRUE(is_error(status,
                               throws ? absl::StatusCode::kUnknown : absl::StatusCode::kDataLoss,
                               {rank == 1 ? "" : "rank 1: ", throws ? "exception" : "boom"}));
        } catch (const std::runtime_error&) {
          ++exceptions;
        }
      });
      EXPECT_EQ(exceptions, throws ? 1 : 0);
      const bool trained = place == "body" || place.back() == '6';
      EXPECT_EQ(disk.checkpoints(), trained ? (Steps{0, 3}) : Steps{});
    }
  }
}

TEST_P(RanksTest, ARankThatClosesEarlyStopsTheOthersAtItsStep) {
  on_ranks([](Trainer& job, int rank) {
    ASSERT_OK_AND_ASSIGN(auto session, job.open());
    while (!session.should_stop() && !(rank == 1 && job.iterations == 4)) {
      ASSERT_OK(job.step(session));
    }
    EXPECT_OK(session.close());
    EXPECT_EQ(job.iterations, 4);
  });
  EXPECT_EQ(disk.checkpoints(), (Steps{0, 3, 4}));
}

TEST_P(RanksTest, AnExceptionBetweenStepsFailsTheOthers) {
  on_ranks([](Trainer& job, int rank) {
    if (rank != 0) {
      EXPECT_ERROR(job.train(), kUnknown, "rank 0: an exception");
      return;
    }
    const auto leave = [&] {
      ASSERT_OK_AND_ASSIGN(auto session, job.open());
      while (job.iterations < 4) ASSERT_OK(job.step(session));
      throw std::runtime_error("boom");
    };
    EXPECT_THROW(leave(), std::runtime_error);
  });
  EXPECT_EQ(disk.checkpoints(), (Steps{0, 3}));
}

TEST_P(RanksTest, RanksThatDisagreeOnTheStepFail) {
  on_ranks([](Trainer& job, int rank) {
    job.use_stride(rank == 2 ? 2 : 1);
    EXPECT_ERROR(job.train(), kFailedPrecondition, "disagree on the global step", "1 to 2");
  });
  EXPECT_EQ(disk.checkpoints(), Steps{0});
}

TEST_P(RanksTest, InputMustRunOutOnAllRanksAtOnce) {
  for (const bool on_all : {false, true}) {
    on_ranks([&](Trainer& job, int rank) {
      const absl::Status status = job.train([&](Step& step) {
        return step.number() == 5 && (on_all || rank == 1) ? absl::OutOfRangeError("end")
                                                           : absl::OkStatus();
      });
      EXPECT_EQ(status.code(),
                on_all ? absl::StatusCode::kOk : absl::StatusCode::kFailedPrecondition);
      EXPECT_EQ(job.final_step, 4);
    });
    EXPECT_EQ(disk.checkpoints().back(), on_all ? 4 : 3);
  }
}

TEST_P(RanksTest, TheChiefValidatesAndAllStopEarly) {
  std::atomic<int> evaluations = 0;
  for (int launch = 0; launch < 2; ++launch) {
    on_ranks([&](Trainer& job, int) {
      ValidationOptions options;
      options.every_n_steps = 2;
      options.early_stopping_rounds = 4;
      options.check_interval_secs = 1;
      const auto monitor = job.add<ValidationMonitor>(
          [&] {
            ++evaluations;
            return Metrics{{"loss", (job.w - 4) * (job.w - 4)}};
          },
          options);
      EXPECT_OK(job.train());
      EXPECT_EQ(job.final_step, 8);
      EXPECT_EQ(monitor->best_step(), 4);
    });
    EXPECT_EQ(evaluations, 4);
  }
}

TEST_P(RanksTest, TheChiefExportsEveryRanksPart) {
  on_ranks([](Trainer& job, int rank) {
    std::vector<int32_t> part = {10 * rank};
    job.variables.add_slice("table", part, {kRanks}, {{rank}, {1}});
    job.options.last_step = 5;
    job.add<ExportMonitor>(4, "/export");
    EXPECT_OK(job.train([&](Step&) { return ++part[0], absl::OkStatus(); }));
  });
  ASSERT_EQ(disk.fs->names("/export"), (Lines{"00000004", "00000005"}));
  ReaderOptions reading;
  reading.file_system = disk.fs;
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open("/export/00000004", reading));
  EXPECT_EQ(*reader.get_tensor("table")->to_vector<int32_t>(), (std::vector{4, 14, 24}));
}

TEST_P(RanksTest, AFailedValidationFailsAll) {
  on_ranks([](Trainer& job, int) {
    job.add<ValidationMonitor>([] { return absl::NotFoundError("no test set"); });
    EXPECT_ERROR(job.train(), kNotFound, "no test set");
  });
}

}  // namespace
}  // namespace tfckpt::test
