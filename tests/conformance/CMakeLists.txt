# The program through which the pytest files here call the library.
add_executable(conformance_driver driver.cc)
tfckpt_own_code(conformance_driver)
target_link_libraries(conformance_driver PRIVATE tfckpt::tfckpt)
target_compile_options(conformance_driver PRIVATE $<$<CONFIG:Release>:-O0>)
