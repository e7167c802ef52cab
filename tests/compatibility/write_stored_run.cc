// write_stored_run DIR: trains to step 60, is killed just before step 70 commits, and leaves what
// is then on disk in DIR. A release that changes a stored format adds one to tests/data/runs.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "compatibility/stored_trainer.h"
#include "support/simulated_file_system.h"

int main(int argc, char** argv) {
  using tfckpt::test::FileOperation;
  std::error_code error;
  if (argc != 2 || !std::filesystem::create_directories(argv[1], error)) {
    std::cerr << "usage: write_stored_run DIR, where DIR does not exist yet\n";
    return 2;
  }
  const auto fs = std::make_shared<tfckpt::test::SimulatedFileSystem>();
  tfckpt::test::StoredTrainer trainer("/run");
  trainer.options.saver.file_system = fs;
  fs->set_hook([&](const FileOperation& next) {
    if (next.kind == FileOperation::kRename && next.path == "/run/model.ckpt-70.index") {
      fs->stop_after(0);
    }
    return std::optional<tfckpt::test::Fault>();
  });
  const absl::Status status = trainer.train_to(70);
  if (!fs->stopped()) {
    std::cerr << "the run never came to the kill: " << status << "\n";
    return 1;
  }

  for (const std::string& name : fs->names("/run")) {
    const bool events = name.find("tfevents") != std::string::npos;  // It names the host.
    const std::string kept = events ? name.substr(0, name.find('.', 20)) + ".host" : name;
    std::ofstream file(std::filesystem::path(argv[1]) / kept, std::ios::binary);
    if (!(file << fs->get("/run/" + name).value_or("") << std::flush)) return 1;
  }
  return 0;
}
