// Wrong words, bad files and failing outputs.
#include <catch2/catch.hpp>

#include "test/apps/program.h"

namespace qport {
namespace {

using Catch::Contains;
using test::Workplace;

void check_fails(const Workplace& work, const std::string& command, int status, const std::string& message) {
  const test::Finished finished = work.run(command);
  INFO(command);
  CHECK(finished.status == status);
  CHECK_THAT(finished.errors, Contains(message));
  CHECK(finished.out.empty());
}

TEST_CASE("a misspelt command, option or value is named, with the right one") {
  const Workplace work;
  check_fails(work, "qport quantise m.onnx", 2, "'quantise' is not a command; did you mean 'quantize'?");
  check_fails(work, "qport quantize m.onnx --colour bgr", 2, "'--colour'; did you mean '--color'?");
  check_fails(work, "qport quantize m.onnx --calibration=x -o m.qpm", 2, "did you mean '--calib'?");
  check_fails(work, "qport convert m.onnx -o m.qpm --resize strech", 2, "did you mean 'stretch'?");
  check_fails(work, "qport convert m.onnx -o m.qpm --mean 1,x", 2, "--mean: 'x' is not a number");
  check_fails(work, "qport convert m.onnx -o m.qpm --input-shape 1,3,-1,8", 2, "'-1'");
  check_fails(work, "qport bench m.onnx --threads 0", 2, "--threads");
  check_fails(work, "qport compare m.onnx --data x", 2, "OTHER");
  write_file(work / "typo.toml", "colour = 'bgr'\n");
  check_fails(work, "qport convert m.onnx -o m.qpm --config typo.toml", 2, "did you mean '--color'?");
}

TEST_CASE("a mean or std for pixels in 0..1 is refused, with the right values") {
  const Workplace work;
  const std::string command = "qport convert demo/model.onnx -o m.qpm ";
  check_fails(work, command + "--mean 0.5 --std 0.5", 1, "--mean 127.5 --std 127.5");
  check_fails(work, command + "--mean 0.2 --std 58", 1, "--mean 51");
  check_fails(work, command + "--std 0.2", 1, "--std 51");
  work.succeed(command + "--mean 0 --std 1");
}

TEST_CASE("shipped preprocessing is used and named, and gives way to options, also in a later comparison") {
  const Workplace work;
  work.succeed("cp -RL demo/paddle paddle");
  write_file(work / "paddle/inference.yml",
             "PreProcess: {transform_ops: [NormalizeImage: {mean: 0.2, std: 1}]}");
  const test::Finished shipped = work.run("qport run paddle --input demo/calib/1-trouser -o out");
  CHECK(shipped.status == 0);
  CHECK_THAT(shipped.errors, Contains("inference.yml") && Contains("--mean 51 --std 255"));
  work.succeed("qport run paddle --input demo/calib/1-trouser --mean 51 --std 255 -o told");
  CHECK(work.array_of("out/output_0.npy") == work.array_of("told/output_0.npy"));

  work.succeed("qport convert paddle --std 128 -o m.qpm");
  CHECK_THAT(work.succeed("qport inspect m.qpm"), Contains("--std 128") && !Contains("--mean 51"));
  work.succeed("qport compare paddle m.qpm --data demo/calib/1-trouser --min-sqnr 100");
}

TEST_CASE("every warning is in the JSON, and no control character reaches the terminal") {
  const Workplace work;
  work.succeed("cp -RL demo/calib/1-trouser set");
  write_file(work / "set/a\x1B[2J\xC2\x9B.png", "no picture");
  const test::Finished finished = work.run("qport run demo/model.onnx --input set --std 255 -o out --json");
  CHECK_THAT(finished.out, Contains("\"warnings\"") && Contains("skipped a file"));
  CHECK_THAT(finished.out + finished.errors, !Contains("\x1B") && !Contains("\xC2\x9B"));
}

TEST_CASE("the manual has every option that the help shows") {
  const Workplace work;
  CHECK_THAT(work.succeed("qport --version"), Catch::StartsWith("qport "));
  const std::string manual(read_file(test::source_path("docs/commands.md")).text());
  for (const std::string command : {"convert", "quantize", "export", "run", "compare", "inspect", "bench"}) {
    const std::string help = work.succeed(text("qport {} --help", command));
    CHECK_THAT(help, Contains("Examples:\n  qport " + command));
    for (size_t at = help.find("\n  --"); at != std::string::npos; at = help.find("\n  --", at + 1)) {
      const std::string option = help.substr(at + 3, help.find(' ', at + 3) - at - 3);
      INFO(option);
      CHECK(manual.find("`" + option) != std::string::npos);
    }
  }
}

TEST_CASE("a configuration file gives options, and the command line wins") {
  const Workplace work;
  write_file(work / "job.toml",
             "\xEF\xBB\xBFresize = \"crop\"\r\nmean = 3\r\ninput-shape = [2, 1, 28, 28]\r\n");
  work.succeed("qport convert demo/model.onnx -o m.qpm --config job.toml --mean 7");
  CHECK_THAT(work.succeed("qport inspect m.qpm"),
             Contains("--resize crop --mean 7") && Contains("[2, 1, 28, 28]"));
}

TEST_CASE("what is no model is refused by name, and an earlier output stays") {
  const Workplace work;
  write_file(work / "old.qpm", "earlier result");
  write_file(work / "cut.onnx", work.text_of("demo/model.onnx").substr(0, 700));
  write_file(work / "pointer.onnx", "version https://git-lfs.github.com/spec/v1\n");
  write_file(work / "weights.pt", "PK");
  write_file(work / "empty.onnx", "");
  for (const std::string model :
       {"cut.onnx", "pointer.onnx", "weights.pt", "empty.onnx", "absent.onnx", "demo/eval"}) {
    check_fails(work, text("qport convert {} -o old.qpm --force", model), 1, model);
  }
  CHECK(work.text_of("old.qpm") == "earlier result");
  work.succeed("cp demo/model.onnx mine.onnx");
  check_fails(work, "qport convert mine.onnx -o ./mine.onnx", 1, "would replace");
}

TEST_CASE("a model that cannot run at the given size names the node and writes nothing") {
  const Workplace work;
  check_fails(work, "qport quantize demo/model.onnx --calib demo/calib --input-shape 1,3,28,28 -o m.qpm", 1,
              "/stem/stem.0/Conv");
  CHECK_FALSE(std::filesystem::exists(work / "m.qpm"));
}

TEST_CASE("a full disk is an error that leaves nothing half-written") {
  const Workplace work;
  write_file(work / "out/m.qpm", "earlier result");
  check_fails(work, "qport inspect demo/model.onnx >/dev/full", 1, "standard output");
  check_fails(work, "ulimit -f 8; qport convert demo/model.onnx -o out/m.qpm --force", 1, "m.qpm");
  check_fails(work, "ulimit -f 8; qport run demo/model.onnx --input demo/eval --std 255 -o out", 1,
              "output_0.npy");
  CHECK(work.succeed("ls -A out") == "m.qpm\n");
  CHECK(work.text_of("out/m.qpm") == "earlier result");
}

TEST_CASE("an interrupted run removes what it had begun") {
  const Workplace work;
  const std::string status = work.succeed(
      "mkdir out; qport run demo/model.onnx --input demo/eval --std 255 --isa reference --input-shape "
      "1,1,400,400 -o out & "
      "while kill -0 $! && [ -z \"$(ls -A out)\" ]; do sleep 0.02; done; kill $!; wait $!; echo $?; ls -A "
      "out");
  CHECK(status == "143\n");
}

}  // namespace
}  // namespace qport
