#include "hlov/cli/command_line.h"

int main(int argc, char** argv) { return hlov::cli::Main(argc, argv); }
