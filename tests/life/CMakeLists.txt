# A process's life: fork(), exit() and a lack of memory.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  tfckpt_test(life LABELS core SOURCES
    entry_points.cc
    failing_new.cc
    fork_and_exit_test.cc
    memory_test.cc
  )
  # The sweeps make thousands of saves, and no power cut.
  target_link_options(life_test PRIVATE LINKER:--wrap=fsync)
  add_test(NAME life_exhaustive COMMAND life_test)
  set_tests_properties(life_exhaustive PROPERTIES
    LABELS full ENVIRONMENT TFCKPT_EXHAUSTIVE=1 TIMEOUT 7200)
endif()
