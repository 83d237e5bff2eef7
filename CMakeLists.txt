cmake_minimum_required(VERSION 3.25)
# LLVM's package files need C.
project(hlov VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "A compiler for XLA's HLO that checks each of its steps, and XLA's")

option(HLOV_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(HLOV_BUILD_CHECKER "Build the prover, the fuzzer and the commands, which need Z3" ON)
option(HLOV_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The libraries also go into JAX's plugin.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/hlov-dependencies.cmake)
include(cmake/parts.cmake)
hlov_find_dependencies(runtime compiler)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
# These two are all headers, and none of hlov's own includes them.
set(eigen $<BUILD_INTERFACE:Eigen3::Eigen>)
set(json $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

hlov_part(base runtime core/base absl::flat_hash_map absl::flat_hash_set absl::hash absl::statusor
  absl::strings absl::str_format Threads::Threads)
hlov_part(ir runtime "core/ir;core/ir/shape_rules" hlov_base ${json})
hlov_part(text runtime core/text hlov_ir PkgConfig::hlov_libzip)
hlov_part(linalg runtime core/linalg hlov_ir ${CMAKE_DL_LIBS})
hlov_part(runtime runtime "core/runtime;core/runtime/cpu;core/runtime/cuda" hlov_linalg hlov_text ${eigen} ${json}
  Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
hlov_part(cuda_sim runtime core/runtime/cuda_sim hlov_runtime)
# The runtime's reference to this function is weak, which alone takes nothing from a static library.
target_link_options(hlov_cuda_sim INTERFACE LINKER:--undefined=hlov_gpu_sim_device)

hlov_part(kernel compiler core/kernel hlov_ir)
hlov_part(analysis compiler core/analysis hlov_kernel)
hlov_part(memory compiler core/memory hlov_analysis)
hlov_part(codegen compiler "core/codegen;core/codegen/arithmetic" hlov_analysis hlov_runtime hlov::llvm)
hlov_part(cpu compiler core/cpu hlov_codegen)
hlov_part(gpu compiler "core/gpu;core/gpu/kernels;core/gpu/libraries;core/gpu/merging"
  hlov_codegen hlov_cuda_sim)
hlov_part(interpreter compiler "oracles/interpreter;oracles/meaning" hlov_linalg hlov_text ${json})
hlov_part(passes compiler
  "passes;passes/copies;passes/expand;passes/fusion;passes/layout;passes/loops;passes/order;passes/padding;passes/simplify"
  hlov_analysis hlov_interpreter)
hlov_part(compiler compiler compiler hlov_cpu hlov_gpu hlov_memory hlov_passes)

# The program carries its Python with it, so that it runs from any folder.
foreach(script xla_driver xla_gpu_driver xla_options xla_server)
  file(READ oracles/xla/${script}.py source)
  file(CONFIGURE OUTPUT include/${script}.py.inc CONTENT "R\"python(@source@)python\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS oracles/xla/${script}.py)
endforeach()

if(HLOV_BUILD_CHECKER)
  hlov_find_dependencies(checker)
  find_package(CLI11 REQUIRED)
  hlov_part(oracles checker "oracles/compare;oracles/interpreter/lazy;oracles/memory;oracles/xla"
    hlov_interpreter ${json})
  hlov_part(proofs checker
    "proofs;proofs/buffers;proofs/check;proofs/solver;proofs/values;proofs/values/formulas;proofs/values/loops;proofs/values/meanings;proofs/values/regions;proofs/values/terms"
    hlov_oracles PkgConfig::hlov_z3 Threads::Threads ${json})
  hlov_part(fuzz checker "fuzz;fuzz/campaign;fuzz/generate;fuzz/reduce;fuzz/trial;fuzz/xla"
    hlov_compiler hlov_proofs)
  hlov_part(cli checker "cli;cli/commands;cli/report" hlov_fuzz $<BUILD_INTERFACE:CLI11::CLI11>)
  set_source_files_properties(cli/command_line.cc PROPERTIES COMPILE_DEFINITIONS HLOV_VERSION="${PROJECT_VERSION}")

  add_executable(hlov cli/main.cc)
  target_link_libraries(hlov PRIVATE hlov_cli hlov_options)
  add_executable(hlov-run cli/runner/main.cc cli/io.cc cli/printer.cc)
  target_link_libraries(hlov-run PRIVATE hlov_runtime hlov_cuda_sim hlov_oracles CLI11::CLI11 hlov_options)
  install(TARGETS hlov hlov-run)
  add_subdirectory(python)
  add_subdirectory(testing)
endif()

if(HLOV_BUILD_TESTS)
  enable_testing()
  add_subdirectory(testing/suites)
  add_subdirectory(fuzz/faults)
  add_subdirectory(fuzz/libfuzzer)
  add_subdirectory(fuzz/mutants)
endif()

include(cmake/install.cmake)
