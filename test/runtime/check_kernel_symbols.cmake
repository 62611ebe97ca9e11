# Fails if a file built for one instruction set defines a symbol that the linker may share with other files.
# Such a copy of an inline function could be picked for the whole program, and crash on an older CPU.

list(FILTER OBJECTS INCLUDE REGEX "/(x86|neon)/[^/]*$")
execute_process(COMMAND ${NM} --demangle --defined-only ${OBJECTS} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " W [^\n]*" shared "${symbols}")
if(shared)
  list(JOIN shared "\n" shared)
  message(FATAL_ERROR "Kernel files define functions that others may link to:\n${shared}")
endif()
