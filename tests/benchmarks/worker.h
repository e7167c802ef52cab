// What the C++ workers of the benchmark share; workers.py has the protocol.
// It uses the standard library alone, because one worker links TensorFlow.

#ifndef TFCKPT_TESTS_BENCHMARKS_WORKER_H_
#define TFCKPT_TESTS_BENCHMARKS_WORKER_H_

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace bench {

inline void require(bool holds, const std::string& otherwise) {
  if (holds) return;
  std::cerr << "benchmark worker: " << otherwise << "\n";
  std::_Exit(1);
}

template <typename Status>
void require_ok(const Status& status) {
  if (!status.ok()) require(false, status.ToString());
}

struct Spec {
  std::string name;
  std::vector<int64_t> shape;
  size_t elements = 1;
};

// The file that the first argument names has a line for each tensor: its name and sizes.
inline std::vector<Spec> read_workload(int argc, char** argv) {
  require(argc == 2, "run me through scripts/benchmark");
  std::vector<Spec> specs;
  std::ifstream file(argv[1]);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    Spec& spec = specs.emplace_back();
    words >> spec.name;
    for (int64_t size = 0; words >> size; spec.elements *= static_cast<size_t>(size)) {
      spec.shape.push_back(size);
    }
  }
  require(!specs.empty(), "no workload");
  return specs;
}

// The memory that is saved and restored. Each word is a hash of its position, so that
// a restore can be checked without a second copy.
class Contents {
 public:
  void add(void* data, size_t bytes) {
    blocks_.push_back({static_cast<char*>(data), bytes});
    for (size_t i = 0; i < bytes; i += 8) put(blocks_.size() - 1, i, 0);
  }

  // Changes a word in every page.
  void spoil() {
    for (size_t b = 0; b < blocks_.size(); ++b) {
      for (size_t i = 0; i < blocks_[b].bytes; i += 4096) put(b, i, 1);
    }
  }

  void check() const {
    uint64_t wrong = 0;
    for (size_t b = 0; b < blocks_.size(); ++b) {
      for (size_t i = 0; i < blocks_[b].bytes; i += 8) {
        uint64_t word = 0;
        std::memcpy(&word, blocks_[b].data + i, 8);
        wrong |= word ^ word_at(b, i);
      }
    }
    require(wrong == 0, "a restore gave wrong values");
  }

 private:
  struct Block {
    char* data;
    size_t bytes;
  };

  static uint64_t word_at(uint64_t block, uint64_t offset) {
    const uint64_t x = ((block << 40) + offset + 1) * 0x9E3779B97F4A7C15;
    // Finite as floats, since a save stops scanning a tensor at its first NaN.
    return ((x ^ (x >> 29)) * 0xBF58476D1CE4E5B9) & 0xBFFFFFFFBFFFFFFF;
  }

  void put(size_t block, size_t offset, uint64_t error) {
    const uint64_t word = word_at(block, offset) ^ error;
    std::memcpy(blocks_[block].data + offset, &word, 8);
  }

  std::vector<Block> blocks_;
};

// What all threads have used inside seconds_of() during the present command.
inline double processor_seconds = 0;

inline double seconds_of(const std::function<void()>& work) {
  const std::clock_t used = std::clock();
  const auto start = std::chrono::steady_clock::now();
  work();
  processor_seconds += static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC;
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double time_restore(Contents& contents, const std::function<void()>& restore) {
  contents.spoil();
  const double seconds = seconds_of(restore);
  contents.check();
  return seconds;
}

inline void on_threads(int count, const std::function<void(size_t thread)>& work) {
  std::vector<std::thread> threads;
  for (int i = 1; i < count; ++i) threads.emplace_back(work, i);
  work(0);
  for (std::thread& thread : threads) thread.join();
}

// Arithmetic on every core, shared out as it goes. A task takes about a quarter of a millisecond.
inline void compute(int cores, int tasks_per_core) {
  std::atomic<int> tasks{tasks_per_core * cores};
  on_threads(cores, [&](size_t) {
    volatile double seed = 0.5;
    while (tasks-- > 0) {
      double x = seed;
      for (int i = 0; i < 100'000; ++i) x = x * 0.999 + 0.25;
      seed = x;
    }
  });
}

// For a file or a directory.
inline void sync_path(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY);
  require(fd >= 0 && fsync(fd) == 0, "cannot sync " + path);
  close(fd);
}

// Each takes a directory and gives seconds.
using Commands = std::map<std::string, std::function<double(const std::string&)>>;

inline int serve(const Commands& commands) {
  std::cout << "ready" << std::endl;
  for (std::string name, directory;
       std::cin >> name >> std::ws && std::getline(std::cin, directory);) {
    require(commands.count(name) != 0, "no command " + name);
    processor_seconds = 0;
    const double seconds = commands.at(name)(directory);
    std::cout << seconds << " " << processor_seconds << std::endl;
  }
  return 0;
}

}  // namespace bench

#endif  // TFCKPT_TESTS_BENCHMARKS_WORKER_H_
