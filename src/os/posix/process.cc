#include "os/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <thread>

#include "os/per_process.h"
#include "os/posix/cgroup.h"
#include "os/posix/system.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::internal {

uint64_t forks_so_far() {
  static std::atomic<uint64_t> forks{0};
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace tfckpt::internal

namespace tfckpt::os {

int64_t process_id() { return getpid(); }

int usable_cores() {
  int cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef TFCKPT_LINUX  // macOS has neither affinity nor quotas.
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  struct Quota {
    std::optional<double> cores = core_quota();
  };
  const std::optional<double> quota = per_process<Quota>().cores;
  if (quota && *quota < cores) cores = static_cast<int>(std::ceil(*quota));
#endif
  return std::max(cores, 1);
}

double thread_processor_secs() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

void* find_loaded_function(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const function = dlsym(handle, name);
  dlclose(handle);
  return function;
}

bool at_exit(void (*handler)()) { return std::atexit(handler) == 0; }

std::string host_name() {
  char name[257] = {};  // Linux allows 64 bytes, and macOS 255.
  return gethostname(name, sizeof name - 1) == 0 ? std::string(name).substr(0, 64) : "localhost";
}

std::tm local_time(std::time_t time) {
  std::tm local{};
  localtime_r(&time, &local);
  return local;
}

}  // namespace tfckpt::os
