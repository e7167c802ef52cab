# What the targets of this project need on Windows.

function(tfckpt_own_code_on_windows target)
  # A unity file sees <windows.h> early, so its settings cannot be left to the sources.
  target_compile_definitions(${target} PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)
  if(MSVC)
    target_compile_options(${target} PRIVATE
      # The warnings are about `#pragma GCC`, and about standard types in a DLL's classes.
      $<$<COMPILE_LANGUAGE:C,CXX>:/utf-8 /bigobj /wd4068 /wd4251 /wd4275>
      $<$<COMPILE_LANG_AND_ID:CXX,MSVC>:/permissive- /Zc:preprocessor /constexpr:steps10000000>)
  else()
    # GCC keeps AVX registers on a stack that Windows does not align for them (its bug 54412).
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wa,-mbig-obj,-muse-unaligned-vector-move>)
  endif()
endfunction()

# Has a program's main() get its arguments in UTF-8, as it does on other systems.
function(tfckpt_utf8_program target)
  if(MINGW)
    target_sources(${target} PRIVATE ${tfckpt_SOURCE_DIR}/src/os/windows/utf8.rc)
  elseif(WIN32)
    target_sources(${target} PRIVATE ${tfckpt_SOURCE_DIR}/src/os/windows/utf8.manifest)
  endif()
endfunction()

# Has a DLL export the functions that a C header declares, without marks in that header.
function(tfckpt_export_c_functions target header)
  file(STRINGS ${header} names REGEX "^[a-z].*[ *]tfckpt_[a-z_]+\\(")
  string(REGEX MATCHALL "tfckpt_[a-z_]+\\(" names "${names}")
  string(REPLACE "(" "\n" names "EXPORTS\n${names}")
  string(REPLACE ";" "" names "${names}")
  file(CONFIGURE OUTPUT ${target}.def CONTENT "${names}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}.def)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
endfunction()
