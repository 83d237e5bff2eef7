find_package(GTest QUIET)
find_package(rapidcheck QUIET)
if(HLOV_BUILD_TESTS OR (GTest_FOUND AND rapidcheck_FOUND))
  hlov_find_dependencies(testing)
  hlov_part(testing testing . hlov_fuzz GTest::gmock rapidcheck)
endif()

add_executable(hlov_counts EXCLUDE_FROM_ALL counts/main.cc)
target_link_libraries(hlov_counts PRIVATE hlov_compiler hlov_options)
