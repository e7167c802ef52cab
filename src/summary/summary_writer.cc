#include "tfckpt/summary_writer.h"

#include <chrono>
#include <cmath>
#include <limits>
#include <map>
#include <new>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/events/event_encoder.h"
#include "io/files.h"
#include "io/path.h"
#include "os/mutex.h"
#include "summary/event_file.h"
#include "summary/event_queue.h"
#include "summary/series_kind.h"
#include "summary/tags.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/internal/owning_process.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {

// What the copies and scopes of a SummaryWriter share.
struct SummaryStream {
  SummaryStream(EventFile file, std::string directory_path, SummaryWriterOptions writer_options)
      : directory(std::move(directory_path)),
        options(std::move(writer_options)),
        queue(std::move(file), options) {}

  bool inherited() const { return queue.inherited(); }

  const std::string directory;
  const SummaryWriterOptions options;
  EventQueue queue;

  os::Mutex graph_mutex;
  // The graph is written again after a restart, which hides it like any event of a later step.
  std::optional<Graph> graph ABSL_GUARDED_BY(graph_mutex);
  // A graph is written at the step of the latest restart. Of two at one step,
  // TensorBoard's Python loader would show the older.
  int64_t graph_step ABSL_GUARDED_BY(graph_mutex) = 0;
};

namespace {

absl::StatusOr<double> summary_time(const SummaryWriterOptions& options) {
  const double now = time_of_day(options.clock);
  if (std::isfinite(now)) return now;
  return absl::InvalidArgumentError(cat("the summary writer's clock gave ", now));
}

absl::Status check_stream(const SummaryStream* stream) {
  if (stream == nullptr) return absl::FailedPreconditionError("the summary writer was moved from");
  if (!stream->inherited()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      cat("a forked child cannot use its parent's summary writer for ", stream->directory));
}

absl::StatusOr<EventStamp> stamp_event(const SummaryStream* stream, int64_t step) {
  TFCKPT_RETURN_IF_ERROR(check_stream(stream));
  TFCKPT_ASSIGN_OR_RETURN(const double now, summary_time(stream->options));
  return EventStamp{now, step};
}

// Queues the records that `encode` gives.
template <typename Encode>
absl::Status push_encoded(SummaryStream& stream, const Encode& encode, bool essential = false) try {
  TFCKPT_ASSIGN_OR_RETURN(const std::string records, encode());
  return stream.queue.push(records, essential);
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError(cat("not enough memory for an event of ", stream.directory));
}

// Collects the stale tags: those with a point at `first_step` or later, which a restart abandons.
// Earlier restarts are ignored, because TensorBoard's Rust loader ignores them too.
absl::Status find_stale_tags_in(EventReader& reader, int64_t first_step,
                                std::map<std::string, Series::Kind>& stale) {
  while (true) {
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<Event> event, reader.next());
    if (!event) return absl::OkStatus();
    if (event->step < first_step) continue;
    for (const SummaryValue& value : event->values) {
      const Series::Kind kind = series_kind(value);
      if (kind != Series::Kind::kOther && is_utf8(value.tag)) stale.emplace(value.tag, kind);
    }
  }
}

// The writer's own file is left alone while it has no events, because some mounts wait for seconds
// before they refuse to read a file that is being written.
absl::Status find_stale_tags(const SummaryStream& stream, int64_t first_step,
                             std::map<std::string, Series::Kind>& stale) {
  const auto fs = file_system_for(stream.directory, stream.options.file_system);
  TFCKPT_ASSIGN_OR_RETURN(const auto names, list_event_files(*fs, stream.directory));
  const std::string unused = stream.queue.has_written() ? "" : base_name(stream.queue.path());
  for (const std::string& name : names) {
    const std::string path = join_path(stream.directory, name);
    if (name == unused || fs->stat(path).value_or(FileInfo()).is_directory) continue;
    absl::StatusOr<EventReader> reader = EventReader::open(path, {fs});
    if (absl::IsNotFound(reader.status())) continue;
    TFCKPT_RETURN_IF_ERROR(reader.status());
    TFCKPT_RETURN_IF_ERROR(find_stale_tags_in(*reader, first_step, stale));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace internal

SummaryWriter::SummaryWriter(std::shared_ptr<internal::SummaryStream> stream, std::string scope)
    : stream_(std::move(stream)), scope_(std::move(scope)) {}

absl::StatusOr<SummaryWriter> SummaryWriter::open(PathView directory,
                                                  const SummaryWriterOptions& options) try {
  using internal::cat;
  if (!(options.flush_secs >= 0)) {
    return absl::InvalidArgumentError(
        cat("flush_secs must be 0 or more, not ", options.flush_secs));
  }
  if (options.filename_suffix.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return absl::InvalidArgumentError(cat("the filename_suffix ",
                                          internal::quote(options.filename_suffix),
                                          " cannot be part of a file name"));
  }
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(directory, options.file_system);
  TFCKPT_RETURN_IF_ERROR(internal::check_place_to_write(*fs, internal::join_path(directory, "")));
  TFCKPT_ASSIGN_OR_RETURN(const double now, internal::summary_time(options));
  TFCKPT_ASSIGN_OR_RETURN(std::string path, fs->absolute(internal::or_current(directory)));
  TFCKPT_ASSIGN_OR_RETURN(internal::EventFile file,
                          internal::EventFile::create(fs, path, options.filename_suffix, now));
  auto stream = internal::share_until_fork(
      std::make_unique<internal::SummaryStream>(std::move(file), std::move(path), options));
  TFCKPT_RETURN_IF_ERROR(stream->queue.start());
  return SummaryWriter(std::move(stream), "");
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::scalar(std::string_view tag, double value, int64_t step) try {
  TFCKPT_ASSIGN_OR_RETURN(const auto stamp, internal::stamp_event(stream_.get(), step));
  TFCKPT_RETURN_IF_ERROR(internal::check_tag(tag));
  const internal::ScalarRecord record = internal::scalar_record(stamp, scope_, tag, value);
  return stream_->queue.push({record.data(), record.size()});
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::histogram(std::string_view tag, Numbers values, int64_t step) try {
  return write(Summary().histogram(tag, values), step);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::image(std::string_view tag, Numbers pixels, const Shape& shape,
                                  int64_t step, const ImageOptions& options) try {
  return write(Summary().image(tag, pixels, shape, options), step);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::text(std::string_view tag, std::string_view markdown,
                                 int64_t step) try {
  return write(Summary().text(tag, markdown), step);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::write(const Summary& summary, int64_t step) try {
  TFCKPT_ASSIGN_OR_RETURN(const auto stamp, internal::stamp_event(stream_.get(), step));
  if (!summary.empty()) {
    TFCKPT_RETURN_IF_ERROR(internal::push_encoded(
        *stream_, [&] { return internal::summary_record(stamp, scope_, summary.values()); }));
  }
  return summary.status();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::graph(const Graph& graph) try {
  TFCKPT_ASSIGN_OR_RETURN(auto stamp, internal::stamp_event(stream_.get(), 0));
  TFCKPT_RETURN_IF_ERROR(graph.status());
  const os::MutexLock lock(stream_->graph_mutex);
  stream_->graph = graph;
  stamp.step = stream_->graph_step;
  return internal::push_encoded(*stream_, [&] { return internal::graph_record(stamp, graph); });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::graph(const Variables& variables) try {
  TFCKPT_ASSIGN_OR_RETURN(const Graph drawn, Graph::from_variables(variables));
  return graph(drawn);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

SummaryWriter SummaryWriter::scope(std::string_view name) const {
  return {stream_, scope_ + internal::replace_invalid_utf8(internal::scope_prefix(name))};
}

absl::Status SummaryWriter::resume_after(int64_t step) try {
  if (step < 0 || step == std::numeric_limits<int64_t>::max()) {
    return absl::InvalidArgumentError(internal::cat("summaries cannot resume after step ", step));
  }
  TFCKPT_ASSIGN_OR_RETURN(const auto stamp,
                          internal::stamp_event(stream_.get(), step == 0 ? 0 : step + 1));
  // The restart is worth recording even if some stale tags cannot be found.
  absl::Status status = flush();
  std::map<std::string, Series::Kind> stale;
  status.Update(internal::find_stale_tags(*stream_, stamp.step, stale));
  {
    const os::MutexLock lock(stream_->graph_mutex);
    stream_->graph_step = stamp.step;
    const Graph* const drawn = stream_->graph ? &*stream_->graph : nullptr;
    const auto encode = [&]() -> absl::StatusOr<std::string> {
      TFCKPT_ASSIGN_OR_RETURN(std::string marks, internal::restart_records(stamp, stale));
      if (drawn == nullptr) return marks;
      TFCKPT_ASSIGN_OR_RETURN(const auto drawing, internal::graph_record(stamp, *drawn));
      return marks + drawing;
    };
    status.Update(internal::push_encoded(*stream_, encode, /*essential=*/true));
  }
  status.Update(flush());
  return status;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::mark_checkpoint(PathView prefix, int64_t step) try {
  TFCKPT_ASSIGN_OR_RETURN(const auto stamp, internal::stamp_event(stream_.get(), step));
  absl::Status status = internal::push_encoded(*stream_, [&] {
    return internal::checkpoint_record(stamp, internal::replace_invalid_utf8(prefix));
  });
  status.Update(stream_->queue.start_flush(std::chrono::seconds(0)));
  return status;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::flush() try {
  TFCKPT_RETURN_IF_ERROR(internal::check_stream(stream_.get()));
  return stream_->queue.flush();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::start_flush() try {
  TFCKPT_RETURN_IF_ERROR(internal::check_stream(stream_.get()));
  return stream_->queue.start_flush(std::chrono::seconds(1));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status SummaryWriter::close() try {
  TFCKPT_RETURN_IF_ERROR(internal::check_stream(stream_.get()));
  return stream_->queue.close();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

std::string SummaryWriter::path() const {
  return internal::check_stream(stream_.get()).ok() ? stream_->queue.path() : "";
}

}  // namespace tfckpt
