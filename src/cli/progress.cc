#include "cli/progress.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "cli/figures.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {

absl::Status Progress::advance(uint64_t bytes) {
  if (interrupts_ && interrupts_->received() != 0) return absl::CancelledError("interrupted");
  done_ += std::min(bytes, total_ - done_);
  if (!console_.terminals().err || total_ == 0) return absl::OkStatus();
  if (const Clock::time_point now = Clock::now(); now >= next_draw_) {
    next_draw_ = now + std::chrono::milliseconds(100);
    console_.set_status_line(line(std::chrono::duration<double>(now - start_).count()));
  }
  return absl::OkStatus();
}

LazyTensor Progress::track(LazyTensor tensor) {
  if (holds_strings(tensor.dtype)) {
    tensor.load = [this, load = std::move(tensor.load),
                   bytes = tensor.bytes]() -> absl::StatusOr<Tensor> {
      TFCKPT_RETURN_IF_ERROR(advance(bytes));
      return load();
    };
    return tensor;
  }
  tensor.open = [this, open = std::move(tensor.open)]() -> absl::StatusOr<Stream> {
    TFCKPT_ASSIGN_OR_RETURN(Stream stream, open());
    return make_stream(UINT64_MAX, [this, source = std::move(stream)](MutableBytes out) {
      TFCKPT_RETURN_IF_ERROR(source->read(out));
      return advance(out.size());
    });
  };
  return tensor;
}

std::string Progress::line(double seconds) const {
  constexpr size_t kBarWidth = 20;
  const auto done = static_cast<double>(done_);
  const double fraction = done / static_cast<double>(total_);
  std::string text =
      absl::StrFormat("%s %3.0f%% [%-*s] %s of %s", label_, 100 * fraction, kBarWidth,
                      std::string(static_cast<size_t>(fraction * kBarWidth), '#'),
                      format_bytes(done_), format_bytes(total_));
  if (seconds >= 1 && done_ > 0) {
    absl::StrAppendFormat(&text, ", %.0f s left", seconds / fraction - seconds);
  }
  // A line that wraps could not be redrawn.
  return text.substr(0, console_.terminals().columns - 1);
}

}  // namespace tfckpt::cli
