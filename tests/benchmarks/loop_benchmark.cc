// benchmark_loop DIR: what an iteration of MonitoredSession costs when no hook is due.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "scaled.h"
#include "tfckpt/tfckpt.h"

namespace {

constexpr int64_t kNever = int64_t{1} << 40;
const int64_t kIterations = bench::scaled(1000000);
constexpr size_t kRounds = 7;

void add_every_periodic_hook(tfckpt::SessionOptions& options) {
  const std::vector<std::string> names = {"loss"};
  tfckpt::ValidationOptions validation;
  validation.every_n_steps = kNever;
  options.hooks = {
      std::make_shared<tfckpt::NanTensorHook>(),
      std::make_shared<tfckpt::LoggingTensorHook>(names, tfckpt::every_steps(kNever)),
      std::make_shared<tfckpt::ProgressBarHook>(),
      std::make_shared<tfckpt::PrintTensor>(names, kNever),
      std::make_shared<tfckpt::CaptureVariable>("loss", kNever),
      std::make_shared<tfckpt::ValidationMonitor>([] { return tfckpt::Metrics(); }, validation),
      std::make_shared<tfckpt::ExportMonitor>(kNever, options.checkpoint_dir + "/export"),
  };
}

// The median, in nanoseconds, of should_stop() and run() with a body that only reports.
absl::StatusOr<double> time_iterations(const tfckpt::SessionOptions& options) {
  std::vector<float> weights(1000);
  tfckpt::Variables variables;
  variables.add("weights", weights);
  TFCKPT_ASSIGN_OR_RETURN(auto session, tfckpt::MonitoredSession::open(variables, options));
  std::vector<double> rounds;
  while (rounds.size() < kRounds) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < kIterations; ++i) {
      if (session.should_stop()) return absl::CancelledError(session.context().stop_message());
      TFCKPT_RETURN_IF_ERROR(session.run([&](tfckpt::Step& step) {
        step.scalar("loss", i);
        step.scalar("accuracy", 0.5);
        step.histogram("weights", weights);
      }));
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    rounds.push_back(took.count() / static_cast<double>(kIterations));
  }
  TFCKPT_RETURN_IF_ERROR(session.close());
  std::sort(rounds.begin(), rounds.end());
  return rounds[kRounds / 2];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: benchmark_loop DIR\n";
    return 2;
  }
  tfckpt::set_log_sink([](tfckpt::LogLevel, std::string_view) {});
  for (const bool every_hook : {false, true}) {
    tfckpt::SessionOptions options;
    options.checkpoint_dir = std::string(argv[1]) + (every_hook ? "/every_hook" : "/built_in");
    options.save_summaries_steps = options.log_step_count_steps = kNever;
    if (every_hook) add_every_periodic_hook(options);
    const absl::StatusOr<double> nanoseconds = time_iterations(options);
    if (!nanoseconds.ok()) {
      std::cerr << nanoseconds.status() << '\n';
      return 1;
    }
    absl::PrintF("%2d hooks: %4.0f ns an iteration\n", 3 + options.hooks.size(), *nanoseconds);
  }
  return 0;
}
