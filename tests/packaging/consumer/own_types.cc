// own_types DIRECTORY: saves and resumes with a hook and a copier of its own, which have no type
// information under -fno-rtti.

#include <tfckpt/tfckpt.h>

#include <cstring>
#include <iostream>
#include <memory>
#include <vector>

namespace {

struct Counter : tfckpt::Source, tfckpt::Copier, tfckpt::Hook {
  absl::Status list(std::vector<tfckpt::TensorView>& views) override {
    tfckpt::TensorView& view = views.emplace_back();
    view.name = "count";
    view.dtype = tfckpt::DType::kInt32;
    view.copier = std::shared_ptr<Copier>(std::shared_ptr<void>(), this);
    return absl::OkStatus();
  }
  absl::Status read(uint64_t /*offset*/, absl::Span<uint8_t> out) override {
    std::memcpy(out.data(), &count, sizeof count);
    return absl::OkStatus();
  }
  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> in) override {
    std::memcpy(&count, in.data(), sizeof count);
    return absl::OkStatus();
  }
  absl::Status step_end(tfckpt::Step& /*step*/) override {
    ++count;
    return absl::OkStatus();
  }

  int32_t count = 0;
};

absl::Status count_once(const char* directory) {
  const auto counter = std::make_shared<Counter>();
  tfckpt::SessionOptions options;
  options.checkpoint_dir = directory;
  options.hooks = {counter};
  TFCKPT_ASSIGN_OR_RETURN(
      auto session, tfckpt::MonitoredSession::open(tfckpt::Variables().add(counter), options));
  TFCKPT_RETURN_IF_ERROR(session.run([](tfckpt::Step&) {}));
  std::cout << "counted " << counter->count << '\n';
  return session.close();
}

}  // namespace

int main(int argc, char** argv) { return argc == 2 && count_once(argv[1]).ok() ? 0 : 1; }
