// The summary writer's calls.

#include <memory>
#include <utility>

#include "c/calls.h"
#include "c/option_names.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"

struct tfckpt_summary_writer {
  tfckpt::SummaryWriter writer;
};

namespace tfckpt::c {

TFCKPT_C_API int tfckpt_summary_writer_open(const char* directory, const tfckpt_option* options,
                                            tfckpt_summary_writer** writer) {
  return call({{"directory", directory}, {"writer", cleared(writer)}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<SummaryWriterOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(SummaryWriter opened, SummaryWriter::open(directory, parsed));
    *writer = new tfckpt_summary_writer{std::move(opened)};
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_summary_writer_close(tfckpt_summary_writer* writer) {
  const std::unique_ptr<tfckpt_summary_writer> owner(writer);
  return writer != nullptr ? call({}, [&] { return writer->writer.close(); }) : TFCKPT_OK;
}

TFCKPT_C_API int tfckpt_summary_writer_resume_after(tfckpt_summary_writer* writer, int64_t step) {
  return call({{"writer", writer}}, [&] { return writer->writer.resume_after(step); });
}

TFCKPT_C_API int tfckpt_summary_writer_scalar(tfckpt_summary_writer* writer, const char* tag,
                                              double value, int64_t step) {
  return call({{"writer", writer}, {"tag", tag}},
              [&] { return writer->writer.scalar(tag, value, step); });
}

TFCKPT_C_API int tfckpt_summary_writer_flush(tfckpt_summary_writer* writer) {
  return call({{"writer", writer}}, [&] { return writer->writer.flush(); });
}

}  // namespace tfckpt::c
