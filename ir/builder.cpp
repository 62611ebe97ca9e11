#include "ir/builder.h"

#include <algorithm>

#include "ir/shape_rules.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {

void Builder::set_name(std::string name) {
  name_ = std::move(name);
  named_ = 0;
}

std::string Builder::next_name(const Operator& op) {
  if (name_.empty()) return text("{}_{}", lower_case(operator_label(op)), graph_.nodes.size());
  return ++named_ == 1 ? name_ : text("{}#{}", name_, named_);
}

TensorId Builder::input(const std::string& name, TensorType type) {
  within(text("input '{}'", name), [&] { check_type(type); });
  const TensorId id = graph_.add_tensor({.name = name, .type = std::move(type), .origin = {name}});
  graph_.inputs.push_back({name, id});
  return id;
}

void Builder::output(std::string name, TensorId id) { graph_.outputs.push_back({std::move(name), id}); }

TensorId Builder::constant(Array value, std::string name) {
  return graph_.add_constant(std::move(value), name.empty() ? name_ + "#constant" : std::move(name));
}

TensorId Builder::add(Operator op, std::vector<TensorId> inputs, const std::optional<Encoding>& encoding) {
  require(graph_.nodes.size() < kMaxNodes, "the graph has more nodes than the limit of {}", kMaxNodes);
  Node node = {next_name(op), std::move(op), std::move(inputs)};
  TensorType result = infer_type(node.op, graph_.input_types(node));
  if (encoding) {
    result.dtype = encoding->dtype;
    result.quant = encoding->quant;
  }
  check_type(result);
  node.output = graph_.add_tensor({node.name, std::move(result)});
  graph_.nodes.push_back(std::move(node));
  return graph_.nodes.back().output;
}

TensorId Builder::layer(Operator op, TensorId source, Array filter, std::optional<Array> bias,
                        const std::optional<Encoding>& encoding) {
  require(filter.type().rank() > 0, "a filter cannot be a scalar");
  if (!bias) {
    TensorType zeros = {.shape = {filter.shape()[0]}};
    if (filter.type().quantized()) {
      zeros.dtype = DataType::QS32;
      zeros.quant = bias_quantization(graph_.type(source).quant, filter.type().quant);
    }
    bias = Array(zeros);
  }
  const TensorId filter_id = constant(std::move(filter), name_ + "#filter");
  const TensorId bias_id = constant(std::move(*bias), name_ + "#bias");
  return add(std::move(op), {source, filter_id, bias_id}, encoding);
}

TensorId Builder::reshape(TensorId x, Shape shape) {
  const bool has_zero = std::ranges::count(shape, 0) > 0;
  return add(Reshape{std::move(shape), has_zero}, {x});
}

TensorId Builder::slice(TensorId x, int64_t axis, int64_t start, int64_t end) {
  return add(Slice{{axis}, {start}, {end}, {1}}, {x});
}

TensorId Builder::relayout(TensorId x, const Layout& layout) {
  const TensorId result = add(Relayout{}, {x});
  graph_.tensors[result].type.layout = layout;
  check_type(graph_.type(result));
  return result;
}

}  // namespace qport
