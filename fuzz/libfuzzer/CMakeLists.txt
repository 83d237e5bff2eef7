add_executable(hlov_fuzzer main.cc)
target_link_libraries(hlov_fuzzer PRIVATE hlov_fuzz hlov_options)
target_link_options(hlov_fuzzer PRIVATE -fsanitize=fuzzer)
