// Parent and child exchange lines of JSON: a trial one way; stages and then a result the other.
#include "hlov/fuzz/campaign/worker.h"

#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "hlov/core/base/files.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {
namespace {

using Json = nlohmann::json;

constexpr int kOutOfMemory = 77;

void LimitMemory(int64_t bytes) {
  // A sanitizer has mapped terabytes by now, so the limit is on what comes on top.
  constexpr int kDataField = 6;
  std::ifstream sizes("/proc/self/statm");
  rlim_t pages = 0;
  for (int field = 0; field < kDataField; ++field) sizes >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, pages * getpagesize() + bytes);
  setrlimit(RLIMIT_DATA, &limit);
  std::set_new_handler([] { _exit(kOutOfMemory); });
}

std::string Line(const Json& message) {
  return message.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json ToJson(const absl::StatusOr<TrialResult>& result) {
  if (absl::IsFailedPrecondition(result.status()))
    return {{"set-up", std::string(result.status().message())}};
  if (!result.ok()) return {{"malformed", std::string(result.status().message())}};
  Json message = {{"verdicts", ToStored(result->verdicts)}};
  if (result->skipped) message["skipped"] = *result->skipped;
  if (const auto& failure = result->failure)
    message["failure"] = {failure->culprit, failure->property, failure->seen};
  for (const Literal& input : result->inputs.value_or(Leaves{}))
    message["inputs"].push_back(LiteralText(input));
  return message;
}

absl::StatusOr<TrialResult> FromJson(const Json& message) {
  if (message.contains("set-up"))
    return absl::FailedPreconditionError(message["set-up"].get<std::string>());
  if (message.contains("malformed")) return Invalid(message["malformed"].get<std::string>());
  TrialResult result;
  HLOV_ASSIGN_OR_RETURN(result.verdicts, FromStored(message["verdicts"]));
  if (message.contains("skipped")) result.skipped = message["skipped"].get<std::string>();
  if (message.contains("failure"))
    result.failure = {message["failure"][0], message["failure"][1], message["failure"][2]};
  if (message.contains("inputs")) result.inputs.emplace();
  for (const Json& input : message.value("inputs", Json::array())) {
    HLOV_ASSIGN_OR_RETURN(result.inputs->emplace_back(), ParseLiteral(input.get<std::string>()));
  }
  return result;
}

}  // namespace

void Worker::Serve(LineChannel& parent) {
  LimitMemory(limits_.memory_bytes);
  options_.entering = [&](absl::string_view stage) {
    parent.Send(Line({{"stage", std::string(stage)}}));
  };
  while (parent.Receive(/*wait=*/true)) {
    while (const std::optional<std::string> line = parent.TakeLine()) {
      const Json message = Json::parse(*line);
      const absl::StatusOr<Finding> given =
          ParseFinding(message["text"].get<std::string>(), message["file"].get<std::string>());
      parent.Send(Line(ToJson(given.ok() ? RunTrial(given->trial, options_) : given.status())));
    }
  }
}

absl::Status Worker::Start(const Trial& trial) {
  if (!child_.running())
    HLOV_RETURN_IF_ERROR(child_.Start([&](LineChannel& parent) { Serve(parent); }));
  stage_ = "checker";
  started_ = std::chrono::steady_clock::now();
  Json message = {{"file", "<text>"}};
  if (HasLargeInputs(trial)) {
    constexpr const char* kInputsFile = "inputs.npz";
    HLOV_ASSIGN_OR_RETURN(inputs_folder_, MakeTemporaryFolder());
    HLOV_RETURN_IF_ERROR(WriteNpz(*inputs_folder_ / kInputsFile, "arg", trial.inputs));
    message = {{"file", *inputs_folder_ / "trial.hlo"},
               {"text", FindingTextBeside({trial, {}}, kInputsFile)}};
  } else {
    message["text"] = FindingText({trial, {}});
  }
  child_.channel().Send(Line(message));
  return absl::OkStatus();
}

std::optional<absl::StatusOr<TrialResult>> Worker::Poll() {
  const bool alive = child_.channel().Receive(/*wait=*/false);
  while (const std::optional<std::string> line = child_.channel().TakeLine()) {
    const Json message = Json::parse(*line);
    if (!message.contains("stage")) return FromJson(message);
    stage_ = message["stage"];
    started_ = std::chrono::steady_clock::now();
  }
  if (alive && std::chrono::steady_clock::now() - started_ < limits_.time) return std::nullopt;
  const ChildProcess::End end = child_.Stop();
  if (alive)
    return TrialResult{Failure{
        stage_, "hang", absl::StrCat("there was no answer in ", limits_.time.count(), " ms")}};
  if (WIFEXITED(end.status) && WEXITSTATUS(end.status) == kOutOfMemory) {
    return TrialResult{
        Failure{stage_, "memory",
                absl::StrCat("it asked for more than ", limits_.memory_bytes >> 20, " MiB")}};
  }
  return TrialResult{Failure{stage_, "crash", end.story}};
}

void Worker::WaitForAny(absl::Span<Worker* const> workers) {
  constexpr int kMomentMs = 100;
  std::vector<pollfd> sockets;
  for (Worker* worker : workers) sockets.push_back({worker->child_.channel().socket(), POLLIN, 0});
  poll(sockets.data(), sockets.size(), kMomentMs);
}

absl::StatusOr<TrialResult> Worker::Run(const Trial& trial) {
  HLOV_RETURN_IF_ERROR(Start(trial));
  while (true) {
    WaitForAny({this});
    if (std::optional<absl::StatusOr<TrialResult>> result = Poll()) return *std::move(result);
  }
}

}  // namespace hlov
