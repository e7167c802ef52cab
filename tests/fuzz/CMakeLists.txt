# See fuzz.h. Libraries that a target needs beside tfckpt go in `libraries`.
set(sources
  bundle_fuzz.cc
  checkpoints.cc
  events_fuzz.cc
  fuzz.cc
  ledger_fuzz.cc
  object_graph_fuzz.cc
  state_file_fuzz.cc
  v1_fuzz.cc
)
set(libraries
)
if(TARGET tfckpt_cli_core)
  list(APPEND sources tensor_file_fuzz.cc)
  list(APPEND libraries tfckpt_cli_core)
endif()

tfckpt_test(fuzz_replay EXTRA SOURCES replay_test.cc ${sources} LIBRARIES ${libraries} LABELS core)
target_compile_definitions(fuzz_replay_test PRIVATE
  TFCKPT_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

# The script `run` makes such a build.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(tfckpt_fuzz libfuzzer_main.cc ${sources})
  tfckpt_own_code(tfckpt_fuzz)
  target_link_libraries(tfckpt_fuzz PRIVATE tfckpt_test_support ${libraries})
  target_link_options(tfckpt_fuzz PRIVATE -fsanitize=fuzzer)
endif()
