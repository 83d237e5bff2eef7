#include "hlov/cli/interrupt.h"

#include <csignal>

namespace hlov::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

void NoteInterrupt(int) { interrupted = 1; }

}  // namespace

void CatchInterrupts() {
  std::signal(SIGINT, NoteInterrupt);
  std::signal(SIGTERM, NoteInterrupt);
}

bool WasInterrupted() { return interrupted != 0; }

}  // namespace hlov::cli
