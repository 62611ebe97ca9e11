qport_library(qport_vision PUBLIC qport_ir)
# Its loops need the unrolling and vectorizing that -O2 leaves out.
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
