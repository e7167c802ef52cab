// events_driver DIR: makes the SummaryWriter calls that standard input lists, one a line.
// Its clock starts at the same second in every process.
//
//   resume STEP                      checkpoint STEP
//   scalar TAG STEP VALUE            text TAG STEP WORDS...
//   histogram TAG STEP DTYPE FILE    image TAG STEP DTYPE FILE N H W C MAX_OUTPUTS
//   table TAG STEP                   merged SCOPE STEP
//   graph NAME                       variables
//   crash

#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"
#include "tfckpt/variables.h"

namespace {

using tfckpt::Shape;

template <typename T>
T next_word(std::istream& words) {
  T word{};
  words >> word;
  return word;
}

absl::Status write_array(tfckpt::SummaryWriter& writer, bool image, const std::string& tag,
                         int64_t step, std::istream& words) {
  const auto dtype = tfckpt::dtype_from_name(next_word<std::string>(words)).value();
  std::ostringstream contents;
  contents << std::ifstream(next_word<std::string>(words), std::ios::binary).rdbuf();
  const std::string bytes = contents.str();
  const tfckpt::Numbers numbers(dtype, bytes.data(), bytes.size() / tfckpt::dtype_size(dtype));
  if (!image) return writer.histogram(tag, numbers, step);
  Shape shape;
  while (shape.rank() < 4) shape.push_back(next_word<int64_t>(words));
  return writer.image(tag, numbers, shape, step, {next_word<int>(words)});
}

absl::Status obey(tfckpt::SummaryWriter& writer, std::istream& words) {
  const auto call = next_word<std::string>(words);
  if (call == "resume") return writer.resume_after(next_word<int64_t>(words));
  if (call == "checkpoint") return writer.mark_checkpoint("model.ckpt", next_word<int64_t>(words));
  if (call == "crash") {
    TFCKPT_RETURN_IF_ERROR(writer.flush());
    std::raise(SIGKILL);
  }
  if (call == "variables") {
    std::vector<float> data(6);
    return writer.graph(tfckpt::Variables().add("dense/kernel", data, {2, 3}));
  }
  const auto name = next_word<std::string>(words);
  if (call == "graph") {
    return writer.graph(tfckpt::Graph().input("x", {-1, 3}).op(name, "Relu", {"x"}));
  }
  const auto step = next_word<int64_t>(words);
  if (call == "scalar") return writer.scalar(name, std::stod(next_word<std::string>(words)), step);
  if (call == "histogram" || call == "image") {
    return write_array(writer, call == "image", name, step, words);
  }
  if (call == "table") {
    return writer.write(tfckpt::Summary().table(name, {{"a", "b"}, {"1", "2"}}), step);
  }
  if (call == "merged") {
    return writer.scope(name).write(tfckpt::Summary().scalar("a", 1).scalar("b", 2), step);
  }
  if (call != "text") return absl::InvalidArgumentError("unknown call " + call);
  std::string text;
  std::getline(words >> std::ws, text);
  return writer.text(name, text, step);
}

absl::Status drive(const char* directory) {
  tfckpt::SummaryWriterOptions options;
  options.clock = [now = 1700000000.0]() mutable { return now += 1e-4; };
  TFCKPT_ASSIGN_OR_RETURN(auto writer, tfckpt::SummaryWriter::open(directory, options));
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    TFCKPT_RETURN_IF_ERROR(obey(writer, words));
  }
  return writer.close();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a bad script aborts.
  const absl::Status status =
      argc == 2 ? drive(argv[1]) : absl::InvalidArgumentError("usage: events_driver DIR");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
