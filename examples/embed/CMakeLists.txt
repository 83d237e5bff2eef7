cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

# With -DHLOV_GIT=URL, hlov is fetched and built. Otherwise it must be installed.
if(HLOV_GIT)
  include(FetchContent)
  set(HLOV_BUILD_CHECKER OFF CACHE BOOL "")
  FetchContent_Declare(hlov GIT_REPOSITORY ${HLOV_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(hlov)
else()
  find_package(hlov 0.1 REQUIRED)
endif()

add_executable(compile_and_run compile_and_run.cc)
target_link_libraries(compile_and_run PRIVATE hlov::compiler)

add_executable(load_and_run load_and_run.cc)
target_link_libraries(load_and_run PRIVATE hlov::runtime)
