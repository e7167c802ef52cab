#include "os/command.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "os/windows/win32.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

absl::Status cannot_start(DWORD error) {
  return absl::UnavailableError(absl::StrCat("could not be started: ", describe_error(error)));
}

// Starts it in `job`, so that what it starts in turn can be killed with it.
absl::StatusOr<Handle> start_shell(const std::string& command, const Handle& output,
                                   const Handle& job) {
  const std::optional<std::wstring> wide = to_wide(command);
  if (!wide) return cannot_start(ERROR_NO_UNICODE_TRANSLATION);
  // Its bare name would be looked for in the working directory too.
  const std::wstring shell =
      text_from([](wchar_t* out, DWORD size) { return GetSystemDirectoryW(out, size); }) +
      L"\\cmd.exe";
  // /d skips the user's start-up commands, and /s takes off just the outer quotes.
  std::wstring line = L"cmd.exe /d /s /c \"" + *wide + L'"';

  const Handle nothing(CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE,
                                   FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_EXISTING, 0,
                                   nullptr));
  HANDLE inherited[] = {nothing.get(), output.get()};
  for (const HANDLE handle : inherited) {
    if (!SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT)) {
      return cannot_start(GetLastError());
    }
  }
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<char> attributes(size);
  STARTUPINFOEXW start{};
  start.StartupInfo.cb = sizeof start;
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdInput = start.StartupInfo.hStdError = nothing.get();
  start.StartupInfo.hStdOutput = output.get();
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  if (!InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size)) {
    return cannot_start(GetLastError());
  }
  const absl::Cleanup free_list = [&] { DeleteProcThreadAttributeList(start.lpAttributeList); };

  PROCESS_INFORMATION child{};
  if (!UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                 inherited, sizeof inherited, nullptr, nullptr) ||
      !CreateProcessW(shell.c_str(), line.data(), nullptr, nullptr, TRUE,
                      EXTENDED_STARTUPINFO_PRESENT | CREATE_NO_WINDOW | CREATE_SUSPENDED, nullptr,
                      nullptr, &start.StartupInfo, &child)) {
    return cannot_start(GetLastError());
  }
  AssignProcessToJobObject(job.get(), child.hProcess);
  ResumeThread(Handle(child.hThread).get());
  return Handle(child.hProcess);
}

}  // namespace

absl::StatusOr<std::string> run_command(const std::string& command,
                                        std::chrono::milliseconds time_limit, size_t size_limit) {
  // Only the shell's exit ends the output: it may leave an agent running that has the pipe.
  HANDLE ends[2];
  if (!CreatePipe(&ends[0], &ends[1], nullptr, 1 << 16)) return cannot_start(GetLastError());
  const Handle reading(ends[0]);
  const Handle writing(ends[1]);
  const Handle job(CreateJobObjectW(nullptr, nullptr));
  TFCKPT_ASSIGN_OR_RETURN(const Handle child, start_shell(command, writing, job));

  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::string output;
  bool exited = false;
  while (output.size() <= size_limit && std::chrono::steady_clock::now() < deadline) {
    char block[4096];
    DWORD size = 0;
    if (PeekNamedPipe(reading.get(), nullptr, 0, nullptr, &size, nullptr) && size > 0 &&
        ReadFile(reading.get(), block, std::min<DWORD>(size, sizeof block), &size, nullptr)) {
      output.append(block, size);
    } else if (!exited) {
      exited = WaitForSingleObject(child.get(), 5) == WAIT_OBJECT_0;
    } else {
      DWORD code = 0;
      GetExitCodeProcess(child.get(), &code);
      if (code == 0) return output;
      return absl::FailedPreconditionError(absl::StrCat("exited with status ", code));
    }
  }
  if (!exited) {
    TerminateJobObject(job.get(), 1);
    TerminateProcess(child.get(), 1);
  }
  return command_over_limit(output, time_limit, size_limit);
}

}  // namespace tfckpt::os
