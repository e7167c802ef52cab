tfckpt_test(tensor SOURCES cast_test.cc nan_scan_test.cc rearranged_view_test.cc tensor_test.cc variables_test.cc LABELS core)
