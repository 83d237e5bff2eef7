#include "hlov/core/runtime/native_code.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>

namespace hlov {

namespace {

void* SystemSymbol(const char* name) {
  static void* const vector_math = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL);
  void* found = dlsym(RTLD_DEFAULT, name);
  return found || !vector_math ? found : dlsym(vector_math, name);
}

}  // namespace

absl::string_view HostArchitecture() {
#ifdef __x86_64__
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#else
  return "other";
#endif
}

// The compiler's builtin knows these under LLVM's names, which is how executables record them. The
// cpu_features library would need a list too, to translate its own names, and version 0.7 cannot
// tell lzcnt, gfni, avxvnni or avx512fp16. The builtin takes only a literal, and GCC 12 must know
// each.
const std::map<std::string, bool>& HostFeatures() {
#define HLOV_FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
  static const std::map<std::string, bool> features = {
#ifdef __x86_64__
      HLOV_FEATURE("sse3"),       HLOV_FEATURE("ssse3"),
      HLOV_FEATURE("sse4.1"),     HLOV_FEATURE("sse4.2"),
      HLOV_FEATURE("sse4a"),      HLOV_FEATURE("popcnt"),
      HLOV_FEATURE("lzcnt"),      HLOV_FEATURE("movbe"),
      HLOV_FEATURE("bmi"),        HLOV_FEATURE("bmi2"),
      HLOV_FEATURE("f16c"),       HLOV_FEATURE("fma"),
      HLOV_FEATURE("fma4"),       HLOV_FEATURE("xop"),
      HLOV_FEATURE("tbm"),        HLOV_FEATURE("gfni"),
      HLOV_FEATURE("avx"),        HLOV_FEATURE("avx2"),
      HLOV_FEATURE("avxvnni"),    HLOV_FEATURE("avx512f"),
      HLOV_FEATURE("avx512bw"),   HLOV_FEATURE("avx512cd"),
      HLOV_FEATURE("avx512dq"),   HLOV_FEATURE("avx512vl"),
      HLOV_FEATURE("avx512bf16"), HLOV_FEATURE("avx512bitalg"),
      HLOV_FEATURE("avx512fp16"), HLOV_FEATURE("avx512ifma"),
      HLOV_FEATURE("avx512vbmi"), HLOV_FEATURE("avx512vbmi2"),
      HLOV_FEATURE("avx512vnni"), HLOV_FEATURE("avx512vpopcntdq"),
#endif
  };
#undef HLOV_FEATURE
  return features;
}

namespace {

absl::Status CheckProcessorCanRun(const NativeCode& code) {
  if (code.architecture != HostArchitecture()) {
    return Unsupported("the code is for ", code.architecture, ", and this processor is ",
                       HostArchitecture());
  }
  for (const std::string& feature : code.features) {
    const bool is_present = HostFeatures().contains(feature) && HostFeatures().at(feature);
    if (!is_present) {
      return Unsupported("the code needs ", feature,
                         ", which this processor lacks; compile it with --processor");
    }
  }
  return absl::OkStatus();
}

// Null if there is no such symbol.
void* Resolve(const std::string& symbol, std::byte* image,
              const std::map<std::string, void*>& provided) {
  if (symbol.empty()) return image;
  if (provided.contains(symbol)) return provided.at(symbol);
  return SystemSymbol(symbol.c_str());
}

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> LoadNativeCode(
    const NativeCode& code, const std::map<std::string, void*>& provided) {
  HLOV_RETURN_IF_ERROR(CheckProcessorCanRun(code));
  // A mapping cannot be empty.
  const size_t size = code.image.size() + 1;
  void* mapped = mmap(/*addr=*/nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                      /*fd=*/-1, /*offset=*/0);
  if (mapped == MAP_FAILED) return OverLimit("cannot allocate ", size, " bytes for code");
  std::shared_ptr<std::byte> image(static_cast<std::byte*>(mapped),
                                   [size](std::byte* start) { munmap(start, size); });
  std::copy(code.image.begin(), code.image.end(), static_cast<uint8_t*>(mapped));
  for (const auto& [offset, symbol, addend] : code.pointers) {
    void* target = Resolve(symbol, image.get(), provided);
    if (!target) return Unsupported("the code calls ", symbol, ", which this system lacks");
    const uint64_t address = reinterpret_cast<uintptr_t>(target) + addend;
    std::memcpy(image.get() + offset, &address, sizeof address);
  }
  if (mprotect(mapped, size, PROT_READ | PROT_EXEC) != 0)
    return Unsupported("this system does not let hlov run generated code: ", std::strerror(errno));
  __builtin___clear_cache(static_cast<char*>(mapped), static_cast<char*>(mapped) + size);
  return image;
}

}  // namespace hlov
