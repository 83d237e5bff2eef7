# The linker takes a library's object only for symbols that it still lacks, so the faulty copies
# stand in for their originals, and nothing else has to be built twice.
macro(in_file path)
  string(REPLACE / _ copy ${path})
  list(APPEND copies ${copy})
  add_custom_command(OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILE=${path} -DOUTPUT=${copy}.new
      -P ${CMAKE_CURRENT_SOURCE_DIR}/plant.cmake
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${copy}.new ${copy}
    DEPENDS ${PROJECT_SOURCE_DIR}/${path} faults.cmake plant.cmake)
endmacro()

function(plant name culprits)
  set(rows "${rows}{\"${name}\", \"${culprits}\"},\n" PARENT_SCOPE)
endfunction()

include(faults.cmake)
file(CONFIGURE OUTPUT planted_faults.inc CONTENT "${rows}")

add_executable(hlov_faults main.cc ${copies})
target_include_directories(hlov_faults PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hlov_faults PRIVATE hlov_testing hlov_options)
# As the libraries are, whose precompiled header it shares.
set_target_properties(hlov_faults PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(hlov_faults PRIVATE -fPIC)
hlov_precompile(hlov_faults)
