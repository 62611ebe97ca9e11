// ONNX's own test cases, from libonnx-testdata, and the table of supported operators.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <set>

#include "converter/onnx/operators.h"
#include "converter/onnx/tensors.h"
#include "converter/paddle/operators.h"
#include "exporters/onnx/onnx.h"
#include "runtime/reference/reference.h"
#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

// Cases with one of these in their name may be refused, as docs/operators.md says.
constexpr std::string_view kMayBeRefused[] = {
    "Conv3d",
    "convtranspose_3d",
    "gridsample_bicubic",
    "diagonal",
    "peepholes",
    "tf_crop",
    "training",
    "_mask",
    "with_argmax",
    "STRING",
    "test_if",
    "window",
    "dynamicquantize",  // a condition, range or scale that is computed at run time
    "scatternd_add",
    "scatternd_multiply",
    "_sequence",
    "_opt",  // inputs that are not tensors
    "allowzero",
    "zero_size",  // an input size of 0 is read as an open one
    "test_operator_add",
    "test_Softsign",  // the broadcasting of opset 6
};

// Cases whose answer differs on purpose.
constexpr std::string_view kOtherAnswer[] = {
    "_uint8",                                  // arithmetic on 8-bit numbers does not wrap around
    "BFLOAT16",                                // the files hold these as uint16
    "downsample_scales_linear_align_corners",  // later ONNX versions corrected the answer
    "downsample_scales_cubic_align_corners",   // likewise
};

bool is_listed(const std::string& name, std::span<const std::string_view> list) {
  return std::ranges::any_of(list,
                             [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

template <class Message>
Message read_message(const Path& file) {
  Message message;
  REQUIRE(message.ParseFromString(std::string(read_file(file).text())));
  return message;
}

// Quantized tensors are compared by their codes, as the files have them.
Floats numbers(const Array& array) {
  if (!array.type().quantized()) return to_floats(array);
  const std::vector<int64_t> codes = array.to_integers();
  return {codes.begin(), codes.end()};
}

Array read_array(const Path& file) {
  auto tensor = read_message<onnx::TensorProto>(file);
  return onnx_import::take_tensor(tensor, file);
}

bool is_close(float expected, float actual) {
  return expected == actual || (std::isnan(expected) && std::isnan(actual)) ||
         std::abs(expected - actual) <= 1e-5F + 1e-3F * std::abs(expected);
}

// The first input stays one, unless it is a shape. The others become weights, as in a real model.
std::string as_deployed(onnx::ModelProto model, const Path& data) {
  onnx::GraphProto& graph = *model.mutable_graph();
  const std::set<std::string> reads_sizes = {"ConstantOfShape", "Range"};
  const int first_weight = reads_sizes.contains(graph.node(0).op_type()) ? 0 : 1;
  for (int index = first_weight; std::filesystem::exists(data / text("input_{}.pb", index)); ++index) {
    *graph.add_initializer() = read_message<onnx::TensorProto>(data / text("input_{}.pb", index));
    graph.mutable_initializer()->rbegin()->set_name(graph.input(index).name());
  }
  if (graph.node(0).op_type() == "LayerNormalization")
    graph.mutable_output()->DeleteSubrange(1, graph.output_size() - 1);
  return model.SerializeAsString();
}

void check_answers(const Graph& graph, const Path& data, bool as_codes) {
  std::vector<Array> inputs;
  if (!graph.inputs.empty()) {
    const Array input = read_array(data / "input_0.pb");
    inputs.push_back(input.type().quantized() ? dequantize(input) : input);
  }
  const std::vector<Array> results = reference::run(graph, inputs);
  for (size_t index = 0; index < results.size(); ++index) {
    const Array expected = read_array(data / text("output_{}.pb", index));
    REQUIRE(results[index].shape() == expected.shape());
    if (as_codes || !expected.type().quantized()) {
      CHECK(std::ranges::equal(to_floats(expected), numbers(results[index]), is_close));
    }
  }
}

std::vector<Path> case_folders() {
  std::vector<Path> folders;
  for (const char* group : {"node", "pytorch-converted", "pytorch-operator"}) {
    for (const auto& entry : std::filesystem::directory_iterator(Path(ONNX_TEST_DATA) / group)) {
      folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

// The names in backticks in one column of the first table of docs/operators.md, sorted.
std::vector<std::string> documented(int column) {
  const FileContent file = read_file(source_path("docs/operators.md"));
  std::vector<std::string> names;
  int cell = 0;
  bool quoted = false;
  for (const char letter : file.text().substr(0, file.text().find("\n## "))) {
    cell = letter == '\n' ? 0 : cell + (letter == '|' ? 1 : 0);
    if (cell != column) continue;
    if (letter == '`') quoted = !quoted;
    if (letter == '`' && quoted) names.emplace_back();
    if (letter != '`' && quoted) names.back() += letter;
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

TEST_CASE("docs/operators.md lists exactly the operators that are read") {
  CHECK(documented(1) == onnx_import::operator_names());
  CHECK(documented(2) == paddle_operator_names());
}

TEST_CASE("ONNX's test cases give their answers, also after an export") {
  int ran = 0;
  for (const Path& folder : case_folders()) {
    const std::string name = folder.filename().string();
    const auto model = read_message<onnx::ModelProto>(folder / "model.onnx");
    const auto is_supported = [](const onnx::NodeProto& node) {
      return onnx_import::is_supported(node.op_type());
    };
    if (!std::ranges::all_of(model.graph().node(), is_supported) || is_listed(name, kOtherAnswer)) continue;
    INFO(name);
    const Path data = folder / "test_data_set_0";
    std::optional<Graph> graph;
    try {
      graph = import_bytes(as_deployed(model, data));
    } catch (const Refusal& refusal) {
      INFO(refusal.what());
      CHECK(is_listed(name, kMayBeRefused));
      continue;
    }
    check_answers(*graph, data, /*as_codes=*/true);
    check_answers(import_bytes(serialize_onnx(*graph)), data, /*as_codes=*/false);
    ++ran;
  }
  CHECK(ran > 550);
}

}  // namespace qport::test
