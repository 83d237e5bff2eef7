#include <hlov/fuzz/byte_targets.h>

#include "my_pass.h"

HLOV_FUZZ_PASS(MyPass())
