qport_test(support qport_support)
