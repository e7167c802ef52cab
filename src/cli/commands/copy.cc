#include <memory>
#include <string>
#include <utility>

#include "cli/commands.h"
#include "cli/rewrite/rewrite.h"
#include "cli/tensor_list.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// `convert` is a `copy` that can also write a model's folder.
class CopyCommand : public Command {
 public:
  Usage usage() override {
    return with_parameters(
               {"copy", "Copy a checkpoint, selecting, renaming or casting its tensors",
                "The copy is in the V2 format, with partitioned tensors merged into whole ones. "
                "Patterns and old names refer to the names in SRC."})
        .example("The weights alone, at half the size.",
                 "runs/mnist export/model.ckpt --strip-optimizer --cast bfloat16")
        .example("One part of a model, under another scope.",
                 "runs/teacher init/model.ckpt -i encoder --rename encoder=student")
        .example("A V1 checkpoint as V2, in files of at most 500 MiB.",
                 "old/model.ckpt-42 new/model.ckpt-42 --max-shard-size 500M");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_RETURN_IF_ERROR(rewrite_.check());
    TFCKPT_ASSIGN_OR_RETURN(TensorList source, TensorList::open(source_));
    Origin origin;
    origin.add(source);
    TFCKPT_RETURN_IF_ERROR(rewrite_.run(std::move(source), std::move(origin), console));
    return Exit::kSuccess;
  }

 protected:
  Usage with_parameters(Usage usage, bool takes_folder = false) {
    usage.argument("SRC", source_, kCheckpointHelp);
    rewrite_.add_argument(usage, takes_folder);
    rewrite_.add_options(usage);
    return usage;
  }

 private:
  std::string source_;
  Rewrite rewrite_;
};

class ConvertCommand final : public CopyCommand {
 public:
  Usage usage() override {
    return with_parameters(
               {"convert", "Convert between checkpoints, .safetensors and .npz",
                "The formats go by the extensions. Names, dtypes, shapes and values stay as they "
                "are unless an option changes them, and no tensor is added."},
               /*takes_folder=*/true)
        .example("A run's latest checkpoint for PyTorch, without its strings.",
                 "runs/mnist mnist.safetensors --skip-unsupported")
        .example("The libtorch module that was bound as \"model\", for from_pretrained().",
                 "runs/a out/ -i model --rename model= --rename /=.")
        .example("A downloaded model as a checkpoint.", "gpt2 init/model.ckpt --rename .=/")
        .example("For NumPy, which has no bfloat16.", "runs/mnist mnist.npz --cast float32");
  }
};

}  // namespace

std::unique_ptr<Command> make_copy_command() { return std::make_unique<CopyCommand>(); }
std::unique_ptr<Command> make_convert_command() { return std::make_unique<ConvertCommand>(); }

}  // namespace tfckpt::cli
