cmake_minimum_required(VERSION 3.25)
project(own_pass LANGUAGES CXX)

# With -DHLOV_GIT=URL, hlov is fetched and built. Otherwise it must be installed.
if(HLOV_GIT)
  include(FetchContent)
  FetchContent_Declare(hlov GIT_REPOSITORY ${HLOV_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(hlov)
else()
  find_package(hlov 0.1 REQUIRED COMPONENTS testing)
endif()
find_package(GTest REQUIRED)

add_executable(my_hlov my_hlov.cc)
target_link_libraries(my_hlov PRIVATE hlov::cli)

add_executable(my_pass_test my_pass_test.cc)
target_link_libraries(my_pass_test PRIVATE hlov::testing GTest::gtest_main)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_executable(my_pass_fuzzer my_pass_fuzzer.cc)
  target_link_libraries(my_pass_fuzzer PRIVATE hlov::fuzz)
  target_compile_options(my_pass_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(my_pass_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
