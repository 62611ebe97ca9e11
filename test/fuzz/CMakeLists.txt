qport_test(fuzz qport_fuzz_readers)
