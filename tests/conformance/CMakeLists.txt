# The program through which the pytest files here call the library.
add_executable(conformance_driver driver.cc)
tfckpt_own_code(conformance_driver)
target_link_libraries(conformance_driver PRIVATE tfckpt::tfckpt)
target_compile_options(conformance_driver PRIVATE $<$<CONFIG:Release>:-O0>)

if(TFCKPT_HAVE_DLPACK)
  add_library(dlpack_exporter MODULE dlpack_exporter.cc)
  tfckpt_own_code(dlpack_exporter)
  target_link_libraries(dlpack_exporter PRIVATE tfckpt::tfckpt dlpack::dlpack)
  target_compile_options(dlpack_exporter PRIVATE $<$<CONFIG:Release>:-O0>)
  set_target_properties(dlpack_exporter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
