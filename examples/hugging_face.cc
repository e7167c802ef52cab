// Fine-tunes a GPT-2 from the Hugging Face Hub in libtorch, and exports it for from_pretrained().
// Stop it at any time: it goes on from its latest checkpoint.
//
//   model=$(hf download distilbert/distilgpt2 config.json model.safetensors --quiet)
//   example_hugging_face --model $model --tokens tokens.txt --dir runs/gpt2 --out tuned

#include <torch/optim/adamw.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/flags.h"
#include "gpt2.h"
#include "tfckpt/tfckpt.h"
#include "tfckpt/torch.h"

namespace {

struct Options {
  std::string model;
  std::string tokens;
  std::string dir;
  std::string out;
  int64_t steps = 10;
  int64_t save_every = 5;
};

absl::Status fine_tune(const Options& options, const torch::Tensor& tokens) {
  TFCKPT_ASSIGN_OR_RETURN(const auto published, tfckpt::CheckpointReader::open(options.model));
  example::Gpt2 model(example::size_of_gpt2(published));
  torch::optim::AdamW adam(model.transformer->parameters(), torch::optim::AdamWOptions(1e-4));

  tfckpt::Variables variables;
  variables.add("model", model).add("optimizer", tfckpt::with_names(adam, model));

  // The module has PyTorch's names. Its Linear layers are GPT-2's Conv1D, transposed.
  tfckpt::Mapping mapping = tfckpt::pytorch_names("model");
  mapping.transposes = {{"*.c_*.weight"}};
  mapping.ignore = {"*.attn.bias"};  // Causal masks, which older files hold.
  if (published.has_tensor("wte.weight")) mapping.rename.scopes = {{"transformer", ""}};

  tfckpt::SaverOptions saving;
  saving.max_to_keep = 1;
  saving.init_from = options.model;
  saving.init_options.mapping = mapping;
  TFCKPT_ASSIGN_OR_RETURN(auto saver,
                          tfckpt::Saver::open(variables, options.dir + "/model.ckpt", saving));
  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  absl::PrintF("starting at step %d with loss %.6f\n", resumed.step,
               model.loss(tokens).item<double>());

  for (int64_t step = resumed.step + 1; step <= options.steps; ++step) {
    adam.zero_grad();
    model.loss(tokens).backward();
    adam.step();
    if (step % options.save_every == 0 || step == options.steps) {
      TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, saver.save(step));
      absl::PrintF("saved %s\n", prefix);
      std::fflush(stdout);
    }
  }

  tfckpt::SafetensorsOptions exporting;
  exporting.mapping = mapping;
  TFCKPT_RETURN_IF_ERROR(tfckpt::export_safetensors(variables, options.out, exporting));
  absl::PrintF("exported %s with loss %.6f\n", options.out, model.loss(tokens).item<double>());

  // from_pretrained() also needs the model's configuration.
  namespace fs = std::filesystem;
  const fs::path config = fs::path(published.prefix()).replace_filename("config.json");
  std::error_code error;
  fs::copy(config, options.out, fs::copy_options::overwrite_existing, error);
  return absl::ErrnoToStatus(error.value(), "cannot copy " + config.string());
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run_main(
      argc, argv, "Fine-tunes a GPT-2 on one text, and exports it for transformers.",
      {{"--model", &options.model, "the folder of the downloaded model"},
       {"--tokens", &options.tokens, "a file with the text's token numbers, between spaces"},
       {"--dir", &options.dir, "the folder for checkpoints"},
       {"--out", &options.out, "the folder for the result"},
       {"--steps", &options.steps, "the global step to train until"},
       {"--save-every", &options.save_every, "the steps between checkpoints", 1}},
      [&] {
        std::ifstream file(options.tokens);
        const std::vector<int64_t> tokens(std::istream_iterator<int64_t>(file), {});
        if (tokens.size() < 2 || !file.eof()) {
          return absl::InvalidArgumentError(options.tokens + " must hold two or more numbers");
        }
        return fine_tune(options, torch::tensor(tokens));
      });
}
