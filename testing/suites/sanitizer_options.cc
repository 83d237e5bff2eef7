// For the tests and the benchmarks, whose `main` comes from a library.
#include "hlov/fuzz/sanitizer_options.h"

HLOV_DEFINE_ASAN_OPTIONS()
