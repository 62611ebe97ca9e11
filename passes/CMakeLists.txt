qport_library(qport_passes PUBLIC qport_ir PRIVATE qport_runtime)
