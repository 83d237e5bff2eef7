# It builds under any preset, but is guided by coverage only under `sanitize`.
add_executable(hlov_fuzzer EXCLUDE_FROM_ALL main.cc)
target_link_libraries(hlov_fuzzer PRIVATE hlov_fuzz hlov_options)
target_link_options(hlov_fuzzer PRIVATE -fsanitize=fuzzer)
