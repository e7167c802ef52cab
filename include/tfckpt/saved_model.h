// Exports variables for TensorFlow's loaders of whole models. The graphs hold variables
// only: there is nothing in them to call. A dtype that TensorFlow's variables cannot have
// (qint16, quint16, the "fnuz" floats, and those after uint4) is InvalidArgument.

#ifndef TFCKPT_SAVED_MODEL_H_
#define TFCKPT_SAVED_MODEL_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/path.h"
#include "tfckpt/transfer.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// For export_saved_model().
struct SavedModelOptions {
  // What a loader must ask for.
  std::vector<std::string> tags = {"serve"};
  TransferOptions transfer;
  std::shared_ptr<FileSystem> file_system;
};

// Writes a SavedModel that `tf.saved_model.load` opens, with "net/layers/0/kernel" as
// `loaded.net.layers[0].kernel` (see object_graph.h for names). TensorFlow 1's loader,
// CheckpointReader and Restorer take it too.
//
// The directory appears whole or not at all, with any missing parents, and on return it
// survives a power cut. AlreadyExists unless it is new or empty.
TFCKPT_API absl::Status export_saved_model(const Variables& variables, PathView directory,
                                           const SavedModelOptions& options = {});

// Gives an existing checkpoint a `.meta`, atomically and durably, so that
// `tf.compat.v1.train.import_meta_graph` can restore it. `path` is anything that
// CheckpointReader::open takes. AlreadyExists if it has one, which may hold a real model's
// graph. SaverOptions::write_meta_graph does the same at each save.
TFCKPT_API absl::Status write_meta_graph(PathView path, const ReaderOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_SAVED_MODEL_H_
