// The name that each field of the C++ options has in C. tfckpt/c_api.h lists them.

#ifndef TFCKPT_C_OPTION_NAMES_H_
#define TFCKPT_C_OPTION_NAMES_H_

#include "absl/status/statusor.h"
#include "c/option.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/history.h"
#include "tfckpt/restorer.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/saver.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"

namespace tfckpt::c {

// In C, a saver is told how to resume when it is opened.
struct OpenOptions {
  SaverOptions saver;
  RestoreOptions resume;
};

struct AnnotateOptions {
  Annotation annotation;
  bool unpin = false;
  DirectoryOptions directory;
};

void offer(Option& option, OpenOptions& to);
void offer(Option& option, SaveOptions& to);
void offer(Option& option, RestoreOptions& to);
void offer(Option& option, SafetensorsOptions& to);
void offer(Option& option, ReaderOptions& to);
void offer(Option& option, DirectoryOptions& to);
void offer(Option& option, AnnotateOptions& to);
void offer(Option& option, SummaryWriterOptions& to);

// The defaults, changed by `options`, which may be null.
template <typename Options>
absl::StatusOr<Options> options_from(const tfckpt_option* options) {
  Options result;
  TFCKPT_RETURN_IF_ERROR(Option::read_all(options, [&](Option& option) { offer(option, result); }));
  return result;
}

}  // namespace tfckpt::c

#endif  // TFCKPT_C_OPTION_NAMES_H_
