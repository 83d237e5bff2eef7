# Makes python/ in the build folder, for PYTHONPATH, and the component of that name, for the wheel.
set(package ${CMAKE_CURRENT_BINARY_DIR}/hlov)

file(GLOB sources CONFIGURE_DEPENDS plugin/*.cc)
add_library(hlov_plugin MODULE ${sources})
target_link_libraries(hlov_plugin PRIVATE hlov_fuzz hlov_options)
target_compile_definitions(hlov_plugin PRIVATE HLOV_VERSION="${PROJECT_VERSION}")
target_link_options(hlov_plugin PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
set_target_properties(hlov_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} hlov/*.py hlov/py.typed jax_plugins/*.py)
foreach(script IN LISTS scripts)
  configure_file(${script} ${script} COPYONLY)
  cmake_path(GET script PARENT_PATH folder)
  install(FILES ${script} DESTINATION ${folder} COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
file(CREATE_LINK ../../bin/hlov ${package}/hlov SYMBOLIC)
add_dependencies(hlov_plugin hlov)
install(TARGETS hlov hlov_plugin DESTINATION hlov COMPONENT python EXCLUDE_FROM_ALL)
