# Compiles and links for the oldest macOS that tfckpt supports, on Arm64, with the `zig` on the path.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22.4)
set(CMAKE_SYSTEM_PROCESSOR arm64)

find_program(ZIG zig REQUIRED)
set(CMAKE_C_COMPILER ${ZIG} cc -target aarch64-macos.13.3)
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target aarch64-macos.13.3)
foreach(language C CXX)
  # Left to itself, zig adds debug information and UBSan.
  set(CMAKE_${language}_FLAGS_INIT "-g0 -fno-sanitize=undefined -isystem ${CMAKE_CURRENT_LIST_DIR}")
  set(CMAKE_${language}_ARCHIVE_CREATE "${ZIG} ar --format=darwin qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
# zlib 1.2 takes this system for the classic Mac OS, and would define fdopen away.
string(APPEND CMAKE_C_FLAGS_INIT " -Dfdopen=fdopen")

# Nothing is run, so nothing is optimised, and a program gets its last search paths at once.
set(CMAKE_C_FLAGS_RELEASE -O0 CACHE STRING "")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "")
set(CoreFoundation m CACHE STRING "What Abseil links for the header beside this file")

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
