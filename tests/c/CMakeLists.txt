# The C API, through the shared library that users get.
if(TFCKPT_WITH_C)
  tfckpt_test(c EXTRA LABELS core LIBRARIES tfckpt::c SOURCES c_api_test.cc failures_test.cc ../life/failing_new.cc)
  if(TARGET example_pure_c)
    target_sources(c_test PRIVATE example_test.cc)
    target_compile_definitions(c_test PRIVATE TFCKPT_EXAMPLE="$<TARGET_FILE:example_pure_c>")
    add_dependencies(c_test example_pure_c)
  endif()
endif()
