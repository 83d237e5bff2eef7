// gtest matchers for statuses and verdicts.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/match.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>

#include "hlov/core/base/status.h"
#include "hlov/proofs/verdict.h"

#define HLOV_ASSERT_OK_AND_ASSIGN(target, ...)                     \
  auto HLOV_JOIN(hlov_result_, __LINE__) = (__VA_ARGS__);          \
  ASSERT_THAT(HLOV_JOIN(hlov_result_, __LINE__).status(), IsOk()); \
  target = *std::move(HLOV_JOIN(hlov_result_, __LINE__))  // NOLINT(bugprone-macro-parentheses)

namespace hlov {

inline void PrintTo(const Judgement& judgement, std::ostream* out) {
  *out << Name(judgement.verdict) << ": " << judgement.reason;
}

inline const absl::Status& StatusIn(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusIn(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "is OK") {
  *result_listener << StatusIn(arg);
  return StatusIn(arg).ok();
}

MATCHER_P(FailsWith, text, "") {
  *result_listener << StatusIn(arg);
  return !StatusIn(arg).ok() && absl::StrContains(StatusIn(arg).message(), text);
}

MATCHER_P2(HasVerdict, verdict, reason, "") {
  const absl::StatusOr<Judgement>& judgement = arg;
  if (!judgement.ok()) {
    *result_listener << judgement.status();
    return false;
  }
  *result_listener << testing::PrintToString(*judgement);
  return judgement->verdict == verdict && !judgement->contradicts_proof &&
         absl::StrContains(judgement->reason, reason);
}

inline auto IsProved() { return HasVerdict(Verdict::kProved, ""); }
inline auto IsRefuted(const char* reason = "") { return HasVerdict(Verdict::kRefuted, reason); }
inline auto IsProvedReal() { return HasVerdict(Verdict::kProvedReal, ""); }
inline auto IsTested(const char* reason = "") { return HasVerdict(Verdict::kTested, reason); }
inline auto IsUnknown(const char* reason = "") { return HasVerdict(Verdict::kUnknown, reason); }

}  // namespace hlov
