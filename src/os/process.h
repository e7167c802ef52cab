// This process, and the machine that it runs on.

#ifndef TFCKPT_OS_PROCESS_H_
#define TFCKPT_OS_PROCESS_H_

#include <cstdint>
#include <ctime>
#include <string>

namespace tfckpt::os {

// A forked child has another id than its parent. Safe to call in a signal handler.
int64_t process_id();

// The cores that this process may use, by its affinity and its container's quota; at least 1.
int usable_cores();

// The processor time that the calling thread has used, in the kernel too.
double thread_processor_secs();

#ifdef _WIN32
inline constexpr char kCudaDriverLibrary[] = "nvcuda.dll";
#else
inline constexpr char kCudaDriverLibrary[] = "libcuda.so.1";
#endif

// A function of a shared library that the process has already loaded, or else null.
void* find_loaded_function(const char* library, const char* name);

// std::atexit(), but the handler runs while the other threads are alive, also if this code is in a
// DLL. It may run more than once. False if there is no memory.
bool at_exit(void (*handler)());

// At most 64 bytes, and "localhost" if the system will not say.
std::string host_name();

// The date and time in the process's time zone. Thread-safe, unlike std::localtime.
std::tm local_time(std::time_t time);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_PROCESS_H_
