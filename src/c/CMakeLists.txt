# Always shared, and with a copy of its own of the core and of tfckpt::cloud, linked from their
# objects. So a program needs no C++ to link it, and may hold another tfckpt beside it.
add_library(tfckpt_c SHARED
  bindings.cc
  calls.cc
  option.cc
  option_names.cc
  reading.cc
  runs.cc
  saving.cc
  sources.cc
  summaries.cc
)
add_library(tfckpt::c ALIAS tfckpt_c)
tfckpt_public_library(tfckpt_c EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
tfckpt_compile_quickly(tfckpt_c 1)
set_target_properties(tfckpt_c PROPERTIES
  EXPORT_NAME c
  SOVERSION ${PROJECT_VERSION_MAJOR}
  INTERFACE_COMPILE_FEATURES ""
  UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(tfckpt_c PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tfckpt_c PRIVATE $<BUILD_INTERFACE:tfckpt_internal>)
if(TFCKPT_HAVE_CLOUD)
  target_link_libraries(tfckpt_c PRIVATE $<BUILD_INTERFACE:tfckpt_cloud_internal>)
endif()
if(APPLE)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.txt)
  file(CONFIGURE OUTPUT ${exports} CONTENT "_tfckpt_*\n")
  target_link_options(tfckpt_c PRIVATE "LINKER:-exported_symbols_list,${exports}")
elseif(WIN32)
  tfckpt_export_c_functions(tfckpt_c ${PROJECT_SOURCE_DIR}/include/tfckpt/c_api.h)
else()
  # Its threads and signal handlers must outlive a dlclose().
  target_link_options(tfckpt_c PRIVATE "LINKER:-z,nodelete")
endif()

tfckpt_install_library(tfckpt_c tfckpt-c-targets)
if(TFCKPT_INSTALL)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(tfckpt-c.pc.in tfckpt-c.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tfckpt-c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
