qport_library(qport_evaluation PUBLIC qport_ir)
