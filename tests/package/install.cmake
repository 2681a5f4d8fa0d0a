# Installs the build, moves it to PREFIX, and checks what is there.
set(first "${PREFIX} before the move")
file(REMOVE_RECURSE ${first} ${PREFIX})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD_DIR} --config "${CONFIG}" --prefix ${first}
                OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${first} ${PREFIX})

# The source and build trees are still there, so a path into them would work here and nowhere else.
file(GLOB_RECURSE package_files ${PREFIX}/*.cmake)
foreach(package_file IN LISTS package_files)
  file(READ ${package_file} text)
  foreach(tree IN ITEMS ${SOURCE_DIR} ${BUILD_DIR})
    string(FIND "${text}" ${tree}/ position)
    if(position GREATER -1)
      message(FATAL_ERROR "${package_file} points into ${tree}")
    endif()
  endforeach()
endforeach()

file(GLOB header_folders ${SOURCE_DIR}/*/include)
foreach(folder IN LISTS header_folders)
  file(GLOB_RECURSE headers RELATIVE ${folder} ${folder}/*.hpp)
  list(APPEND public ${headers})
endforeach()
list(SORT public)
file(GLOB_RECURSE installed RELATIVE ${PREFIX}/${INCLUDEDIR} ${PREFIX}/${INCLUDEDIR}/*)
if(NOT public OR NOT installed STREQUAL public)
  message(FATAL_ERROR "the public headers are\n${public}\nand the installed ones\n${installed}")
endif()

if(HAS_PROGRAMS)
  execute_process(COMMAND ${PREFIX}/${BINDIR}/xfserve --check ${SOURCE_DIR}/conf/demo/server.json
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
