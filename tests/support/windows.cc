// platform.h and child_process.h on Windows.

#include <windows.h>

#include <cstdlib>

#include "support/child_process.h"
#include "support/platform.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

// No program of ours gives this exit code by itself.
constexpr DWORD kKilledCode = 0xDEAD;

std::wstring widened(const std::string& text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(
      static_cast<size_t>(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size)));
  return wide;
}

HANDLE handle_of(intptr_t process) {
  return reinterpret_cast<HANDLE>(process);  // NOLINT(performance-no-int-to-ptr)
}

// Null on failure.
intptr_t start_program(const std::wstring& program, const ChildProcess::Arguments& arguments) {
  std::wstring line = L'"' + program + L'"';
  for (const std::string& argument : arguments) line += L" \"" + widened(argument) + L'"';
  STARTUPINFOW startup{};
  startup.cb = sizeof(startup);
  PROCESS_INFORMATION started{};
  if (CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, /*bInheritHandles=*/TRUE, 0,
                     nullptr, nullptr, &startup, &started)) {
    CloseHandle(started.hThread);
  }
  return reinterpret_cast<intptr_t>(started.hProcess);
}

std::wstring this_program() {
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

// Empty if the process is still running after that long. Otherwise it closes the handle.
std::string collect_ending(intptr_t process, DWORD milliseconds) {
  if (process == 0) return "not started";
  if (WaitForSingleObject(handle_of(process), milliseconds) == WAIT_TIMEOUT) return "";
  DWORD code = 1;
  GetExitCodeProcess(handle_of(process), &code);
  CloseHandle(handle_of(process));
  return code == kKilledCode ? ChildProcess::kKilled : "exit " + std::to_string(code);
}

}  // namespace

void set_environment(const std::string& name, const std::string& value) {
  EXPECT_EQ(_wputenv_s(widened(name).c_str(), widened(value).c_str()), 0);
}

uint64_t physical_memory() {
  MEMORYSTATUSEX memory{};
  memory.dwLength = sizeof(memory);
  GlobalMemoryStatusEx(&memory);
  return memory.ullTotalPhys;
}

// MinGW's std::filesystem would drop the fraction of a second.
void set_file_contents_unnoticed(const std::string& path, const std::string& contents) {
  const HANDLE file = CreateFileW(
      widened(path).c_str(), FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES,
      FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  FILETIME written{};
  EXPECT_TRUE(GetFileTime(file, nullptr, nullptr, &written));
  set_file_contents(path, contents);
  EXPECT_TRUE(SetFileTime(file, nullptr, nullptr, &written));
  CloseHandle(file);
}

std::shared_ptr<void> map_shared(const std::string& path, size_t size) {
  const HANDLE file = CreateFileW(widened(path).c_str(), GENERIC_READ | GENERIC_WRITE,
                                  FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_EXISTING,
                                  FILE_ATTRIBUTE_NORMAL, nullptr);
  const HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READWRITE, 0, 0, nullptr);
  void* const memory = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, size);
  CloseHandle(mapping);
  CloseHandle(file);
  if (memory == nullptr) return nullptr;
  return {memory, [](void* mapped) { UnmapViewOfFile(mapped); }};
}

std::string ending_of(const std::function<void()>& /*body*/) { return "Windows cannot fork"; }

ChildProcess::ChildProcess(const std::string& program, const Arguments& arguments)
    : process_(start_program(widened(program), arguments)) {}

ChildProcess::ChildProcess(int (* /*function*/)(const Arguments&), const Arguments& arguments)
    : process_(start_program(this_program(), arguments)) {}

bool ChildProcess::running() {
  if (ending_.empty()) ending_ = collect_ending(process_, 0);
  return ending_.empty();
}

std::string ChildProcess::wait() {
  if (ending_.empty()) ending_ = collect_ending(process_, INFINITE);
  return ending_;
}

std::string ChildProcess::kill() {
  if (running()) TerminateProcess(handle_of(process_), kKilledCode);
  return wait();
}

}  // namespace tfckpt::test
