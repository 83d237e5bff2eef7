#include "hlov/cli/jax_program.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

namespace hlov::cli {
namespace {

// A shell's way to report one.
constexpr int kSignalBase = 128;

std::string Appended(const char* variable, absl::string_view separator, absl::string_view more) {
  const char* value = std::getenv(variable);
  if (!value || *value == '\0') return absl::StrCat(variable, "=", more);
  return absl::StrCat(variable, "=", value, separator, more);
}

std::vector<std::string> Environment(const std::filesystem::path& folder) {
  const std::string quoted = absl::StrReplaceAll(folder.string(), {{"\\", "\\\\"}, {"\"", "\\\""}});
  const std::string flags = absl::StrCat("--xla_dump_to=\"", quoted,
                                         "\" --xla_dump_hlo_pass_re=.* --xla_dump_large_constants");
  std::vector<std::string> own = {Appended("XLA_FLAGS", " ", flags),
                                  "HLOV_KEEP_INPUTS_IN=" + folder.string(),
                                  // What comes from the cache is not dumped.
                                  "JAX_ENABLE_COMPILATION_CACHE=false"};
  // In a build folder, the package lies beside the programs.
  const std::filesystem::path packages =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "python";
  if (std::filesystem::exists(packages / "hlov"))
    own.push_back(Appended("PYTHONPATH", ":", packages.string()));

  std::vector<std::string> all = own;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const absl::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    const auto replaces = [&](const std::string& each) { return absl::StartsWith(each, name); };
    if (absl::c_none_of(own, replaces)) all.emplace_back(*entry);
  }
  return all;
}

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

absl::StatusOr<int> RunDumping(std::vector<std::string> words,
                               const std::filesystem::path& folder) {
  std::vector<std::string> environment = Environment(folder);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0].c_str(), &actions, nullptr,
                                 Pointers(words).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Invalid("cannot run ", words[0], ": ", std::strerror(error));
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalBase + WTERMSIG(status);
}

}  // namespace hlov::cli
