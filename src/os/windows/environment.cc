#include "os/environment.h"

#include "os/windows/win32.h"

namespace tfckpt::os {

std::string environment_variable(const std::string& name) {
  const std::wstring wide = to_wide(name).value_or(L"");
  return to_utf8(text_from(
      [&](wchar_t* out, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), out, size); }));
}

}  // namespace tfckpt::os
