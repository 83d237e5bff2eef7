add_library(hlov_mutant_switches MODULE plugin/main.cc)
target_link_libraries(hlov_mutant_switches PRIVATE hlov::llvm hlov_options)

add_library(hlov_mutant_hunt OBJECT main.cc)
target_link_libraries(hlov_mutant_hunt PRIVATE hlov_fuzz hlov_options)

# These sources are compiled again, with the plugin. The linker takes a library's object only for
# symbols that it still lacks, so they stand in for their originals.
foreach(part passes analysis memory codegen)
  get_target_property(sources hlov_${part} SOURCES)
  list(APPEND mutated ${sources})
endforeach()
add_executable(hlov_mutants EXCLUDE_FROM_ALL ${mutated})
target_link_libraries(hlov_mutants PRIVATE hlov_mutant_hunt hlov_fuzz hlov_options)
# As the libraries are, whose precompiled header it shares. Linters are to see each source once.
set_target_properties(hlov_mutants PROPERTIES POSITION_INDEPENDENT_CODE OFF
  EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(hlov_mutants PRIVATE -fPIC)
set(plugin ${CMAKE_CURRENT_BINARY_DIR}/libhlov_mutant_switches.so)
set_source_files_properties(${mutated} PROPERTIES OBJECT_DEPENDS ${plugin}
  COMPILE_OPTIONS "-gline-tables-only;-fno-discard-value-names;-fpass-plugin=${plugin}")
hlov_precompile(hlov_mutants)
