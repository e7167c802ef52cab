tfckpt_test(faults LABELS core threads SOURCES
  simulation_test.cc
)
