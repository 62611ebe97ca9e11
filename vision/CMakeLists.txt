qport_library(qport_vision PUBLIC qport_ir)
