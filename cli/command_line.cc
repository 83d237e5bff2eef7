#include "hlov/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "hlov/cli/commands.h"
#include "hlov/cli/io.h"
#include "hlov/fuzz/trial/command_pass.h"

namespace hlov::cli {
namespace {

constexpr const char* kExitCodes =
    "Exit codes: 0 fine, 1 a fault was found, 2 bad input or usage, 3 undecided.";

class CommandLine {
 public:
  explicit CommandLine(std::vector<Pass> own_passes) {
    flags_.own_passes = std::move(own_passes);
    app_.require_subcommand(1);
    app_.set_version_flag("--version", HLOV_VERSION);
    app_.footer(kExitCodes);
    AddCompileCommands();
    AddProofCommands();
    AddFuzzCommands();
  }

  int Main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      PrintError(flags_, absl::StrCat(error.what(), "\nRun with --help for usage."));
      return kBadInput;
    }
    if (const std::optional<Backend> backend =
            BackendNamed(flags_.backend.empty() ? flags_.target : flags_.backend))
      flags_.compile.code.backend = *backend;
    if (!flags_.pass_command.empty()) flags_.own_passes.push_back(CommandPass(flags_.pass_command));
    if (const absl::Status apart = CheckOutputsAreNoInputs(flags_); !apart.ok())
      return Finish(flags_, apart);
    return Finish(flags_, commands_.at(app_.get_subcommands()[0])(flags_));
  }

 private:
  CLI::App& Add(const std::string& name, Outcome (*run)(const Flags&), const std::string& summary,
                const std::string& details) {
    CLI::App* command = app_.add_subcommand(name, summary);
    command->add_flag("--json", flags_.json, "Print one JSON object");
    command->footer(details);
    commands_[command] = run;
    return *command;
  }

  void AddModule(CLI::App& command) {
    command.add_option("module", flags_.module, "A file of HLO text, or - for standard input")
        ->required();
  }

  void AddCompileFlags(CLI::App& command) {
    command.add_flag("--strict-float", flags_.compile.code.strict_float,
                     "Give the interpreter's floats bit for bit");
    command.add_option(
        "--processor", flags_.compile.code.processor,
        "What to compile for, such as x86-64-v3 or sm_90; the host or sm_80 unless given");
  }

  void AddBackend(CLI::App& command, const std::string& help,
                  const std::vector<std::string>& choices) {
    command.add_option("--backend", flags_.backend, help)->check(CLI::IsMember(choices));
  }

  void AddReport(CLI::App& command) {
    command.add_option("--report", flags_.report,
                       "Also write a page with pictures to this .html file");
  }

  void AddTime(CLI::App& command, const std::string& help) {
    const std::map<std::string, double> units = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
    command.add_option("--time", flags_.seconds, help)
        ->transform(CLI::AsNumberWithUnit(units).description(""))
        ->check(CLI::PositiveNumber)
        ->type_name("DURATION");
  }

  void AddJobs(CLI::App& command, const std::string& what) {
    command.add_option("--jobs", flags_.jobs, what + "; one for each core unless given")
        ->check(CLI::Range(1, 4096));
  }

  void AddInputs(CLI::App& command) {
    command.add_option("--inputs", flags_.inputs, "A .npz file with the keys arg0, arg1, ...");
    command
        .add_option("--seed", flags_.seed,
                    "Decides what rng draws, and the inputs if none are given")
        ->capture_default_str();
  }

  void AddCompileCommands() {
    CLI::App& run = Add("run", Run, "Run a module, or an executable that `hlov compile` wrote",
                        "Inputs and outputs have one key for each array, depth first through "
                        "tuples, with logical shapes.\n"
                        "Example: hlov run m.hlo --inputs in.npz --output out.npz");
    AddModule(run);
    AddBackend(run, "What runs it; cpu unless given", {"cpu", "gpu", "gpu-sim", "interpreter"});
    AddInputs(run);
    run.add_option("--output", flags_.output, "Write a .npz file with the keys out0, out1, ...");
    run.add_option("--max-steps", flags_.max_steps, "Stop the interpreter after this many steps")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    run.add_option("--max-memory", flags_.max_memory,
                   "The most that compiled code's buffers may take, such as 8GiB; what the device "
                   "has unless given")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""));
    AddCompileFlags(run);

    std::string names;
    for (const std::vector<Pass>& passes : {flags_.own_passes, AllPasses()}) {
      for (const Pass& pass : passes) absl::StrAppend(&names, "\n  ", pass.name);
    }
    CLI::App& opt =
        Add("opt", Opt, "Print a module after some passes, or as parsed", "Passes:" + names);
    AddModule(opt);
    CLI::Option* passes =
        opt.add_option("--passes", flags_.passes, "Passes to run, separated by commas")
            ->delimiter(',')
            ->allow_extra_args(false);
    opt.add_option("--target", flags_.target, "Run this target's whole pipeline")
        ->check(CLI::IsMember({"cpu", "gpu"}))
        ->excludes(passes);
    opt.add_flag("--no-verify", flags_.no_verify, "Print a module even if it is not well typed");
    opt.add_option("--dump-to", flags_.dump_to, "Write the module after each pass to this folder");
    opt.add_option("--emit", flags_.emit, "Print the buffer plan or a Graphviz graph, not HLO text")
        ->check(CLI::IsMember({"hlo", "plan", "dot"}));
    opt.add_flag("--explain-copies", flags_.explain_copies,
                 "Say, for each copy left, what would collide without it");
    AddCompileFlags(opt);

    CLI::App& compile = Add("compile", Compile, "Write an executable, or show the code",
                            "`hlov run`, `hlov-run` and the runtime library load the executable. "
                            "One for a GPU also runs on gpu-sim.\n"
                            "Example: hlov compile m.hlo --target gpu -o m.hlovx");
    AddModule(compile);
    compile.add_option("--target", flags_.target, "cpu unless given; gpu-sim leaves out the PTX")
        ->check(CLI::IsMember({"cpu", "gpu", "gpu-sim"}));
    compile.add_option("-o,--output", flags_.output,
                       "The file to write; with --emit, standard output unless given");
    compile.add_option("--emit", flags_.emit, "Give the code as text")
        ->check(CLI::IsMember({"llvm", "asm", "ptx"}));
    AddCompileFlags(compile);

    CLI::App& bench = Add("bench", Bench, "Time compiling and running a module",
                          "compile_ms is from text to executable. run_ms is the median of warm "
                          "runs, with the inputs already placed.");
    AddModule(bench);
    AddBackend(bench, "What runs it; cpu unless given", {"cpu", "gpu", "gpu-sim"});
    AddInputs(bench);
    AddCompileFlags(bench);

    Add("ops", Ops, "List the ops and types, and what runs and proves each", "");
  }

  void AddProofCommands() {
    const std::string verdicts =
        "proved: holds for every input, trip count and legal order. refuted: a run showed the "
        "fault.\n"
        "tested: no proof, but runs agreed. unknown: neither.\n";
    CLI::App& check =
        Add("check", Check, "Check every step of compiling a module, or of a dump by XLA",
            verdicts + "Exits 1 for refuted, 3 for unknown, and otherwise 0.");
    check
        .add_option("module", flags_.module,
                    "A file of HLO text, or a folder that XLA or hlov has dumped to")
        ->required();
    check.add_option("--only", flags_.only,
                     "In a dump, check only the modules whose name holds this text");
    check.add_option("--target", flags_.target, "Whose pipeline to check; cpu unless given")
        ->check(CLI::IsMember({"cpu", "gpu"}));
    AddCompileFlags(check);
    AddReport(check);
    AddTime(check, "Stop after this long, such as 30s or 10m. What is left is unknown");
    AddJobs(check, "Threads");
    const std::string only_proofs =
        verdicts + "Exits 0 for proved, 1 for refuted, and otherwise 3.";
    CLI::App& prove = Add("prove", Prove, "Check that two modules are equivalent", only_proofs);
    prove.add_option("before", flags_.module, "The original module")->required();
    prove.add_option("after", flags_.second_file, "The module that is to stand for it")->required();
    prove.add_flag("--real", flags_.real,
                   "Let floats round differently, as most of XLA's passes may");
    AddJobs(prove, "Threads");
    CLI::App& buffers =
        Add("prove-buffers", ProveBuffers,
            "Check that a module is safe to run in place, or under a buffer plan", only_proofs);
    AddModule(buffers);
    buffers.add_option("plan", flags_.second_file,
                       "A plan in the form of XLA's *-buffer-assignment.txt");
    for (CLI::App* command : {&check, &prove, &buffers}) {
      command->add_option("--witness", flags_.witness,
                          "Write the inputs that show a fault to this .npz file");
      command->add_option("--inputs", flags_.inputs,
                          "Where there is no proof, try this .npz file first");
      command
          ->add_option("--seed", flags_.seed, "Where there is no proof, draw inputs from this seed")
          ->capture_default_str();
      command->add_option("--emit-smt", flags_.emit_smt, "Write each Z3 query to this folder");
    }
  }

  void AddFuzzCommands() {
    CLI::App& gen = Add("gen", Gen, "Write random modules",
                        "These are the modules that `hlov fuzz` tries with the same seed.");
    gen.add_option("--seed", flags_.seed, "The same seed gives the same files")
        ->capture_default_str();
    gen.add_option("--count", flags_.count, "How many to write")
        ->check(CLI::NonNegativeNumber)
        ->required();
    gen.add_option("--out", flags_.out, "The folder for them")->required();
    gen.add_option("--target", flags_.target,
                   "Write test cases for hlov-run: also an executable, inputs and the "
                   "interpreter's results. "
                   "Takes only modules that need no host and have one right result")
        ->check(CLI::IsMember({"gpu", "gpu-sim"}));

    CLI::App& fuzz =
        Add("fuzz", Fuzz, "Generate modules, compile them and check every step",
            "Each failure becomes a file that `hlov reduce` shrinks and `hlov repro` replays. "
            "Exits 1 if there was one.\n"
            "After an interrupt or a kill, the same command goes on where the campaign stopped.");
    AddTime(fuzz, "How long to go on, such as 30s, 10m or 2h; 60s unless --count is given");
    fuzz.add_option("--count", flags_.count, "Stop after this many modules")
        ->check(CLI::PositiveNumber);
    fuzz.add_option_function<uint64_t>(
        "--seed", [this](uint64_t seed) { flags_.campaign_seed = seed; },
        "A new one each time unless given");
    AddJobs(fuzz, "Worker processes");
    fuzz.add_option("--target", flags_.target,
                    "self: hlov's compiler. prover: its prover, on mutated steps. xla: real XLA, "
                    "in the Python that HLOV_XLA_PYTHON names")
        ->check(CLI::IsMember({"self", "prover", "xla"}));
    AddBackend(fuzz, "The back end to try; cpu unless given", {"cpu", "gpu-sim"});
    fuzz.add_option("--passes", flags_.passes, "Try only these passes, separated by commas")
        ->delimiter(',')
        ->allow_extra_args(false);
    fuzz.add_option("--known", flags_.known,
                    "Reduced findings, or folders of them. Failures like those are only counted");
    fuzz.add_option("--corpus", flags_.corpus, "Also try mutants of the modules in this folder");
    fuzz.add_option("--shard", flags_.shard,
                    "I/N: try only the Ith of every N modules of the seed, counting from 0");
    fuzz.add_option("--out", flags_.out, "The folder for findings; ./findings unless given");

    CLI::App& merge =
        Add("merge", Merge, "Add up campaigns, such as the shards of one, without duplicates",
            "Exits 1 if any of them had a finding.");
    merge.add_option("folders", flags_.folders, "Folders that `hlov fuzz` wrote")->required();
    merge.add_option("--out", flags_.out, "The folder for the distinct findings")->required();

    CLI::App& reduce =
        Add("reduce", Reduce, "Shrink a finding, a dump by XLA, or any module against a command",
            "The command exits 0 while the failure is still there. It runs in a new "
            "folder that holds the candidate under\n"
            "the module's file name. It gets that path as $1, or as its last "
            "argument if it mentions neither.\n"
            "Example: hlov reduce m.hlo --test 'grep -q while'");
    reduce
        .add_option("file", flags_.module,
                    "A finding, the folder of a dump, or with --test a module")
        ->required();
    reduce.add_option("--test", flags_.test, "A shell command that recognizes the failure");
    reduce.add_option("-o,--output", flags_.output,
                      "Where the result goes; NAME.reduced.hlo unless given");

    CLI::App& repro = Add("repro", Repro, "Replay findings, or run a dump on XLA",
                          "Exits 1 while any of them still shows a fault.");
    repro
        .add_option(
            "findings", flags_.findings,
            "Files that `hlov fuzz` or `hlov reduce` wrote, folders of them, or a dump by XLA")
        ->required();
    for (CLI::App* command : {&reduce, &repro}) {
      command->add_option(
          "--inputs", flags_.inputs,
          "For a dump, the arguments on which XLA is wrong, as a .npz file; drawn unless given");
      command->add_option("--only", flags_.only,
                          "In a dump, the module whose name holds this text");
    }

    for (CLI::App* command : {&fuzz, &merge, &repro}) {
      command->add_option("--junit", flags_.junit, "Write the outcome to this file as JUnit XML");
      AddReport(*command);
    }
    for (CLI::App* command : {&fuzz, &reduce, &repro})
      command->add_option("--pass-command", flags_.pass_command,
                          "The pass to try is this shell command, from HLO on its standard input "
                          "to HLO on its standard output");
  }

  CLI::App app_{
      "hlov compiles XLA's HLO, checks each step of the compilation, and fuzzes the compiler.",
      "hlov"};
  Flags flags_;
  std::map<const CLI::App*, Outcome (*)(const Flags&)> commands_;
};

}  // namespace

int Main(int argc, char** argv, std::vector<Pass> own_passes) {
  return Guarded([&] { return CommandLine(std::move(own_passes)).Main(argc, argv); });
}

}  // namespace hlov::cli
