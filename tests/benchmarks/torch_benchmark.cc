// benchmark_torch DIR: GPT-2 small's parameters and their Adam state, through tfckpt and
// through torch::save and torch::load. DIR must not exist, and is removed afterwards.

#include <fcntl.h>
#include <torch/optim/adam.h>
#include <torch/serialize.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "adapter_timing.h"
#include "scaled.h"
#include "tfckpt/saver.h"
#include "tfckpt/torch.h"

namespace tfckpt::benchmarks {
namespace {

absl::Status sync_path(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return absl::InternalError("cannot open " + path);
  const bool synced = fsync(descriptor) == 0;
  close(descriptor);
  return synced ? absl::OkStatus() : absl::InternalError("cannot sync " + path);
}

absl::Status compare(const std::string& directory) {
  const auto model = std::make_shared<torch::nn::Module>();
  for (const std::vector<int64_t>& full_size : gpt2_parameter_shapes()) {
    const std::vector<int64_t> shape = bench::scaled_shape(full_size);
    const std::string name = "w" + std::to_string(model->parameters().size());
    model->register_parameter(name, torch::rand(shape)).mutable_grad() = torch::rand(shape);
  }
  torch::optim::Adam adam(model->parameters());
  adam.step();

  SaverOptions options;
  options.max_to_keep = 1;
  TFCKPT_ASSIGN_OR_RETURN(Saver saver,
                          Saver::open(Variables().add("model", model).add("adam", adam),
                                      directory + "/model", options));
  const std::string model_file = directory + "/model.pt";
  const std::string adam_file = directory + "/adam.pt";
  const auto torch_save = [&] {
    torch::save(model, model_file);
    torch::save(adam, adam_file);
    for (const std::string& path : {model_file, adam_file, directory}) {
      TFCKPT_RETURN_IF_ERROR(sync_path(path));
    }
    return absl::OkStatus();
  };
  int64_t step = 0;
  TFCKPT_ASSIGN_OR_RETURN(
      const auto save, median_seconds({[&] { return saver.save(++step).status(); }, torch_save}));

  const auto restore = [&] { return saver.restore_latest().status(); };
  const auto torch_load = [&] {
    auto loaded = model;
    torch::load(loaded, model_file);
    torch::load(adam, adam_file);
    return absl::OkStatus();
  };
  // As after a restart, the optimizer's state has to be created.
  const auto afresh = [&](auto action) {
    return [&adam, action] {
      adam.state().clear();
      return action();
    };
  };
  read_into_cache(directory);
  TFCKPT_ASSIGN_OR_RETURN(const auto fresh, median_seconds({afresh(restore), afresh(torch_load)}));
  TFCKPT_ASSIGN_OR_RETURN(const auto used, median_seconds({restore, torch_load}));

  absl::PrintF("%-28s %8s %8s %8s\n", "seconds", "tfckpt", "libtorch", "ratio");
  for (const auto& [label, times] :
       {std::pair("durable save", save), std::pair("warm restore, new optimizer", fresh),
        std::pair("warm restore, used optimizer", used)}) {
    absl::PrintF("%-28s %8.3f %8.3f %8.2f\n", label, times[0], times[1], times[1] / times[0]);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfckpt::benchmarks

int main(int argc, char** argv) {
  if (argc != 2 || std::filesystem::exists(argv[1])) {
    std::cerr << "usage: benchmark_torch DIR, where DIR does not exist yet\n";
    return 2;
  }
  const absl::Status status = tfckpt::benchmarks::compare(argv[1]);
  std::filesystem::remove_all(argv[1]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
