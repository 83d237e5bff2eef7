#pragma once

// AddressSanitizer's defaults for a program that runs hlov's compiler. LLVM's inline allocators
// poison memory that its library, built without the sanitizer, then uses.
//
// A program can have one such definition, so it belongs beside `main` and in no library. A weak one
// would not do: the sanitizer's runtime has a weak one too, and is linked first.
#define HLOV_DEFINE_ASAN_OPTIONS() \
  extern "C" const char* __asan_default_options() { return "allow_user_poisoning=0"; }
