// Operators that make a tensor from settings or from another tensor's shape.
#include <array>
#include <charconv>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

DataType result_type(Call& call, DataType fallback = DataType::F32) {
  const std::optional<StoredType> type = call.element_type("dtype");
  return type ? widened(*type) : fallback;
}

TensorId fill_value(Call& call, DataType dtype) {
  if (const lower::OptionalId value = call.optional_input("ValueTensor")) {
    return lower::cast(call.build, call.build.reshape(*value, {}), dtype);
  }
  const std::vector<double> numbers = call.numbers("value");
  double value = numbers.empty() ? 0 : numbers.front();
  // The text holds a large integer exactly, which the float may not. If it is no number, the float stands.
  const std::string exact = call.word("str_value");
  std::from_chars(exact.data(), exact.data() + exact.size(), value);
  return call.scalar(dtype, value);
}

Results fill(Call& call, const Shape& shape, DataType dtype) {
  const TensorId value = fill_value(call, dtype);
  if (const std::optional<Array> known = call.build.value(value)) {
    return {lower::filled(call.build, shape, *known)};
  }
  return {lower::expand(call.build, value, shape)};
}

Results fill_constant(Call& call) {
  return fill(call, call.integers("ShapeTensor ShapeTensorList shape"), result_type(call));
}

Results fill_like(Call& call) {
  const TensorType type = call.build.type(call.input());
  return fill(call, type.shape, result_type(call, type.dtype));
}

Results fill_with_batch_of(Call& call) {
  const TensorId model = call.input("Input");
  Shape shape = call.integers("shape");
  const int64_t batch = call.build.size(model, call.axis_of(model, "input_dim_idx", 0));
  shape[normalize_axis(call.integer("output_dim_idx", 0), shape.size())] = batch;
  return fill(call, shape, result_type(call));
}

Results integer_list(Call& call) {
  const std::vector<double> values = call.numbers("value");
  return {call.constant(DataType::I64, {std::ssize(values)}, values)};
}

Results assign_value(Call& call) {
  const std::vector<double> values =
      call.numbers("values fp32_values fp64_values int32_values int64_values bool_values");
  return {call.constant(result_type(call), call.integers("shape"), values)};
}

Results assign(Call& call) { return {call.input()}; }

template <DataType dtype>
Results shape(Call& call) {
  return {lower::shape_of(call.build, call.input("Input"), dtype)};
}

Results size(Call& call) {
  const int64_t elements = call.build.type(call.input("Input")).elements();
  return {call.scalar(DataType::I64, static_cast<double>(elements))};
}

Results range(Call& call) {
  const DataType dtype = result_type(call, call.build.dtype(call.input("Start")));
  const auto bound = [&](std::string_view slot) { return lower::cast(call.build, call.input(slot), dtype); };
  return {lower::range(call.build, bound("Start"), bound("End"), bound("Step"))};
}

Results linspace(Call& call) {
  const double start = call.real("Start", 0);
  const double stop = call.real("Stop", 0);
  const TensorType type{result_type(call), {call.integer("Num", 0)}};
  check_type(type);
  const auto intervals = static_cast<double>(std::max<int64_t>(type.elements() - 1, 1));
  std::vector<double> values(type.elements());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = start + (stop - start) * static_cast<double>(i) / intervals;
  return {call.constant(type.dtype, type.shape, values)};
}

Results meshgrid(Call& call) {
  Importer& build = call.build;
  Results grids = call.inputs();
  Shape shape;
  for (const TensorId line : grids) shape.push_back(build.type(line).elements());
  for (int64_t axis = 0; axis < std::ssize(grids); ++axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    grids[axis] = lower::expand(build, build.reshape(grids[axis], line), shape);
  }
  return grids;
}

constexpr auto kConstantRules = std::to_array<OperatorRule>({
    {"assign", "X", assign, "share_data memcpy"},
    {"assign_value", "", assign_value},
    {"fill_any_like fill_zeros_like", "X ValueTensor", fill_like, "full_like"},
    {"fill_constant", "ValueTensor ShapeTensor", fill_constant, "full full_with_tensor"},
    {"fill_constant_batch_size_like", "Input", fill_with_batch_of, "full_batch_size_like"},
    {"full_int_array", "", integer_list},
    {"linspace", "Start Stop Num", linspace},
    {"meshgrid", "X", meshgrid},
    {"range", "Start End Step", range, "arange"},
    {"shape", "Input", shape<DataType::I32>},
    {"shape64", "Input", shape<DataType::I64>},
    {"size", "Input", size, "numel"},
});

}  // namespace

std::span<const OperatorRule> constant_rules() { return kConstantRules; }

}  // namespace qport::paddle
