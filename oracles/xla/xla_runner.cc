#include "hlov/oracles/xla/xla_runner.h"

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cstring>

#include "hlov/core/base/status.h"
#include "hlov/core/text/npy.h"

namespace hlov {
namespace {

using Json = nlohmann::json;

constexpr absl::string_view kOptionsSource =
#include "xla_options.py.inc"
    ;
constexpr absl::string_view kCpuSource =
#include "xla_driver.py.inc"
    ;
constexpr absl::string_view kGpuSource =
#include "xla_gpu_driver.py.inc"
    ;
constexpr absl::string_view kServerSource =
#include "xla_server.py.inc"
    ;

absl::StatusOr<Literal> Decode(const Json& hexadecimal) {
  return DecodeNpy(absl::HexStringToBytes(hexadecimal.get<std::string>()));
}

}  // namespace

std::string NumpyType(ElementType type) {
  if (IsPred(type)) return "bool";
  if (type == ElementType::kBF16) return "bfloat16";
  if (IsInteger(type)) return absl::StrCat(IsSigned(type) ? "int" : "uint", BitWidth(type));
  if (IsComplex(type)) return absl::StrCat("complex", BitWidth(type));
  // As in f8e4m3fn, which is float8_e4m3fn.
  const std::string format = BitWidth(type) <= 8 ? absl::StrCat("_", Name(type).substr(2)) : "";
  return absl::StrCat("float", BitWidth(type), format);
}

std::string XlaDriverSource(XlaPlatform platform) {
  return absl::StrCat(kOptionsSource, "\n\n",
                      platform == XlaPlatform::kCpu ? kCpuSource : kGpuSource);
}

absl::StatusOr<Json> XlaRunner::Answer() {
  do {
    if (const std::optional<std::string> line = child_.channel().TakeLine()) {
      Json answer = Json::parse(*line, nullptr, /*allow_exceptions=*/false);
      if (!answer.is_object()) continue;
      if (answer.contains("error")) return Invalid(answer["error"].get<std::string>());
      return answer;
    }
  } while (child_.channel().Receive(/*wait=*/true));
  return absl::AbortedError(child_.Stop().story);
}

absl::Status XlaRunner::Start() {
  if (child_.running()) return absl::OkStatus();
  const bool is_gpu = platform_ == XlaPlatform::kGpu;
  const char* variable = is_gpu ? "HLOV_XLA_GPU_PYTHON" : "HLOV_XLA_PYTHON";
  const char* named = std::getenv(variable);
  const char* python = named && *named ? named : "python3";
  // `python -c` would import from the current folder first, and that may be anyone's.
  const std::string program =
      absl::StrCat("import sys\nsys.path.remove('') if '' in sys.path else None\n",
                   XlaDriverSource(platform_), kServerSource);
  HLOV_RETURN_IF_ERROR(child_.Start([&](const LineChannel& parent) {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(parent.socket(), stream);
    setenv("JAX_PLATFORMS", "cpu", /*overwrite=*/1);
    // What it says last is the story of a crash, and notices would push that out.
    setenv("TF_CPP_MIN_LOG_LEVEL", "2", /*overwrite=*/1);
    // A finding must depend on its own flags alone.
    unsetenv("XLA_FLAGS");
    execlp(python, python, "-c", program.c_str(), nullptr);
    std::perror(python);
    _exit(1);
  }));
  const absl::StatusOr<Json> greeting = Answer();
  if (!greeting.ok()) {
    const absl::string_view story = greeting.status().message();
    return absl::FailedPreconditionError(absl::StrCat(
        "XLA needs a Python with jax 0.10.2", is_gpu ? " for CUDA" : "", ", and ", python,
        " is none (", story.substr(story.rfind('\n') + 1), ").\nRun `./dev install-xla",
        is_gpu ? "-gpu" : "", "`, or name one in ", variable, "."));
  }
  version_ = greeting->value("version", "");
  return absl::OkStatus();
}

absl::Status XlaRunner::Compile(const std::string& text, const std::vector<std::string>& flags,
                                const std::filesystem::path& dump_to) {
  HLOV_RETURN_IF_ERROR(Start());
  child_.channel().Send(Json{{"module", text}, {"flags", flags}, {"dump_to", dump_to}}.dump(
      -1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
  return Answer().status();
}

absl::StatusOr<XlaRunner::Outcome> XlaRunner::Run(const Leaves& arguments) {
  if (!child_.running()) return Invalid("nothing is compiled");
  Json inputs = Json::array();
  for (const Literal& argument : arguments) {
    if (argument.shape().is_token())
      return Unsupported("a token cannot be passed to XLA, and ordered effects take one");
    inputs.push_back(
        Json::array({absl::BytesToHexString(EncodeNpy(argument)), NumpyType(argument.type())}));
  }
  child_.channel().Send(Json{{"inputs", inputs}}.dump());
  HLOV_ASSIGN_OR_RETURN(const Json answer, Answer());
  Outcome outcome;
  for (const Json& output : answer["outputs"]) {
    HLOV_ASSIGN_OR_RETURN(outcome.results.emplace_back(), Decode(output));
  }
  for (const Json& input : answer["inputs"]) {
    outcome.arguments.emplace_back();
    if (input.is_null()) continue;
    HLOV_ASSIGN_OR_RETURN(outcome.arguments.back(), Decode(input));
  }
  return outcome;
}

}  // namespace hlov
