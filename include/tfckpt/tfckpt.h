// All of tfckpt but the adapters (eigen.h, torch.h, dlpack.h, cuda.h, mpi.h).
//
// Start with variables.h and saver.h, or monitored_session.h for a whole loop. Throughout:
//
//   - A failure is an absl::Status that names the file, the tensor and the cause. An exception
//     from your own code passes through.
//   - A call that gives a status reports a lack of memory as ResourceExhausted. One that cannot,
//     such as Variables::add, throws std::bad_alloc and nothing else. Destructors never throw.
//   - A forked child may use the readers that it inherits. Writers, Savers and sessions refuse it.
//     exit() waits for a background save and flushes summaries. See docs/processes.md.
//   - Options are structs with defaults, which grow at their ends. A null file_system is
//     posix_file_system(), and times are seconds.
//   - An object that was moved from may be destroyed or assigned to. A reader, a writer, a Saver
//     or a session also answers any call with FailedPrecondition.
//   - Whatever is in the namespace or the folder `internal` is not for direct use.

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
