find_package(benchmark REQUIRED)
hlov_find_dependencies(testing)

# Tests and benchmarks sit beside the code. Each kind links into one program.
function(hlov_program name suffix)
  set(patterns cli compiler core fuzz oracles passes proofs testing)
  list(TRANSFORM patterns REPLACE .+ "${PROJECT_SOURCE_DIR}/\\0/*_${suffix}.cc")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name} ${sources} sanitizer_options.cc)
  target_link_libraries(${name} PRIVATE hlov_testing hlov_cli hlov_options ${ARGN})
  target_compile_definitions(${name} PRIVATE HLOV_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endfunction()

hlov_program(hlov_tests test GTest::gtest_main)
# The time goes into the code under test, and optimizing gtest's templates triples the build.
target_compile_options(hlov_tests PRIVATE -O0)
target_compile_definitions(hlov_tests PRIVATE HLOV_COMMAND="$<TARGET_FILE:hlov>"
  HLOV_RUNNER="$<TARGET_FILE:hlov-run>")
target_precompile_headers(hlov_tests PRIVATE <filesystem> <gmock/gmock.h> <rapidcheck.h>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>)
add_dependencies(hlov_tests hlov hlov-run)

# With NVIDIA's headers, a test compares hlov's declarations with them.
foreach(header cuda cudnn)
  find_path(HLOV_${header}_HEADERS ${header}.h HINTS $ENV{CUDA_HOME} /usr/local/cuda
    PATH_SUFFIXES include targets/x86_64-linux/include)
  if(HLOV_${header}_HEADERS)
    target_include_directories(hlov_tests SYSTEM PRIVATE ${HLOV_${header}_HEADERS})
  endif()
endforeach()

function(hlov_add_tests name filter)
  add_test(NAME ${name} COMMAND hlov_tests --gtest_brief=1 --gtest_filter=${filter}
    --gtest_output=xml:${PROJECT_BINARY_DIR}/junit/${name}.xml)
endfunction()

# This suite takes longer than a whole shard, so it starts first.
set(longest_suite SoundnessTest.*)
hlov_add_tests(tests_of_soundness ${longest_suite})
set_tests_properties(tests_of_soundness PROPERTIES COST 1000)

# A process for each test would spend most of its time loading LLVM.
set(shards 8)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  hlov_add_tests(tests_${shard}_of_${shards} -${longest_suite})
  set_tests_properties(tests_${shard}_of_${shards} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()

hlov_program(hlov_benchmarks benchmark benchmark::benchmark_main)
