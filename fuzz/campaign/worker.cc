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

// The child's exit code, chosen to be unlike any that it could end with otherwise.
constexpr int kOutOfMemory = 77;

rlim_t DataBytesInUse() {
  // The sizes in that file are in pages, and that of the data is the sixth.
  constexpr int kDataField = 6;
  std::ifstream sizes("/proc/self/statm");
  rlim_t pages = 0;
  for (int field = 0; field < kDataField; ++field) sizes >> pages;
  return pages * getpagesize();
}

// A sanitizer has mapped terabytes by now, so the limit is on what comes on top.
void LimitMemory(int64_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, DataBytesInUse() + bytes);
  setrlimit(RLIMIT_DATA, &limit);
  std::set_new_handler([] { _exit(kOutOfMemory); });
}

void Send(LineChannel& channel, const Json& message) {
  constexpr int kOnOneLine = -1;
  channel.Send(
      message.dump(kOnOneLine, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

// Of those that have arrived whole.
std::optional<Json> TakeMessage(LineChannel& channel) {
  const std::optional<std::string> line = channel.TakeLine();
  if (!line) return std::nullopt;
  return std::make_optional(Json::parse(*line));
}

Json ResultToJson(const absl::StatusOr<TrialResult>& result) {
  if (absl::IsFailedPrecondition(result.status()))
    return {{"set-up", std::string(result.status().message())}};
  if (!result.ok()) return {{"malformed", std::string(result.status().message())}};
  Json message = {{"verdicts", ToStored(result->verdicts)},
                  {"decisions", result->decisions},
                  {"compared", result->elements.compared},
                  {"excused", result->elements.excused}};
  if (result->skipped) message["skipped"] = *result->skipped;
  if (result->failure) {
    message["culprit"] = result->failure->culprit;
    message["property"] = result->failure->property;
    message["seen"] = result->failure->seen;
  }
  if (result->inputs) {
    for (const Literal& input : *result->inputs) message["inputs"].push_back(LiteralText(input));
  }
  return message;
}

absl::StatusOr<TrialResult> ResultFromJson(const Json& message) {
  const auto text = [&](const char* key) { return message[key].get<std::string>(); };
  if (message.contains("set-up")) return absl::FailedPreconditionError(text("set-up"));
  if (message.contains("malformed")) return Invalid(text("malformed"));
  TrialResult result;
  HLOV_ASSIGN_OR_RETURN(result.verdicts, FromStored(message["verdicts"]));
  result.decisions = message["decisions"].get<DecisionCounts>();
  result.elements = {.compared = message["compared"], .excused = message["excused"]};
  if (message.contains("skipped")) result.skipped = text("skipped");
  if (message.contains("culprit")) {
    result.failure = {
        .culprit = text("culprit"), .property = text("property"), .seen = text("seen")};
  }
  if (message.contains("inputs")) {
    Leaves& inputs = result.inputs.emplace();
    for (const Json& input : message["inputs"]) {
      HLOV_ASSIGN_OR_RETURN(Literal literal, ParseLiteral(input.get<std::string>()));
      inputs.push_back(std::move(literal));
    }
  }
  return result;
}

// A trial travels as the text of a finding, so that what runs is exactly what would be stored.
absl::StatusOr<TrialResult> RunRequest(const Json& request, const TrialOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const Finding given, ParseFinding(request["text"].get<std::string>(),
                                                          request["file"].get<std::string>()));
  return RunTrial(given.trial, options);
}

}  // namespace

void Worker::Serve(LineChannel& parent) {
  LimitMemory(limits_.memory_bytes);
  options_.entering = [&](absl::string_view stage) {
    Send(parent, {{"stage", std::string(stage)}});
  };
  while (parent.Receive(/*wait=*/true)) {
    while (const std::optional<Json> request = TakeMessage(parent))
      Send(parent, ResultToJson(RunRequest(*request, options_)));
  }
}

void Worker::EnterStage(std::string stage) {
  stage_ = std::move(stage);
  stage_start_ = std::chrono::steady_clock::now();
}

TrialResult Worker::BlameStage(const char* property, std::string seen) const {
  return {.failure = Failure{.culprit = stage_, .property = property, .seen = std::move(seen)}};
}

absl::Status Worker::Start(const Trial& trial) {
  if (!child_.running())
    HLOV_RETURN_IF_ERROR(child_.Start([&](LineChannel& parent) { Serve(parent); }));
  EnterStage(culprits::kChecker);
  Json request;
  if (HasLargeInputs(trial)) {
    constexpr const char* kInputsFile = "inputs.npz";
    HLOV_ASSIGN_OR_RETURN(inputs_folder_, MakeTemporaryFolder());
    HLOV_RETURN_IF_ERROR(WriteNpz(*inputs_folder_ / kInputsFile, "arg", trial.inputs));
    // No such file is written. Its name says where the inputs are.
    request["file"] = *inputs_folder_ / "trial.hlo";
    request["text"] = FindingTextBeside({.trial = trial}, kInputsFile);
  } else {
    request["file"] = "<text>";
    request["text"] = FindingText({.trial = trial});
  }
  Send(child_.channel(), request);
  return absl::OkStatus();
}

std::optional<absl::StatusOr<TrialResult>> Worker::Poll() {
  const bool is_alive = child_.channel().Receive(/*wait=*/false);
  while (const std::optional<Json> message = TakeMessage(child_.channel())) {
    if (!message->contains("stage")) return ResultFromJson(*message);
    EnterStage(message->at("stage"));
  }
  const bool is_overdue = std::chrono::steady_clock::now() - stage_start_ >= limits_.time;
  if (is_alive && !is_overdue) return std::nullopt;

  const ChildProcess::End end = child_.Stop();
  if (is_alive) {
    return BlameStage(properties::kHang,
                      absl::StrCat("there was no answer in ", limits_.time.count(), " ms"));
  }
  if (WIFEXITED(end.status) && WEXITSTATUS(end.status) == kOutOfMemory) {
    return BlameStage(properties::kMemory,
                      absl::StrCat("it asked for more than ", limits_.memory_bytes >> 20, " MiB"));
  }
  return BlameStage(properties::kCrash, end.story);
}

void Worker::WaitForAny(absl::Span<Worker* const> workers) {
  // Short enough for a progress line, and for noticing a hang or an interrupt.
  constexpr int kMomentMs = 100;
  std::vector<pollfd> sockets;
  for (Worker* worker : workers)
    sockets.push_back({.fd = worker->child_.channel().socket(), .events = POLLIN});
  poll(sockets.data(), sockets.size(), kMomentMs);
}

absl::StatusOr<TrialResult> Worker::Run(const Trial& trial) {
  HLOV_RETURN_IF_ERROR(Start(trial));
  while (true) {
    WaitForAny({this});
    std::optional<absl::StatusOr<TrialResult>> result = Poll();
    if (result) return *std::move(result);
  }
}

}  // namespace hlov
