// Reads the protobuf form of a graph: a .pdmodel or __model__ file.
#include <paddle_program.pb.h>

#include "converter/paddle/element_types.h"
#include "converter/paddle/program.h"
#include "support/messages.h"

namespace qport::paddle {
namespace {

constexpr int kDenseTensor = 7;  // a variable's kind

template <class... Lists>
void append_numbers(std::vector<double>& numbers, const Lists&... lists) {
  (numbers.insert(numbers.end(), lists.begin(), lists.end()), ...);
}

double value_of(const proto::Scalar& scalar) {
  if (scalar.has_double_value()) return scalar.double_value();
  if (scalar.has_int64_value()) return static_cast<double>(scalar.int64_value());
  return scalar.bool_value() ? 1 : 0;
}

Attribute read_attribute(const proto::Attribute& stored) {
  Attribute attribute{.word = stored.word()};
  append_numbers(attribute.numbers, stored.int32_value(), stored.int32_list(), stored.int64_value(),
                 stored.int64_list(), stored.float_value(), stored.float_list(), stored.double_value(),
                 stored.double_list(), stored.bool_value(), stored.bool_list());
  for (const proto::Scalar& scalar : stored.scalar()) attribute.numbers.push_back(value_of(scalar));
  for (const proto::Scalar& scalar : stored.scalar_list()) attribute.numbers.push_back(value_of(scalar));
  return attribute;
}

void add_to_slot(Slots& slots, const std::string& slot,
                 const google::protobuf::RepeatedPtrField<std::string>& variables) {
  for (const std::string& variable : variables) slots[slot].push_back(variable);
}

Operation read_operation(const proto::Operation& stored) {
  Operation operation{.type = stored.type()};
  for (const proto::Slot& slot : stored.inputs())
    add_to_slot(operation.inputs, slot.name(), slot.variables());
  for (const proto::Slot& slot : stored.outputs()) {
    add_to_slot(operation.outputs, slot.name(), slot.variables());
  }
  for (const proto::Attribute& attribute : stored.attributes()) {
    operation.attributes[attribute.name()] = read_attribute(attribute);
    // An attribute whose value is computed is an operand in all but name.
    add_to_slot(operation.inputs, attribute.name(), attribute.variable());
    add_to_slot(operation.inputs, attribute.name(), attribute.variable_list());
  }
  return operation;
}

// The variables of the feed or fetch operations, by their position among the model's inputs or outputs.
using Ports = std::multimap<double, std::string>;

void add_port(Ports& ports, const Operation& operation, const Slots& slots) {
  const auto position = operation.attributes.find("col");
  require(slots.size() == 1 && position != operation.attributes.end() && !position->second.numbers.empty(),
          "a {} operation lacks its variable or its position; the file is damaged", operation.type);
  ports.emplace(position->second.numbers.front(), slots.begin()->second.front());
}

}  // namespace

Program read_legacy_program(std::string_view content) {
  proto::Program stored;
  require(stored.ParseFromArray(content.data(), static_cast<int>(content.size())) && stored.blocks_size() > 0,
          "this is not a Paddle graph, or it is cut off; export the model again");
  const proto::Block& block = stored.blocks(0);

  Program program;
  std::unordered_map<std::string, const proto::TensorDescription*> descriptions;
  for (const proto::Variable& variable : block.variables()) {
    if (variable.type().kind() != kDenseTensor) continue;
    const proto::TensorDescription& description = variable.type().dense().description();
    descriptions[variable.name()] = &description;
    program.declared_ranks[variable.name()] = description.sizes().size();
    if (variable.persistable()) program.parameters[variable.name()] = declared_shape(description.sizes());
  }

  Ports feeds;
  Ports fetches;
  for (const proto::Operation& stored_operation : block.operations()) {
    Operation operation = read_operation(stored_operation);
    if (operation.type == "feed") {
      add_port(feeds, operation, operation.outputs);
    } else if (operation.type == "fetch") {
      add_port(fetches, operation, operation.inputs);
    } else {
      program.operations.push_back(std::move(operation));
    }
  }

  for (const auto& [position, name] : feeds) {
    require(descriptions.contains(name), "the input '{}' is not declared as a tensor", name);
    const proto::TensorDescription& description = *descriptions[name];
    program.inputs.push_back({name, widened(element_type_of_code(description.element_type())),
                              declared_shape(description.sizes())});
  }
  for (const auto& [position, name] : fetches) program.outputs.push_back(name);
  return program;
}

}  // namespace qport::paddle
