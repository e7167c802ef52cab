// tfckpt for C99, and for any language that can call C. Link tfckpt::c, or tfckpt-c by pkg-config.
// The C++ header named above each part has the full contract. A later release only adds functions,
// options and names in lists, so a program need not be recompiled for it.
//
// Errors. A call that returns int gives 0, or a code whose message is in tfckpt_last_error(). It
// sets a handle that it was to make to NULL if it fails. A NULL argument is an error unless its
// comment allows one. Nothing throws or aborts, even when memory runs out.
//
// Ownership. Names, paths, shapes and options are copied during the call. Free each handle once, in
// any order; freeing NULL does nothing. Bound memory stays yours. It must outlive its savers, as
// must a pointer or a count that is bound by its address, and a device's `context`.
//
// Threads. Use a set of variables and its savers from one thread at a time, and no saver in a
// forked child. Any number of threads may share a reader or a summary writer.

#ifndef TFCKPT_C_API_H_
#define TFCKPT_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "tfckpt/version.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors, options and lists

// Abseil's status codes.
enum {
  TFCKPT_OK = 0,
  TFCKPT_CANCELLED = 1,
  TFCKPT_UNKNOWN = 2,
  TFCKPT_INVALID_ARGUMENT = 3,
  TFCKPT_DEADLINE_EXCEEDED = 4,
  TFCKPT_NOT_FOUND = 5,
  TFCKPT_ALREADY_EXISTS = 6,
  TFCKPT_PERMISSION_DENIED = 7,
  TFCKPT_RESOURCE_EXHAUSTED = 8,
  TFCKPT_FAILED_PRECONDITION = 9,
  TFCKPT_ABORTED = 10,
  TFCKPT_OUT_OF_RANGE = 11,
  TFCKPT_UNIMPLEMENTED = 12,
  TFCKPT_INTERNAL = 13,
  TFCKPT_UNAVAILABLE = 14,
  TFCKPT_DATA_LOSS = 15,
  TFCKPT_UNAUTHENTICATED = 16
};

// The message of this thread's last failure, or "". Only its next failure changes it.
const char* tfckpt_last_error(void);

// The library's version, in the form of TFCKPT_VERSION_STRING.
const char* tfckpt_version(void);

// Sends notes and warnings to `sink` instead of standard error; NULL undoes that. It is called from
// any thread, but never from two at once. It must not call a saver or tfckpt_set_log.
enum { TFCKPT_LOG_INFO = 0, TFCKPT_LOG_WARNING = 1, TFCKPT_LOG_ERROR = 2 };
int tfckpt_set_log(void (*sink)(void* context, int level, const char* message), void* context);

// Options are an array that ends with a NULL name; NULL is none. A call refuses a name that is not
// among its own. In C, this makes such an array, which lasts until the end of its block:
//
//   TFCKPT_OPTIONS(TFCKPT_NUMBER("max_to_keep", 3), TFCKPT_TEXT("metadata:commit", commit))
//
// They have the meanings and defaults of the C++ fields. Repeat one to make a list. Each call lists
// its own, with the part in capitals yours to fill in.
typedef struct tfckpt_option {
  const char* name;
  const char* text;  // NULL for a number.
  double number;     // 0 or 1 for a flag. Whole numbers are exact up to 2^53.
} tfckpt_option;

// clang-format off
#define TFCKPT_TEXT(name, text) {(name), (text), 0}
#define TFCKPT_NUMBER(name, number) {(name), NULL, (double)(number)}
#ifndef __cplusplus  // Where C++ takes the literal at all, it dies with its statement.
#define TFCKPT_OPTIONS(...) ((const tfckpt_option[]){__VA_ARGS__, {NULL, NULL, 0}})
#endif
// clang-format on

// `size` bytes of any value, and a NUL after them.
typedef struct tfckpt_string {
  const char* data;
  size_t size;
} tfckpt_string;

// A list that the library has made. One "of pairs" has a name, its value, the next name and so on.
// Its numbers are decimal text, with a point in any locale. A name may repeat, and a later release
// may add names.
typedef struct tfckpt_strings {
  const tfckpt_string* items;
  size_t count;
} tfckpt_strings;

// Frees a list that the library gave out, with its strings.
void tfckpt_strings_free(tfckpt_strings* strings);

// ---- Element types (dtype.h)

enum {
  TFCKPT_FLOAT32 = 1,
  TFCKPT_FLOAT64 = 2,
  TFCKPT_INT32 = 3,
  TFCKPT_UINT8 = 4,
  TFCKPT_INT16 = 5,
  TFCKPT_INT8 = 6,
  TFCKPT_STRING = 7,
  TFCKPT_COMPLEX64 = 8,
  TFCKPT_INT64 = 9,
  TFCKPT_BOOL = 10,
  TFCKPT_BFLOAT16 = 14,
  TFCKPT_UINT16 = 17,
  TFCKPT_COMPLEX128 = 18,
  TFCKPT_FLOAT16 = 19,
  TFCKPT_UINT32 = 22,
  TFCKPT_UINT64 = 23,
  TFCKPT_FLOAT8_E5M2 = 24,
  TFCKPT_FLOAT8_E4M3FN = 25
};

// The number of any dtype, these or the rarer ones, by a name such as "int4"; 0 if there is none.
int tfckpt_dtype_from_name(const char* name);

// ---- Variables (variables.h)

// Names bound to your memory. The first mistake in binding is kept, and returned by each later call
// that uses the set. So it is enough to check the call that opens the saver.
typedef struct tfckpt_variables tfckpt_variables;

// NULL if memory runs out, which every call then refuses.
tfckpt_variables* tfckpt_variables_new(void);

// Frees the bindings, but not the memory that they name.
void tfckpt_variables_free(tfckpt_variables* variables);

// Row-major elements. `shape` has `rank` sizes: NULL and 0 for a scalar.
int tfckpt_variables_add(tfckpt_variables* variables, const char* name, int dtype, void* data,
                         const int64_t* shape, size_t rank);

// The same for a buffer that moves, or comes later: each save and restore reads `*data` afresh.
int tfckpt_variables_add_indirect(tfckpt_variables* variables, const char* name, int dtype,
                                  void** data, const int64_t* shape, size_t rank);

// The part of a tensor of shape `whole` that begins at `start` and extends by `shape`. A save needs
// every part. A restore fills a part however the checkpoint was cut.
int tfckpt_variables_add_slice(tfckpt_variables* variables, const char* name, int dtype, void* data,
                               const int64_t* whole, const int64_t* start, const int64_t* shape,
                               size_t rank);
int tfckpt_variables_add_slice_indirect(tfckpt_variables* variables, const char* name, int dtype,
                                        void** data, const int64_t* whole, const int64_t* start,
                                        const int64_t* shape, size_t rank);

// A table that grows: `*rows` rows of shape `row`, in memory from malloc(). A restore calls free()
// on `*data`, and leaves there a buffer that holds just the stored rows. You free the last one.
// Tables may share `rows`; a restore that would leave them with different numbers is refused.
int tfckpt_variables_add_resizable(tfckpt_variables* variables, const char* name, int dtype,
                                   void** data, int64_t* rows, const int64_t* row, size_t row_rank);

// A C string in `capacity` bytes. A restore refuses a stored one that does not fit.
int tfckpt_variables_add_string(tfckpt_variables* variables, const char* name, char* text,
                                size_t capacity);

// Copies `size` bytes between `host` and the variable that was bound as `data`, from `offset` bytes
// into it. It returns 0 once the copy is complete, or any other number to fail the transfer.
typedef int (*tfckpt_copy_fn)(void* context, void* data, size_t offset, void* host, size_t size);

// Until the next such call, the `data` that the first four add functions bind is a device's: an
// address or a handle, which only these two use. Two NULLs return to host memory. They are called
// from any thread, and also in the background after an overlapped save. A set of variables makes
// one such call at a time. Let the kernels that change the variables finish before a save.
int tfckpt_variables_use_device(tfckpt_variables* variables, tfckpt_copy_fn to_host,
                                tfckpt_copy_fn from_host, void* context);

// Marks the variables that match `pattern`, now or later, as Variables::mark_frozen and its kin do.
enum {
  TFCKPT_MARK_FROZEN = 1,           // They rarely change, so checkpoints share their bytes.
  TFCKPT_MARK_OPTIONAL = 2,         // A checkpoint that lacks them restores all the same.
  TFCKPT_MARK_CAPTURE_AT_ONCE = 3,  // An overlapped save copies them before it returns.
  TFCKPT_MARK_CAPTURE_LATER = 4,    // It copies them in the background, even if resizable.
  TFCKPT_MARK_INCREMENTAL = 5       // A save writes only the rows that changed.
};
int tfckpt_variables_mark(tfckpt_variables* variables, const char* pattern, int mark);

// Fills the variables from anything that a reader opens (restorer.h). `report`, which may be NULL,
// gets pairs that tell what became of every name.
//
//   Numbers  allow_missing, allow_shape_mismatch, cast_floats, all_or_nothing, mapping.dots,
//            max_threads, direct_io
//   Text     rename:NAME, rename_scope:SCOPE, rename_pattern:PATTERN, exclude, copy_overlap (a
//            pattern), transpose:PATTERN (axes such as "2,0,1", or "" to reverse them),
//            mapping.scope, mapping.ignore, and "mapping." before a rename or a transpose
int tfckpt_restore(const tfckpt_variables* variables, const char* path,
                   const tfckpt_option* options, tfckpt_strings** report);

// Writes a ".safetensors" file, or else a model's folder (safetensors.h).
//
//   Numbers  weights_only, max_shard_bytes, max_threads, direct_io
//   Text     float_dtype, metadata:KEY
//
// It also takes the options of tfckpt_restore that start with "mapping.".
int tfckpt_export_safetensors(const tfckpt_variables* variables, const char* path,
                              const tfckpt_option* options);

// ---- Saving a run (saver.h)

// Owns the checkpoints "<prefix>-<step>". It sees variables that are added later.
typedef struct tfckpt_saver tfckpt_saver;

// Opens a saver, with these options:
//
//   Numbers  max_to_keep, keep_checkpoint_every_n_hours, keep_checkpoint_every_n_steps,
//            keep_lowest:METRIC, keep_highest:METRIC, max_held, every_steps, every_secs,
//            max_overhead, min_secs, max_secs, resume_without_mirror, mirror_timeout_secs,
//            pad_step_number, save_relative_paths, write_object_graph, write_meta_graph,
//            alignment, snapshot_budget_bytes, allow_unused, allow_earlier_step, max_threads,
//            direct_io
//   Text     hold_until_metric, on_nan ("keep_last_finite", "refuse" or "ignore"), allow_nan,
//            mirror, latest_filename, metadata:KEY, init_from
//
// It also takes the options of tfckpt_restore, but for max_threads and direct_io: after "init." for
// the warm start, and after "resume." for resuming and rewinding.
int tfckpt_saver_open(const tfckpt_variables* variables, const char* prefix,
                      const tfckpt_option* options, tfckpt_saver** saver);

// Waits as tfckpt_saver_wait does, and frees the saver whatever the result.
int tfckpt_saver_close(tfckpt_saver* saver);

// Restores the newest sound checkpoint. With none, `*step` is 0.
int tfckpt_saver_restore_latest(tfckpt_saver* saver, int64_t* step);

// Restores an earlier checkpoint of this run, and makes it the latest.
int tfckpt_saver_rewind_to(tfckpt_saver* saver, const char* path, int64_t* step);

// The report of the last of those two calls that succeeded, as from tfckpt_restore.
int tfckpt_saver_report(const tfckpt_saver* saver, tfckpt_strings** report);

// On return the step survives a power cut. The second form, like every other call that saves, takes
// the numbers metric:NAME and pin, and the text metadata:KEY.
int tfckpt_saver_save(tfckpt_saver* saver, int64_t step);
int tfckpt_saver_save_with(tfckpt_saver* saver, int64_t step, const tfckpt_option* options);

// Copies the variables, and saves in the background. The next save or wait gives that one's error.
int tfckpt_saver_save_async(tfckpt_saver* saver, int64_t step, const tfckpt_option* options);

// The same unless a save is in flight. `started` may be NULL.
int tfckpt_saver_try_save_async(tfckpt_saver* saver, int64_t step, const tfckpt_option* options,
                                int* started);

// The same if the schedule says so. Call it after every step.
int tfckpt_saver_save_if_due(tfckpt_saver* saver, int64_t step, const tfckpt_option* options,
                             int* started);

// After one of these signals, tfckpt_saver_save_if_due saves, waits, and returns TFCKPT_CANCELLED.
// NULL and 0 stand for SIGTERM and SIGINT.
int tfckpt_saver_stop_on_signals(tfckpt_saver* saver, const int* signals, size_t count);

// Copies in the background too. Change, move and free no variable until the second call returns,
// which it does at once if there is nothing to wait for.
int tfckpt_saver_save_overlapped(tfckpt_saver* saver, int64_t step, const tfckpt_option* options);
int tfckpt_saver_before_update(tfckpt_saver* saver);

// Waits for the save in flight and then for the mirror, or for the save alone.
int tfckpt_saver_wait(tfckpt_saver* saver);
int tfckpt_saver_wait_local(tfckpt_saver* saver);

// The newest step that is safe in the mirror, or -1. It is set even if the call gives the error of
// the mirror's last attempt. Never waits.
int tfckpt_saver_mirrored_step(const tfckpt_saver* saver, int64_t* step);

// ---- A run from outside (checkpoint_state.h, history.h)

// Each gives a list of one prefix, or TFCKPT_NOT_FOUND. Best is lowest, unless `highest` is set.
// All the calls of this part take the text option latest_filename.
int tfckpt_latest_checkpoint(const char* directory, const tfckpt_option* options,
                             tfckpt_strings** prefix);
int tfckpt_best_checkpoint(const char* directory, const char* metric, int highest,
                           const tfckpt_option* options, tfckpt_strings** prefix);

// Pairs, named as the fields of CheckpointState.
int tfckpt_get_checkpoint_state(const char* directory, const tfckpt_option* options,
                                tfckpt_strings** state);

// Pairs, named as the fields of CheckpointInfo. Each checkpoint's begin with "prefix".
int tfckpt_list_checkpoints(const char* directory, const tfckpt_option* options,
                            tfckpt_strings** history);

// Changes a checkpoint's record, also beside a running saver. It takes the numbers metric:NAME, and
// either pin or unpin. A pin of 0 leaves a pin as it is.
int tfckpt_annotate_checkpoint(const char* path, const tfckpt_option* options);

// ---- Reading (checkpoint_reader.h)

typedef struct tfckpt_reader tfckpt_reader;

// Only a reader makes these, so a later release may add fields. They live as long as it does.
typedef struct tfckpt_tensor {
  tfckpt_string name;
  int dtype;
  const char* dtype_name;
  const int64_t* shape;
  size_t rank;
  size_t element_size;  // In bytes; 0 for strings.
} tfckpt_tensor;

// `path` is a checkpoint, a run, a SavedModel, safetensors, a Hugging Face folder or an .npz file.
// It takes the numbers max_threads and direct_io, and the text latest_filename.
int tfckpt_reader_open(const char* path, const tfckpt_option* options, tfckpt_reader** reader);

// Frees the reader, and the descriptions of its tensors.
void tfckpt_reader_close(tfckpt_reader* reader);

// Every tensor, sorted by name. The list is the reader's.
int tfckpt_reader_tensors(const tfckpt_reader* reader, const tfckpt_tensor* const** tensors,
                          size_t* count);

// The tensor of this name. Its description is the reader's.
int tfckpt_reader_find(const tfckpt_reader* reader, const char* name, const tfckpt_tensor** tensor);

// Reads a tensor of numbers into `size` bytes, which must be just what it takes, and verifies it.
// `start` and `shape` choose a part of it; two NULLs, the whole.
int tfckpt_reader_read(const tfckpt_reader* reader, const tfckpt_tensor* tensor,
                       const int64_t* start, const int64_t* shape, void* data, size_t size);
int tfckpt_reader_read_strings(const tfckpt_reader* reader, const tfckpt_tensor* tensor,
                               const int64_t* start, const int64_t* shape,
                               tfckpt_strings** strings);

// The checkpoint's step, or TFCKPT_NOT_FOUND.
int tfckpt_reader_step(const tfckpt_reader* reader, int64_t* step);

// Pairs of a key and its value.
int tfckpt_reader_metadata(const tfckpt_reader* reader, tfckpt_strings** metadata);

// Each gives a list of one: the prefix that the path led to, and a text with a line per tensor.
int tfckpt_reader_prefix(const tfckpt_reader* reader, tfckpt_strings** prefix);
int tfckpt_reader_debug_string(const tfckpt_reader* reader, tfckpt_strings** text);

// ---- TensorBoard (summary_writer.h)

typedef struct tfckpt_summary_writer tfckpt_summary_writer;

// It takes the numbers flush_secs, max_pending_bytes and wait_when_full, and the text
// filename_suffix.
int tfckpt_summary_writer_open(const char* directory, const tfckpt_option* options,
                               tfckpt_summary_writer** writer);

// Flushes, and frees the writer whatever the result.
int tfckpt_summary_writer_close(tfckpt_summary_writer* writer);

// Hides the points after `step` that a killed run left. Call it after each restore.
int tfckpt_summary_writer_resume_after(tfckpt_summary_writer* writer, int64_t step);

// Adds a point to the curve `tag`.
int tfckpt_summary_writer_scalar(tfckpt_summary_writer* writer, const char* tag, double value,
                                 int64_t step);

// Returns once every point so far survives a power cut.
int tfckpt_summary_writer_flush(tfckpt_summary_writer* writer);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // TFCKPT_C_API_H_
