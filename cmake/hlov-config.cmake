# find_package(hlov [COMPONENTS runtime|compiler|checker|testing]). Each component brings those before
# it, and with none named, that is the compiler.
include(${CMAKE_CURRENT_LIST_DIR}/hlov-dependencies.cmake)

set(hlov_left ${hlov_FIND_COMPONENTS})
if(NOT hlov_left)
  set(hlov_left compiler)
endif()
foreach(hlov_component runtime compiler checker testing)
  if(hlov_left AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/hlov-${hlov_component}.cmake)
    hlov_find_dependencies(${hlov_component})
    include(${CMAKE_CURRENT_LIST_DIR}/hlov-${hlov_component}.cmake)
    list(REMOVE_ITEM hlov_left ${hlov_component})
  endif()
endforeach()
if(hlov_left)
  set(hlov_FOUND FALSE)
  set(hlov_NOT_FOUND_MESSAGE "this hlov has no component named ${hlov_left}")
endif()
