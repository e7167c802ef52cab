# The installed package. It holds no absolute path, so it can be moved.

include(CMakePackageConfigHelpers)

set(tfckpt_cmake_destination ${CMAKE_INSTALL_LIBDIR}/cmake/tfckpt)

# Lets an installed target in `from` find the shared libraries of this package, wherever it
# is moved, and dependencies outside the system's folders.
function(tfckpt_set_rpath target from)
  if(DEFINED CMAKE_INSTALL_RPATH)
    return()
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH libraries ${from} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${target} PROPERTIES
      INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${libraries}")
  endif()
endfunction()

function(tfckpt_install_library target export_set)
  if(TFCKPT_INSTALL)
    tfckpt_set_rpath(${target} ${CMAKE_INSTALL_FULL_LIBDIR})
    install(TARGETS ${target} EXPORT ${export_set})
    install(EXPORT ${export_set} NAMESPACE tfckpt:: DESTINATION ${tfckpt_cmake_destination})
  endif()
endfunction()

function(tfckpt_install_program target)
  if(TFCKPT_INSTALL)
    tfckpt_set_rpath(${target} ${CMAKE_INSTALL_FULL_BINDIR})
    install(TARGETS ${target})
  endif()
endfunction()

# The pkg-config names of the Abseil libraries in one of tfckpt's link properties.
function(tfckpt_abseil_modules property result)
  get_target_property(modules tfckpt ${property})
  list(FILTER modules INCLUDE REGEX "^absl::")
  list(TRANSFORM modules REPLACE "::" "_")
  set(${result} ${modules} PARENT_SCOPE)
endfunction()

function(tfckpt_install_pkg_config)
  # What a static library links is the program's to link too, with or without --static.
  if(BUILD_SHARED_LIBS)
    tfckpt_abseil_modules(INTERFACE_LINK_LIBRARIES requires)
    set(more_libraries "")
  else()
    tfckpt_abseil_modules(LINK_LIBRARIES requires)
    list(APPEND requires libutf8proc libzip zlib)
    set(more_libraries " -lsnappy -pthread")  # Snappy itself ships no .pc file.
    if(CMAKE_DL_LIBS)
      string(APPEND more_libraries " -l${CMAKE_DL_LIBS}")
    endif()
    if(NOT Iconv_IS_BUILT_IN)
      string(APPEND more_libraries " -liconv")
    endif()
  endif()
  list(JOIN requires " " requires)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tfckpt.pc.in tfckpt.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tfckpt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

function(tfckpt_install_package)
  tfckpt_install_library(tfckpt tfckpt-targets)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tfckpt ${tfckpt_generated_include}/tfckpt
          TYPE INCLUDE)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

  get_target_property(tfckpt_type tfckpt TYPE)
  set(config ${CMAKE_CURRENT_BINARY_DIR}/package/tfckpt-config)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tfckpt-config.cmake.in ${config}.cmake @ONLY)
  write_basic_package_version_file(${config}-version.cmake COMPATIBILITY SameMajorVersion)
  install(FILES ${config}.cmake ${config}-version.cmake DESTINATION ${tfckpt_cmake_destination})
  install(FILES ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/PlainLibraries.cmake
          DESTINATION ${tfckpt_cmake_destination})

  tfckpt_install_pkg_config()
endfunction()
