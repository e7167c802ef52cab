tfckpt_test(inspect SOURCES inspect_test.cc LABELS core)
