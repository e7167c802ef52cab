#include "os/process.h"

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <iterator>

#include "os/windows/win32.h"

namespace tfckpt::os {

int64_t process_id() { return GetCurrentProcessId(); }

int usable_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  // A mask tells of 64 cores at most, so it counts only if it leaves some out.
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != 0 &&
      allowed != present) {
    return static_cast<int>(std::bitset<64>(allowed).count());
  }
  return std::max(static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)), 1);
}

double thread_processor_secs() {
  FILETIME ignored{};
  FILETIME kernel{};
  FILETIME user{};
  GetThreadTimes(GetCurrentThread(), &ignored, &ignored, &kernel, &user);
  const auto secs = [](const FILETIME& time) {
    return 1e-7 * static_cast<double>(uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime);
  };
  return secs(kernel) + secs(user);
}

void* find_loaded_function(const char* library, const char* name) {
  return reinterpret_cast<void*>(
      loaded_function<void()>(to_wide(library).value_or(L"").c_str(), name));
}

// A DLL's own handlers run only after Windows has ended all other threads. So the handler also goes
// to the C runtimes that the program may be using, whose exit() calls it in time.
bool at_exit(void (*handler)()) {
  if (keep_loaded() != GetModuleHandleW(nullptr)) {
    using Register = int(void (*)());
    for (Register* const add : {loaded_function<Register>(L"ucrtbase", "_crt_atexit"),
                                loaded_function<Register>(L"ucrtbased", "_crt_atexit"),
                                loaded_function<Register>(L"msvcrt", "atexit")}) {
      if (add != nullptr && add(handler) != 0) return false;
    }
  }
  return std::atexit(handler) == 0;
}

std::string host_name() {
  wchar_t name[256];
  DWORD size{std::size(name)};
  const std::string found =
      GetComputerNameExW(ComputerNameDnsHostname, name, &size) ? to_utf8({name, size}) : "";
  return found.empty() || found.size() > 64 ? "localhost" : found;
}

std::tm local_time(std::time_t time) {
  // Outside the years 1970 to 3000, the C runtime would end the process.
  time = std::clamp<std::time_t>(time, 0, 32'503'680'000);
  std::tm local{};
  localtime_s(&local, &time);
  return local;
}

}  // namespace tfckpt::os
