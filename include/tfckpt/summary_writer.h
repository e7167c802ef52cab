// Writes the event files that TensorBoard reads.

#ifndef TFCKPT_SUMMARY_WRITER_H_
#define TFCKPT_SUMMARY_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/graph.h"
#include "tfckpt/path.h"
#include "tfckpt/shape.h"
#include "tfckpt/summary.h"

namespace tfckpt {

namespace internal {
struct SummaryStream;
}  // namespace internal

// For SummaryWriter::open.
struct SummaryWriterOptions {
  // An event goes to the file at most this many seconds after it was recorded,
  // even if no other follows. From then on TensorBoard sees it, and it survives
  // a killed process. This timer does not use `clock`.
  double flush_secs = 2;

  // How much may wait for a slow disk. One event of any size always fits.
  size_t max_pending_bytes = size_t{32} << 20;
  // Past that, an event is dropped with ResourceExhausted, or with this its call
  // waits for as long as the disk makes no error.
  bool wait_when_full = false;

  // Appended to the name of the event file.
  std::string filename_suffix;

  // The time of an event, in seconds since the Unix epoch; the system's if empty.
  // Called on the thread that records the event.
  std::function<double()> clock;

  std::shared_ptr<FileSystem> file_system;
};

// Recording an event encodes it and leaves the disk to a background thread. An
// error of that thread is returned once, by the next call, whose own event is
// still taken; what could not be written is tried again later.
//
// Copies and scopes share one file, which the last of them closes. Any number of
// threads may use them, but not a forked child. Keep one open writer for each
// directory, and let the steps of each tag increase.
//
// If the file is deleted or cannot be synced, a new one begins. In a bucket each flush sends the
// current file again, and a new one begins at 256 KiB.
class TFCKPT_API SummaryWriter {
 public:
  // Creates `directory` and in it a new event file that sorts after all others.
  static absl::StatusOr<SummaryWriter> open(PathView directory,
                                            const SummaryWriterOptions& options = {});

  // One event each. Summary's methods of the same names describe the values.
  absl::Status scalar(std::string_view tag, double value, int64_t step);
  absl::Status histogram(std::string_view tag, Numbers values, int64_t step);
  absl::Status image(std::string_view tag, Numbers pixels, const Shape& shape, int64_t step,
                     const ImageOptions& options = {});
  absl::Status text(std::string_view tag, std::string_view markdown, int64_t step);

  // One event with all the values of `summary`. If that has a mistake, the other
  // values are written and the mistake is returned.
  absl::Status write(const Summary& summary, int64_t step);

  // Sets the run's graph. The second form draws Graph::from_variables.
  absl::Status graph(const Graph& graph);
  absl::Status graph(const Variables& variables);

  // A writer to the same file that puts "<name>/" before every tag.
  SummaryWriter scope(std::string_view name) const;

  // Hides from TensorBoard every point after `step` that this directory holds so far, or every
  // point at all if `step` is 0, so that the curves go on cleanly. Call it with the restored step
  // after each restore, fresh starts included. It reads the directory's event files and flushes. No
  // file is changed or deleted.
  absl::Status resume_after(int64_t step);

  // Notes that the checkpoint `prefix` holds `step`, and begins a flush.
  absl::Status mark_checkpoint(PathView prefix, int64_t step);

  // Returns once every event so far survives a power cut.
  absl::Status flush();

  // Begins a flush, and waits (1 s at most) only until the events would survive a kill.
  absl::Status start_flush();

  // Flushes and closes the file, for all copies. Later events get
  // FailedPrecondition, and a second close does nothing. Without it, an error
  // at the end is only logged.
  absl::Status close();

  // The event file now being written.
  std::string path() const;

 private:
  SummaryWriter(std::shared_ptr<internal::SummaryStream> stream, std::string scope);

  std::shared_ptr<internal::SummaryStream> stream_;
  // Empty, or ends with a slash.
  std::string scope_;
};

}  // namespace tfckpt

#endif  // TFCKPT_SUMMARY_WRITER_H_
