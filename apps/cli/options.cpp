#include "apps/cli/options.h"

#include <algorithm>
#include <utility>

#include "apps/cli/words.h"
#include "evaluation/samples/preprocess.h"
#include "evaluation/tasks/tasks.h"
#include "formats/formats.h"
#include "runtime/session.h"
#include "support/text.h"

namespace qport {
namespace {

using Options = std::vector<Option>;
using Word = const std::string&;

constexpr int kMostThreads = 256;
constexpr int kMostRuns = 1'000'000;
constexpr int kHighestApiLevel = 99;  // the target says which levels it has

Option flag(std::string name, std::string help, void (*set)(Invocation&)) {
  return {std::move(name), "", std::move(help), [set](Invocation& call, Word /*word*/) { set(call); },
          Arity::Flag};
}

Option choice(std::string name, const std::vector<std::string>& words, std::string help,
              std::function<void(Request&, size_t position)> set) {
  return {std::move(name), join(words, "|"), std::move(help),
          [words, set = std::move(set)](Invocation& call, Word word) {
            set(call.request, parse_choice(word, words));
          }};
}

template <class Enum, size_t Count>
Option image_choice(std::string name, const std::array<std::string_view, Count>& words, std::string help,
                    std::optional<Enum> Preprocessing::*field) {
  return choice(std::move(name), std::vector<std::string>(words.begin(), words.end()), std::move(help),
                [field](Request& request, size_t position) {
                  request.preprocessing.*field = static_cast<Enum>(position);
                });
}

Option required(Option option) {
  option.required = true;
  return option;
}

Options in_group(const std::string& group, Options options) {
  for (Option& option : options) option.group = group;
  return options;
}

Options joined(std::initializer_list<Options> groups) {
  Options options;
  for (const Options& group : groups) options.insert(options.end(), group.begin(), group.end());
  return options;
}

Option model(std::string name = "MODEL") {
  std::vector<std::string_view> kinds;
  for (const Format& format : all_formats()) kinds.insert(kinds.begin(), format.description);
  return required({std::move(name), "", "One of: " + join(kinds),
                   [](Invocation& call, Word word) { call.request.model = word; }});
}

Option output(std::string value, std::string help) {
  return required({"-o,--output", std::move(value), std::move(help),
                   [](Invocation& call, Word word) { call.request.output = word; }});
}

Option samples(std::string name, std::string help, Arity arity) {
  return required({std::move(name), "[NAME=]PATH", std::move(help),
                   [](Invocation& call, Word word) { call.request.samples.push_back(word); }, arity});
}

// "OUT.qpm|OUT.onnx"
std::string output_files() {
  std::vector<std::string> names;
  for (const Format& format : all_formats()) {
    if (format.target && !format.extension.empty()) names.push_back(text("OUT{}", format.extension));
  }
  return join(names, "|");
}

Option target(std::string help) {
  std::vector<std::string> targets;
  for (const Format& format : all_formats()) {
    if (format.target) targets.emplace_back(format.target->name);
  }
  return choice("--target", targets, std::move(help),
                [targets](Request& request, size_t position) { request.target = targets[position]; });
}

Option api_level() {
  std::vector<std::string> levels;
  for (const Format& format : all_formats()) {
    if (format.target && !format.target->api_levels.empty())
      levels.push_back(text("For {}: {}", format.target->name, format.target->api_levels));
  }
  return {"--api-level", "LEVEL", join(levels, ". "), [](Invocation& call, Word word) {
            call.request.api_level = parse_integer(word, 1, kHighestApiLevel);
          }};
}

// An example for each target but the native one, from patterns that take its name as {0} and its ending as
// {1}.
std::string target_examples(std::string_view file_pattern, std::string_view folder_pattern) {
  std::vector<std::string> lines;
  for (const Format& format : all_formats()) {
    if (!format.target || format.target->name == kNativeTarget) continue;
    const std::string_view pattern = format.extension.empty() ? folder_pattern : file_pattern;
    lines.push_back(text(fmt::runtime(pattern), format.target->name, format.extension));
  }
  return join(lines, "\n");
}

Option integer_ports() {
  return flag("--integer-ports", "Inputs and outputs are integer codes, as microcontrollers want them",
              [](Invocation& call) { call.request.integer_ports = true; });
}

Option pixel_input() {
  return flag("--pixel-input", "Take pictures as uint8 NHWC RGB, and normalize them inside the model",
              [](Invocation& call) { call.request.pixel_input = true; });
}

Option io_layout() {
  std::vector<std::string> names;
  for (const NamedLayout& layout : named_layouts()) names.emplace_back(layout.name);
  Option option =
      choice("--io-layout", names, "How the rank-4 inputs and outputs are stored: " + join(names),
             [](Request& request, size_t position) { request.io_layout = named_layouts()[position].data; });
  option.value = "LAYOUT";
  return option;
}

Option force() {
  return flag("--force", "Replace outputs that qport did not write, or that were edited since",
              [](Invocation& call) { call.force = true; });
}

Option layers(std::string help) {
  return flag("--layers", std::move(help), [](Invocation& call) { call.request.layers = true; });
}

Options source_options() {
  return in_group("Source model",
                  {{"--input-shape", "[NAME=]1,3,224,224",
                    "An input's sizes, in place of the declared ones; repeat for each input",
                    [](Invocation& call, Word word) {
                      call.request.import.input_shapes.push_back(parse_input_shape(word));
                    },
                    Arity::Repeated},
                   {"--outputs", "A,B", "Cut the graph at these tensors",
                    [](Invocation& call, Word word) { call.request.import.outputs = parse_list(word); }}});
}

Options image_options() {
  return in_group(
      "Images (a .qpm remembers these)",
      {image_choice("--resize", kFitNames, "How a picture is fitted to the input (default: stretch)",
                    &Preprocessing::fit),
       {"--crop-ratio", "R", "The share of the shorter side that a crop keeps (default: 0.875)",
        [](Invocation& call, Word word) { call.request.preprocessing.crop_ratio = parse_real(word, 0, 1); }},
       image_choice("--color", kColorNames, "Channel order (default: rgb, or gray for one channel)",
                    &Preprocessing::color),
       {"--mean", "M[,M,M]", "Subtracted from pixels in 0..255, in the order of --color",
        [](Invocation& call, Word word) { call.request.preprocessing.mean = parse_reals(word); }},
       {"--std", "S[,S,S]", "Then divides them, such as 255 for 0..1",
        [](Invocation& call, Word word) { call.request.preprocessing.deviation = parse_reals(word); }},
       choice("--preset", {"imagenet"}, "torchvision's centre crop, mean and std",
              [](Request& request, size_t /*position*/) { request.imagenet_preset = true; }),
       image_choice("--interpolation", kInterpolationNames, "As in Pillow (default: bilinear)",
                    &Preprocessing::interpolation),
       image_choice("--input-layout", kImageLayoutNames,
                    "Where the model has its channels (default: from its shape)", &Preprocessing::layout)});
}

Options task_options() {
  return in_group(
      "Task",
      {choice("--task", task_kinds(), "What the outputs are (default: from the metadata, shapes and values)",
              [](Request& request, size_t position) { request.task.kind = task_kinds()[position]; }),
       {"--labels", "PATH",
        "Lines of 'image class' or 'image text', COCO JSON, or a folder of YOLO text files",
        [](Invocation& call, Word word) { call.request.task.labels = word; }},
       {"--alphabet", "FILE", "A text recognizer's symbols, one on each line (default: the model's own)",
        [](Invocation& call, Word word) { call.request.task.alphabet = word; }}});
}

Options limit_options(const std::string& group) {
  return in_group(
      group,
      {{"--min-sqnr", "DB", "The least signal-to-noise ratio of the worst output",
        [](Invocation& call, Word word) {
          call.request.limits.min_sqnr = parse_real(word, 0, kIdenticalDb);
        }},
       {"--max-drop", "POINTS", "The most that the task's score may fall, or without labels, its agreement",
        [](Invocation& call, Word word) { call.request.limits.max_drop = parse_real(word, 0, 100); }}});
}

Options general_options() {
  return in_group(
      "General", {{"--threads", "N", "Default: one for each core",
                   [](Invocation& call, Word word) { call.threads = parse_integer(word, 1, kMostThreads); }},
                  choice("--isa", available_isas(), "Instruction set (default: the first)",
                         [](Request& request, size_t position) { request.isa = available_isas()[position]; }),
                  flag("--json", "Print one JSON object in place of the text",
                       [](Invocation& call) { call.json = true; })});
}

void set_activations(Request& request, size_t position) {
  constexpr std::array kTypes = {DataType::QS8,  DataType::QS8, DataType::QU8,
                                 DataType::QS16, DataType::QS4, DataType::QU4};
  request.quantize.activations = kTypes.at(position);
  request.quantize.symmetric_activations = position == 1;
}

void set_percentile(Invocation& call, Word word) {
  QuantizeOptions& options = call.request.quantize;
  if (options.method == RangeMethod::MinMax || options.method == RangeMethod::Kl)
    throw UsageError("it is only for --method percentile");
  options.percentile = parse_real(word, 50, 100);
  options.method = RangeMethod::Percentile;
}

Options method_options() {
  return in_group(
      "Method",
      {choice("--weights", {"s8", "s4"}, "Type of the filters (default: s8)",
              [](Request& request, size_t position) {
                request.quantize.weights = position == 0 ? DataType::QS8 : DataType::QS4;
              }),
       choice("--activations", {"s8", "s8-symmetric", "u8", "s16", "s4", "u4"},
              "Type of the activations (default: the target's 8-bit type)", set_activations),
       choice("--method", {"mse", "minmax", "percentile", "kl"}, "How ranges are chosen (default: mse)",
              [](Request& request, size_t position) {
                request.quantize.method = static_cast<RangeMethod>(position);
              }),
       {"--percentile", "P",
        text("The share of values to keep in range (default: {}); implies --method percentile",
             QuantizeOptions{}.percentile),
        set_percentile},
       flag("--per-tensor", "One scale for each filter and each activation",
            [](Invocation& call) { call.request.quantize.per_tensor = true; }),
       {"--keep-float", "PATTERN", "Leave layers of this name in float; takes * and ?, and may be repeated",
        [](Invocation& call, Word word) { call.request.quantize.keep_float.push_back(word); },
        Arity::Repeated},
       flag("--no-equalize", "Do not even out the ranges of channels",
            [](Invocation& call) { call.request.quantize.equalize = false; }),
       flag("--no-bias-correction", "Do not correct the biases",
            [](Invocation& call) { call.request.quantize.correct_bias = false; }),
       flag("--no-refit", "Do not refit the weights",
            [](Invocation& call) { call.request.quantize.refit = false; }),
       flag("--fast", "Skip the layer-by-layer steps: no refit, and a rougher bias correction",
            [](Invocation& call) { call.request.quantize.fast = true; })});
}

Command convert() {
  return {"convert", "Turn a model into a .qpm without quantizing it",
          "  qport convert model.onnx -o model.qpm\n"
          "  qport convert model_folder --input-shape 1,3,320,320 -o model.qpm",
          convert_command,
          joined({{model(), output(output_files(), "The file to write"), io_layout(), pixel_input()},
                  image_options()})};
}

Command quantize() {
  return {
      "quantize", "Make an integer model from a float model and sample images",
      "  qport quantize model.onnx --calib images --preset imagenet -o model.qpm\n" +
          target_examples(
              "  qport quantize model.onnx --calib images --preset imagenet -o model.int8{1}",
              "  qport quantize model.onnx --calib images --mean 127.5 --std 127.5 --target {0} -o {0}.qpm"),
      quantize_command,
      joined({{model(),
               samples("--calib", "A folder of images or .npy files; about 100 are enough", Arity::Repeated),
               output(output_files(), "The file to write; its ending chooses the target"),
               target("Whose rules a .qpm must obey, for a later export (default: native)"), api_level(),
               io_layout(), pixel_input(), integer_ports(),
               flag("--keep-poor", "Write the model even if it is graded poor, or its samples are unfit",
                    [](Invocation& call) { call.request.keep_poor = true; })},
              image_options(),
              method_options(),
              task_options(),
              limit_options("Limits (tensors are widened until they hold)")})};
}

Command export_model() {
  return {
      "export",
      "Write a model for another runtime, and check what was written",
      target_examples("  qport export model.qpm -o exported{1}",
                      "  qport export {0}.qpm --target {0} -o android/model"),
      export_command,
      {model(), target("What to write (default: what the output's ending stands for)"),
       output("PATH", "A file, or a folder for a target of several files"), api_level(), integer_ports()}};
}

Command run() {
  return {
      "run", "Run a model, and save its outputs as .npy files",
      "  qport run model.qpm --input photo.jpg -o out\n"
      "  qport run model.onnx --input left=a.npy --input right=b.npy -o out",
      run_command,
      joined({{model(),
               samples("--input", "An image, a .npy file or a folder of them, for each input", Arity::Many),
               output("DIR", "Receives output_0.npy, output_1.npy, ...")},
              image_options()})};
}

Command compare() {
  return {
      "compare", "Measure how close models stay to a reference, and say what went wrong",
      "  qport compare model.onnx model.qpm --data images --report report.html\n"
      "  qport compare model.onnx model.qpm android/model --data images --labels labels.csv --max-drop 1",
      compare_command,
      joined(
          {{model("REFERENCE"),
            required({"OTHER", "", "The models to hold against it",
                      [](Invocation& call, Word word) { call.request.other_models.emplace_back(word); },
                      Arity::Many}),
            samples("--data", "A folder of images or .npy files; subfolders may be classes", Arity::Repeated),
            {"--report", "OUT.html", "Also write a page with charts",
             [](Invocation& call, Word word) { call.request.report = word; }}},
           task_options(),
           limit_options("Limits (exit status 3 when one is missed)"),
           image_options()})};
}

Command inspect() {
  return {"inspect",
          "Show a model's inputs, outputs, operators and size",
          "  qport inspect model.qpm --layers",
          inspect_command,
          {model(), layers("Also list every node")}};
}

Command bench() {
  return {
      "bench",
      "Time a model on this computer",
      "  qport bench model.qpm --threads 1 --layers",
      bench_command,
      {model(),
       layers("Also show each layer's algorithm, time and workspace"),
       choice(
           "--algo", available_algorithms(), "Force this convolution algorithm on the layers that can use it",
           [](Request& request, size_t position) { request.algorithm = available_algorithms()[position]; }),
       {"--runs", "N", "Default: as many as fit in half a second",
        [](Invocation& call, Word word) { call.request.runs = parse_integer(word, 1, kMostRuns); }}}};
}

}  // namespace

std::vector<Command> all_commands() {
  std::vector<Command> commands = {convert(), quantize(), export_model(), run(),
                                   compare(), inspect(),  bench()};
  for (Command& command : commands) {
    const auto names_output = [](const Option& option) {
      return option.name == "-o,--output" || option.name == "--report";
    };
    if (std::ranges::any_of(command.options, names_output)) command.options.push_back(force());
    command.options = joined({command.options, source_options(), general_options()});
  }
  return commands;
}

}  // namespace qport
