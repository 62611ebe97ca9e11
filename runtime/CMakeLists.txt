qport_library(qport_runtime PUBLIC qport_ir)
