# Headers are included as hlov/core/ir/module.h.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/hlov)
foreach(name cli compiler core fuzz hlov.h oracles passes proofs python testing)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${PROJECT_BINARY_DIR}/include/hlov/${name} SYMBOLIC)
endforeach()

add_library(hlov_options INTERFACE)
# The interpreter promises one rounding an op, so nothing may be contracted to FMA.
# libstdc++ 12's own std::stable_sort calls a deprecated function.
target_compile_options(hlov_options INTERFACE -ffp-contract=off -Wall -Wextra
  -Wno-missing-field-initializers -Wno-deprecated-declarations
  $<$<BOOL:${HLOV_WARNINGS_AS_ERRORS}>:-Werror>)

# hlov_part(name component directories dependency...) makes the library hlov::<name> of the sources in
# those directories, and installs it with that component of the package.
function(hlov_part name component directories)
  list(TRANSFORM directories APPEND /*.cc)
  file(GLOB sources CONFIGURE_DEPENDS ${directories})
  list(FILTER sources EXCLUDE REGEX "(_test|_benchmark|/main)\\.cc$")
  add_library(hlov_${name} STATIC ${sources})
  add_library(hlov::${name} ALIAS hlov_${name})
  set_target_properties(hlov_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(hlov_${name} PUBLIC cxx_std_20)
  target_include_directories(hlov_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  target_link_libraries(hlov_${name} PUBLIC ${ARGN} PRIVATE $<BUILD_INTERFACE:hlov_options>)
  hlov_precompile(hlov_${name})
  install(TARGETS hlov_${name} EXPORT hlov-${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set_property(GLOBAL APPEND PROPERTY hlov_components ${component})
endfunction()

# Parsing these takes most of the time of a small file.
function(hlov_precompile target)
  if(NOT target STREQUAL hlov_base)
    target_precompile_headers(${target} REUSE_FROM hlov_base)
    return()
  endif()
  target_precompile_headers(hlov_base PRIVATE <algorithm> <complex> <filesystem> <functional> <map>
    <memory> <optional> <random> <set> <string> <variant> <vector> <absl/algorithm/container.h>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/container/inlined_vector.h> <absl/functional/function_ref.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_join.h>)
endfunction()
