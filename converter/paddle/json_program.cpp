// Reads Paddle 3's form of a graph (inference.json), in which operands are positional and values are
// numbered.
#include <limits>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "converter/paddle/element_types.h"
#include "converter/paddle/operators.h"
#include "converter/paddle/program.h"
#include "support/messages.h"

namespace qport::paddle {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

constexpr int64_t kOmittedOperand = 0;
constexpr size_t kParameterNameIndex = 3;  // among a parameter's attributes
constexpr size_t kShapeIndex = 1;          // among the fields of a tensor's type

const std::string& word_of(const Json& json) { return json.get_ref<const std::string&>(); }
const Json::array_t& list_of(const Json& json) { return json.get_ref<const Json::array_t&>(); }
int64_t id_of(const Json& value) { return value.at("%").get<int64_t>(); }

DeclaredShape shape_of(const Json& result) {
  return declared_shape(result.at("TT").at("D").at(kShapeIndex).get<std::vector<int64_t>>());
}

// Takes a number, a truth value or a word, bare or under a tag. Anything else says nothing about results.
void add_value(Attribute& attribute, const Json& element) {
  if (element.contains("VD")) {
    const std::string& special = word_of(element.at("VD"));
    const double infinity = special.starts_with('-') ? -kInfinity : kInfinity;
    attribute.numbers.push_back(special == "NaN" ? std::numeric_limits<double>::quiet_NaN() : infinity);
    return;
  }
  const Json& value = element.contains("D") ? element.at("D") : element;
  if (value.is_number()) attribute.numbers.push_back(value.get<double>());
  if (value.is_boolean()) attribute.numbers.push_back(value.get<bool>() ? 1 : 0);
  if (value.is_string()) attribute.word = word_of(value);
}

Attribute read_attribute(const Json& tagged) {
  Attribute attribute;
  if (tagged.contains("D") && tagged.at("D").is_array()) {
    for (const Json& element : tagged.at("D")) add_value(attribute, element);
  } else {
    add_value(attribute, tagged);
  }
  return attribute;
}

// The operation under its own names, without operands. The prefix of a type is the number of its dialect.
Operation read_header(const Json& stored) {
  const std::string& tag = word_of(stored.at("#"));
  Operation operation{.type = tag.substr(tag.find('.') + 1)};
  if (!stored.contains("A")) return operation;
  for (const Json& attribute : list_of(stored.at("A"))) {
    operation.attributes[word_of(attribute.at("N"))] = read_attribute(attribute.at("AT"));
  }
  return operation;
}

std::string slot_name(const Names& slots, size_t position) {
  return position < slots.size() ? slots[position] : text("operand {}", position);
}

class JsonReader {
 public:
  Program read(const Json& root) {
    require(root.at("base_code").at("magic") == "pir", "this JSON file is not a Paddle graph");
    for (const Json& stored : list_of(root.at("program").at("regions").at(0).at("blocks").at(0).at("ops"))) {
      if (word_of(stored.at("#")) == "p") {
        read_parameter(stored);
      } else {
        read_operation(stored);
      }
    }
    for (const auto& [position, name] : fetches_) program_.outputs.push_back(name);
    return std::move(program_);
  }

 private:
  std::string claim(const std::string& name) {
    require(taken_names_.insert(name).second, "two tensors are named '{}'", name);
    return name;
  }

  const Names& names_of(const Json& operand) const {
    const auto found = values_.find(id_of(operand));
    require(found != values_.end(), "value {} is read before it is computed", id_of(operand));
    return found->second;
  }

  const std::string& name_of(const Json& operand) const {
    const Names& names = names_of(operand);
    require(names.size() == 1, "value {} is a list where a tensor is expected", id_of(operand));
    return names.front();
  }

  // The file names no intermediate tensor, so each is called after its operation and its number: "relu.17".
  const Names& name_result(const std::string& type, const Json& result) {
    const std::string name = text("{}.{}", type, id_of(result));
    Names names;
    if (const Json& result_type = result.at("TT"); word_of(result_type.at("#")) == "0.t_vec") {
      for (size_t i = 0; i < result_type.at("D").size(); ++i) names.push_back(claim(text("{}.{}", name, i)));
    } else {
      names.push_back(claim(name));
    }
    return values_[id_of(result)] = std::move(names);
  }

  void read_parameter(const Json& stored) {
    const std::string& name = word_of(stored.at("A").at(kParameterNameIndex));
    if (program_.parameters.emplace(name, shape_of(stored.at("O"))).second) claim(name);
    values_[id_of(stored.at("O"))] = {name};
  }

  void read_operation(const Json& stored) {
    Operation operation = read_header(stored);
    const Json& operands = stored.at("I");
    const Json& results = stored.at("O");
    if (operation.type == "data" || operation.type == "feed") {
      read_input(operation, results.at(0));
    } else if (operation.type == "fetch") {
      read_output(operation, operands.at(0));
    } else if (operation.type == "combine") {
      Names list;
      for (const Json& operand : list_of(operands)) list.push_back(name_of(operand));
      values_[id_of(results.at(0))] = std::move(list);
    } else if (word_of(stored.at("#")) == "0.split") {
      const Names list = names_of(operands.at(0));
      for (size_t i = 0; i < list.size(); ++i) values_[id_of(results.at(i))] = {list[i]};
    } else if (word_of(stored.at("#")) == "0.slice") {
      read_list_element(operation, names_of(operands.at(0)), results.at(0));
    } else {
      translate(std::move(operation), operands, results);
    }
  }

  void read_input(Operation& operation, const Json& result) {
    const std::string name = claim(operation.attributes["name"].word);
    const std::string& element_type = operation.attributes["dtype"].word;
    const DataType dtype = element_type.empty() ? DataType::F32 : widened(element_type_named(element_type));
    program_.inputs.push_back({name, dtype, shape_of(result)});
    values_[id_of(result)] = {name};
  }

  void read_output(Operation& operation, const Json& operand) {
    const std::string name = claim(operation.attributes["name"].word);
    const std::vector<double>& position = operation.attributes["col"].numbers;
    require(!position.empty(), "the output '{}' has no position", name);
    fetches_.emplace(position.front(), name);
    program_.operations.push_back({"assign", {{"X", {name_of(operand)}}}, {{"Out", {name}}}});
  }

  void read_list_element(Operation& operation, const Names& list, const Json& result) {
    const std::vector<double>& index = operation.attributes["index"].numbers;
    require(!index.empty() && index.front() >= 0 && index.front() < static_cast<double>(list.size()),
            "value {} is taken from outside its list", id_of(result));
    values_[id_of(result)] = Names{list[static_cast<size_t>(index.front())]};
  }

  void translate(Operation operation, const Json& operands, const Json& results) {
    const bool in_place = operation.type.ends_with('_');
    if (in_place) operation.type.pop_back();
    const std::string json_type = operation.type;
    const JsonSignature signature = to_legacy_names(operation);

    for (size_t i = 0; i < operands.size(); ++i) {
      if (id_of(operands.at(i)) == kOmittedOperand) continue;
      for (const std::string& name : names_of(operands.at(i))) {
        operation.inputs[slot_name(signature.operands, i)].push_back(name);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      for (const std::string& name : name_result(json_type, results.at(i))) {
        operation.outputs[slot_name(signature.results, i)].push_back(name);
      }
    }
    // Later readers of the operand see the change. Operations with more results only update statistics.
    if (in_place && results.size() == 1) values_[id_of(operands.at(0))] = names_of(results.at(0));
    program_.operations.push_back(std::move(operation));
  }

  Program program_;
  std::unordered_map<int64_t, Names> values_;  // a value is a tensor or a list of tensors
  std::unordered_set<std::string> taken_names_;
  std::multimap<double, std::string> fetches_;
};

}  // namespace

Program read_json_program(std::string_view content) {
  try {
    return JsonReader().read(Json::parse(content));
  } catch (const Json::exception& error) {
    refuse("this is not a Paddle graph, or it is cut off; export the model again ({})", error.what());
  }
}

}  // namespace qport::paddle
