#include "hlov/core/runtime/cpu/onednn.h"

#include <oneapi/dnnl/dnnl.hpp>

// These must come from libgomp, the OpenMP runtime that Debian's and conda-forge's oneDNN use. With
// Clang, <omp.h> and CMake's FindOpenMP belong to LLVM's libomp, which would be a second runtime.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);

namespace hlov {
namespace {

class ScopedSingleOpenMpThread {
 public:
  ScopedSingleOpenMpThread() { omp_set_num_threads(1); }
  ~ScopedSingleOpenMpThread() { omp_set_num_threads(threads_before_); }
  ScopedSingleOpenMpThread(const ScopedSingleOpenMpThread&) = delete;
  ScopedSingleOpenMpThread& operator=(const ScopedSingleOpenMpThread&) = delete;

 private:
  int threads_before_ = omp_get_max_threads();
};

}  // namespace

absl::Status WithOneDnn(absl::FunctionRef<void()> work) {
  const ScopedSingleOpenMpThread single_thread;
  try {
    work();
  } catch (const dnnl::error& error) {
    return absl::InternalError(absl::StrCat("oneDNN: ", error.what()));
  }
  return absl::OkStatus();
}

absl::Status ParallelForWithOneDnn(ThreadPool& pool, int64_t count, ThreadPool::Work work) {
  std::mutex mutex;
  absl::Status first_error;
  pool.ParallelFor(count, [&](int64_t begin, int64_t end) {
    const absl::Status status = WithOneDnn([&] { work(begin, end); });
    const std::lock_guard lock(mutex);
    first_error.Update(status);
  });
  return first_error;
}

}  // namespace hlov
