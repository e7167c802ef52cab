// All of tfckpt but the adapters (eigen.h, torch.h, dlpack.h, cuda.h, mpi.h), cloud.h and c_api.h.
// Start with variables.h and saver.h, or monitored_session.h for a whole loop. The rules below hold
// throughout.
//
// Errors. A failure is an absl::Status that names the file, the tensor and the cause. Match on its
// code, since a later release may reword the message:
//
//   NotFound            no such checkpoint or tensor
//   DataLoss            a file is provably missing, short or damaged
//   InvalidArgument     a variable, buffer or option is wrong, or does not match the checkpoint
//   FailedPrecondition  it could cost data: a step that goes back, a second Saver, unused tensors
//   AlreadyExists       a CheckpointWriter or an export would replace something
//   ResourceExhausted   a full disk, too little memory, too few descriptors, or a format's limit
//   Aborted             the checkpoint or its directory changed meanwhile; try again, unless the
//                       message says that a newer Saver has taken the run
//   Cancelled           a stop signal came, and the step is saved
//   DeadlineExceeded    a wait for a checkpoint or for the mirror timed out
//   Unauthenticated     a bucket's credentials are missing or refused
//   Unimplemented       the dtype or the operation is not supported
//   PermissionDenied,   the system could not use the file, which may be fine
//   Unavailable
//
// Exceptions. The only one that starts in the library is std::bad_alloc, from a call that gives no
// status (such as Variables::add or a constructor) or from a template that is compiled into your
// code (such as Tensor::to_vector or an adapter). Discard the Variables, Summary or Graph that it
// was changing. Every other call reports a lack of memory, also in your callback, as
// ResourceExhausted. Any other exception from your own code passes through. Destructors and
// log_message() never throw.
//
// Paths are literal. A call that writes refuses one that starts with "~/", "$NAME/" or a URL that
// the program cannot open (see cloud.h), since it would make a local folder of that name. Put "./"
// before it if that is what you want.
//
// Options are structs with defaults, which grow at their ends. Times are seconds. A null
// `file_system` is the operating system's, or for a URL its bucket.
//
// You may fork at any time. The child holds no lock of the run, and may open writers and sessions
// of its own. It may use the readers and Variables that it inherits, unless another thread was
// using that very object. An inherited Saver, writer, session or CudaStream gives
// FailedPrecondition, and destroying it does nothing to the parent's.
//
// exit() waits for each background save and flushes each SummaryWriter, before it destroys the
// static objects that existed when the save began. It makes no new save, and cannot wait if it is
// called from a callback of the save or from the log sink. Do not bind thread_local objects, which
// are destroyed before the wait. So that exit() can wait, each background save registers an exit
// handler, which holds some 32 bytes until the process ends.
//
// An object that was moved from may be destroyed or assigned to. A reader, a writer, a Saver or a
// session also answers any call with FailedPrecondition.
//
// Whatever is in the namespace or the folder `internal` is not for direct use.

#ifndef TFCKPT_TFCKPT_H_
#define TFCKPT_TFCKPT_H_

#include "tfckpt/cast.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_saver_hook.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/dtype.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/export_monitor.h"
#include "tfckpt/file_system.h"
#include "tfckpt/graph.h"
#include "tfckpt/graph_dump.h"
#include "tfckpt/history.h"
#include "tfckpt/hook.h"
#include "tfckpt/hook_list.h"
#include "tfckpt/inspect.h"
#include "tfckpt/log.h"
#include "tfckpt/logging_hooks.h"
#include "tfckpt/mapping.h"
#include "tfckpt/monitored_session.h"
#include "tfckpt/monitors.h"
#include "tfckpt/names.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/path.h"
#include "tfckpt/process_group.h"
#include "tfckpt/restorer.h"
#include "tfckpt/run_context.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/save_schedule.h"
#include "tfckpt/saved_model.h"
#include "tfckpt/saver.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/step.h"
#include "tfckpt/stop_hooks.h"
#include "tfckpt/strided.h"
#include "tfckpt/summary.h"
#include "tfckpt/summary_writer.h"
#include "tfckpt/tensor.h"
#include "tfckpt/timer.h"
#include "tfckpt/transfer.h"
#include "tfckpt/validation_monitor.h"
#include "tfckpt/variables.h"
#include "tfckpt/version.h"
#include "tfckpt/watcher.h"

#endif  // TFCKPT_TFCKPT_H_
