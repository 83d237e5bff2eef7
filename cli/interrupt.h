#pragma once

namespace hlov::cli {

// From now on, SIGINT and SIGTERM only set a flag, so that a command can save its work.
void CatchInterrupts();
bool WasInterrupted();

}  // namespace hlov::cli
