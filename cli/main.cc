#include "hlov/cli/command_line.h"
#include "hlov/fuzz/sanitizer_options.h"

HLOV_DEFINE_ASAN_OPTIONS()

int main(int argc, char** argv) { return hlov::cli::Main(argc, argv); }
