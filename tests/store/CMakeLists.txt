tfckpt_test(store SOURCES chores_test.cc history_test.cc ledger_test.cc retention_test.cc LABELS core)
