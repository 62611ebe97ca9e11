qport_test(ir qport_ir)
