# Runs PROGRAM, and fails if NM finds in it a symbol of a layer above the future, or of a dependency.
execute_process(COMMAND ${PROGRAM} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${NM} --demangle ${PROGRAM} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)

if(NOT symbols MATCHES "xf::detail::combination::listen")
  message(FATAL_ERROR "${NM} shows no symbol of the combinators, so it would not show the others either")
endif()

set(layers "loop|runtime|thread_pool|task[^_]|task_base|task_group|task_record|job|fiber|timer|group|channel|continuation|ownership_graph")
string(REGEX MATCHALL " (xf::(detail::)?(${layers})|asio::|boost::|(jump|make)_fcontext|io_uring_|SSL_|EVP_)[^\n]*"
       found "${symbols}")
if(found)
  list(JOIN found "\n" lines)
  message(FATAL_ERROR "A program that uses only futures links:\n${lines}")
endif()
