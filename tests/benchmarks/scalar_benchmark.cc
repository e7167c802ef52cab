// benchmark_scalar DIR COUNT: times SummaryWriter::scalar. scalar_piece.py runs it.

#include <cstdlib>
#include <iostream>

#include "scalar_timing.h"
#include "tfckpt/summary_writer.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: benchmark_scalar DIR COUNT\n";
    return 2;
  }
  absl::StatusOr<tfckpt::SummaryWriter> writer = tfckpt::SummaryWriter::open(argv[1]);
  const auto succeeded = [](const absl::Status& status) {
    if (!status.ok()) std::cerr << status << '\n';
    return status.ok();
  };
  const auto write = [&](int64_t step) {
    return succeeded(writer->scalar("train/loss", 0.5, step));
  };
  const auto flush = [&] { return succeeded(writer->flush()); };
  if (!succeeded(writer.status())) return 1;
  return tfckpt::benchmark::time_scalars(std::strtoll(argv[2], nullptr, 10), write, flush) ? 0 : 1;
}
