// All of tfckpt but the adapters (eigen.h, torch.h, dlpack.h, cuda.h, mpi.h).

#ifndef TFCKPT_TFCKPT_H_
#define TFCKPT_TFCKPT_H_

#include "tfckpt/cast.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/dtype.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/file_system.h"
#include "tfckpt/graph.h"
#include "tfckpt/history.h"
#include "tfckpt/log.h"
#include "tfckpt/names.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/process_group.h"
#include "tfckpt/restorer.h"
#include "tfckpt/saved_model.h"
#include "tfckpt/saver.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary.h"
#include "tfckpt/summary_writer.h"
#include "tfckpt/tensor.h"
#include "tfckpt/transfer.h"
#include "tfckpt/variables.h"
#include "tfckpt/version.h"
#include "tfckpt/watcher.h"

#endif  // TFCKPT_TFCKPT_H_
