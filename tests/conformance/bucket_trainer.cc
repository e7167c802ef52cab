// bucket_trainer URL LAST_STEP LIFE [SUMMARY_URL]
//
// A trainer to be killed. Every element of its variables is 1000 * step + LIFE, so that a mixture
// of two saves shows, even of one step. It prints "resumed STEP", and "saved STEP" for each commit.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "tfckpt/saver.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"

namespace {

void say(const char* what, int64_t step) {
  std::printf("%s %lld\n", what, static_cast<long long>(step));
  std::fflush(stdout);
}

// Enough for several event files.
absl::Status write_summaries(const std::string& url) {
  TFCKPT_ASSIGN_OR_RETURN(auto writer, tfckpt::SummaryWriter::open(url));
  for (int step = 1; step <= 15000; ++step) {
    TFCKPT_RETURN_IF_ERROR(writer.scalar("loss", step, step));
    if (step % 3000 == 0) TFCKPT_RETURN_IF_ERROR(writer.flush());
  }
  return writer.close();
}

absl::Status train(const std::string& url, int64_t last_step, int64_t life) {
  // 11 MiB, which is three of the smallest parts.
  std::vector<int64_t> weights(11 << 17);
  int64_t bias = 0;
  tfckpt::SaverOptions options;
  options.max_to_keep = 2;
  options.on_commit = [](const tfckpt::SaveReport& save) { say("saved", save.step); };
  tfckpt::Variables variables;
  variables.add("weights", weights).add("bias", bias);
  TFCKPT_ASSIGN_OR_RETURN(auto saver, tfckpt::Saver::open(variables, url + "/m", options));

  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  if (!resumed.skipped.empty()) return resumed.skipped[0].status;
  if (bias / 1000 != resumed.step || weights != std::vector<int64_t>(weights.size(), bias)) {
    return absl::DataLossError("the values of " + resumed.prefix + " are a mixture");
  }
  say("resumed", resumed.step);

  // Every other life saves the step that it resumed again, so that kills also hit a replacement.
  for (int64_t step = std::max<int64_t>(resumed.step + life % 2, 1); step <= last_step; ++step) {
    bias = 1000 * step + life;
    std::fill(weights.begin(), weights.end(), bias);
    TFCKPT_RETURN_IF_ERROR(step % 2 == 0 ? saver.save(step).status() : saver.save_async(step));
  }
  return saver.wait();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  absl::Status status = train(argv[1], std::stoll(argv[2]), std::stoll(argv[3]));
  if (argc > 4) status.Update(write_summaries(argv[4]));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
