// The hlov command with one more pass: `my_hlov fuzz`, `reduce`, `repro` and `opt` know it.
#include <hlov/cli/command_line.h>

#include "my_pass.h"

int main(int argc, char** argv) { return hlov::cli::Main(argc, argv, {MyPass()}); }
