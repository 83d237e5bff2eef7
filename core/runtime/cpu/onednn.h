// How the routines call oneDNN. hlov's pool splits the work, and oneDNN runs each piece on one
// thread: two pools that both spin would take the cores from each other.
#pragma once

#include "hlov/core/base/status.h"
#include "hlov/core/runtime/thread_pool.h"

namespace hlov {

// Keeps oneDNN on the calling thread during `work`, and turns its exceptions into errors.
absl::Status WithOneDnn(absl::FunctionRef<void()> work);

// The same for each range of a ParallelFor.
absl::Status ParallelForWithOneDnn(ThreadPool& pool, int64_t count, ThreadPool::Work work);

}  // namespace hlov
