# The program through which the pytest files here call the library.
add_executable(conformance_driver driver.cc)
tfckpt_own_code(conformance_driver)
target_link_libraries(conformance_driver PRIVATE tfckpt::tfckpt)
target_compile_options(conformance_driver PRIVATE $<$<CONFIG:Release>:-O0>)

if(TFCKPT_HAVE_CLOUD)
  target_link_libraries(conformance_driver PRIVATE tfckpt::cloud)
  add_executable(bucket_trainer bucket_trainer.cc)
  tfckpt_own_code(bucket_trainer)
  target_link_libraries(bucket_trainer PRIVATE tfckpt::cloud)
  target_compile_options(bucket_trainer PRIVATE $<$<CONFIG:Release>:-O0>)
endif()

if(TFCKPT_HAVE_DLPACK)
  add_library(dlpack_exporter MODULE dlpack_exporter.cc)
  tfckpt_own_code(dlpack_exporter)
  target_link_libraries(dlpack_exporter PRIVATE tfckpt::tfckpt dlpack::dlpack)
  target_compile_options(dlpack_exporter PRIVATE $<$<CONFIG:Release>:-O0>)
  set_target_properties(dlpack_exporter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# <build>/python holds the Python package as a wheel would, around this build's library and command.
if(TARGET tfckpt_c AND TARGET tfckpt_cli)
  set(package ${PROJECT_BINARY_DIR}/python/tfckpt)
  add_custom_target(python_package ALL
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/python/tfckpt ${package}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${package}/native
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:tfckpt_c>
            ${package}/native/libtfckpt_c${CMAKE_SHARED_LIBRARY_SUFFIX}
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:tfckpt_cli> ${package}/native/tfckpt
    DEPENDS tfckpt_c tfckpt_cli VERBATIM)
endif()
