// Exports variables for the `safetensors` and `transformers` libraries. CheckpointReader, Restorer
// and SaverOptions::init_from read what they write.

#ifndef TFCKPT_SAFETENSORS_H_
#define TFCKPT_SAFETENSORS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/mapping.h"
#include "tfckpt/path.h"
#include "tfckpt/transfer.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// What export_safetensors() writes.
struct SafetensorsOptions {
  // Which variables are written, under which names, and with which order of axes.
  Mapping mapping;

  // Leave out what only training needs: an optimizer's state, which is told by its names; the step
  // and other bookkeeping; a random generator's bytes; and strings, such as those of add_state(). A
  // generator is told by the last part of its name, which has "rng" in it or ends in "generator".
  // Mapping::scope is surer.
  bool weights_only = false;

  // Write every floating-point variable as this dtype, rounding to nearest even. If its range is
  // narrower than float32's, a tensor that does not fit gets a warning.
  std::optional<DType> float_dtype;

  // In a folder, start another shard rather than pass this many bytes of tensors. A tensor is never
  // split. 0 is no limit.
  uint64_t max_shard_bytes = 5'000'000'000;

  // For each file's header, in UTF-8. "format" is "pt" unless you give another.
  std::map<std::string, std::string> metadata;

  TransferOptions transfer;
  std::shared_ptr<FileSystem> file_system;
};

// Writes the variables, which must not change meanwhile, in bounded memory. `path` is a file if it
// ends in ".safetensors". Otherwise it is a folder, which gets "model.safetensors", or else shards
// and "model.safetensors.index.json". Missing folders are made.
//
// It replaces an earlier export, and leaves a folder's other files alone. After a crash or an error
// a loader finds the old model or the new one, whole. On return the new one survives a power cut.
// Aborted if another export to the folder is under way; FailedPrecondition in the Hub's cache.
//
// A bucket has no locks, so there let only one process export. Where there are no hard links,
// shards that replace as many others are called "model-alt-00001-of-...", which the index tells
// loaders.
//
// A tied weight is written once, under the first of its names that is not left out. The metadata
// maps its other names to that one, as `safetensors.torch.save_model` does. Weights are tied if
// their Source says so, or if they are bound to the same host memory.
//
// InvalidArgument, with nothing written, for a variable that the format cannot hold, or of which
// this process lacks a slice. Export a model that is spread over ranks from its checkpoint, with
// `tfckpt convert`.
TFCKPT_API absl::Status export_safetensors(const Variables& variables, PathView path,
                                           const SafetensorsOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_SAFETENSORS_H_
