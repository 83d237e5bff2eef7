cmake_minimum_required(VERSION 3.25)
# LLVM's package files need C.
project(hlov VERSION 0.1.0 LANGUAGES C CXX)

option(HLOV_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(HLOV_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(z3 REQUIRED IMPORTED_TARGET z3)
find_library(DNNL_LIBRARY dnnl REQUIRED)

# Headers are included as hlov/core/ir/module.h.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/hlov)
foreach(part core passes oracles proofs fuzz cli testing)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${PROJECT_BINARY_DIR}/include/hlov/${part} SYMBOLIC)
endforeach()

add_library(hlov_options INTERFACE)
target_include_directories(hlov_options INTERFACE ${PROJECT_BINARY_DIR}/include)
# The interpreter promises one rounding an op, so nothing may be contracted to FMA.
# libstdc++ 12's own std::stable_sort calls a deprecated function.
target_compile_options(hlov_options INTERFACE -ffp-contract=off -Wall -Wextra
  -Wno-missing-field-initializers -Wno-deprecated-declarations
  $<$<BOOL:${HLOV_WARNINGS_AS_ERRORS}>:-Werror>)

# hlov_part(name directory dependency...) makes the library hlov_<name> of a directory's sources.
function(hlov_part name directory)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|_benchmark|/main)\\.cc$")
  add_library(hlov_${name} STATIC ${sources})
  target_link_libraries(hlov_${name} PUBLIC ${ARGN} PRIVATE hlov_options)
  hlov_precompile(hlov_${name})
endfunction()

# Parsing these takes most of the time of a small file.
function(hlov_precompile target)
  if(NOT target STREQUAL hlov_ir)
    target_precompile_headers(${target} REUSE_FROM hlov_ir)
    return()
  endif()
  target_precompile_headers(hlov_ir PRIVATE <algorithm> <complex> <filesystem> <functional> <map>
    <memory> <optional> <random> <set> <string> <variant> <vector> <absl/algorithm/container.h>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/container/inlined_vector.h> <absl/functional/function_ref.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_join.h>)
endfunction()

hlov_part(ir core/ir absl::flat_hash_map absl::flat_hash_set absl::hash absl::statusor absl::strings
  absl::str_format)
hlov_part(text core/text hlov_ir PkgConfig::libzip)
hlov_part(analysis core/analysis hlov_ir)
hlov_part(memory core/memory hlov_analysis)
hlov_part(runtime core/runtime hlov_ir Eigen3::Eigen Threads::Threads ${DNNL_LIBRARY} gomp)
add_library(hlov_llvm INTERFACE)
target_include_directories(hlov_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(hlov_llvm INTERFACE LLVM)
hlov_part(codegen core/codegen hlov_ir hlov_llvm)
hlov_part(cpu core/cpu hlov_codegen hlov_memory hlov_runtime)
hlov_part(oracles oracles hlov_text nlohmann_json::nlohmann_json)
# The program carries its Python with it, so that it runs from any folder.
foreach(script xla_driver xla_server)
  file(READ oracles/${script}.py source)
  file(CONFIGURE OUTPUT include/${script}.py.inc CONTENT "R\"python(@source@)python\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS oracles/${script}.py)
endforeach()
hlov_part(proofs proofs hlov_oracles PkgConfig::z3)
hlov_part(passes passes hlov_cpu hlov_oracles)
hlov_part(fuzz fuzz hlov_passes hlov_proofs nlohmann_json::nlohmann_json)
hlov_part(cli cli hlov_fuzz CLI11::CLI11)

add_executable(hlov cli/main.cc)
target_link_libraries(hlov PRIVATE hlov_cli hlov_options)
target_compile_definitions(hlov PRIVATE HLOV_VERSION="${PROJECT_VERSION}")

if(HLOV_BUILD_TESTS)
  enable_testing()
  add_subdirectory(testing)
  add_subdirectory(fuzz/faults)
  add_subdirectory(fuzz/libfuzzer)
endif()
