// Error plumbing. Bad input travels as a Status; HLOV_CHECK is for hlov's own bugs.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#define HLOV_CHECK(condition)                                                             \
  do {                                                                                    \
    if (!(condition)) ::hlov::FailCheck(__FILE_NAME__, __LINE__, "expected " #condition); \
  } while (false)

#define HLOV_UNREACHABLE() ::hlov::FailCheck(__FILE_NAME__, __LINE__, "unreachable")

#define HLOV_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                  \
    if (absl::Status hlov_status = (expression); !hlov_status.ok()) return hlov_status; \
  } while (false)

#define HLOV_JOIN_EXPANDED(a, b) a##b
#define HLOV_JOIN(a, b) HLOV_JOIN_EXPANDED(a, b)
#define HLOV_ASSIGN_OR_RETURN(target, ...)                                                        \
  auto HLOV_JOIN(hlov_result_, __LINE__) = (__VA_ARGS__);                                         \
  if (!HLOV_JOIN(hlov_result_, __LINE__).ok()) return HLOV_JOIN(hlov_result_, __LINE__).status(); \
  target = *std::move(HLOV_JOIN(hlov_result_, __LINE__))  // NOLINT(bugprone-macro-parentheses)

namespace hlov {

// For hlov inside another program, which one of hlov's bugs must not end. Set it before any work.
inline bool failed_checks_throw = false;

[[noreturn, gnu::noinline]] inline void FailCheck(const char* file, int line, const char* what) {
  const std::string message = absl::StrCat("hlov: internal error at ", file, ":", line, ": ", what);
  if (failed_checks_throw) throw std::logic_error(message);
  std::fprintf(stderr, "%s\n", message.c_str());
  std::abort();
}

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status OverLimit(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

// The same error, with `prefix` saying where it arose.
template <typename... Parts>
absl::Status Prefixed(const absl::Status& status, const Parts&... prefix) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(prefix..., status.message())};
}

}  // namespace hlov
