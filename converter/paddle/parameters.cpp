#include "converter/paddle/parameters.h"

#include <paddle_program.pb.h>

#include <algorithm>
#include <cstring>

#include "converter/paddle/element_types.h"
#include "support/messages.h"

namespace qport::paddle {
namespace {

// A parameter file is records end to end, each a header and the elements of one tensor.
class Records {
 public:
  explicit Records(std::span<const std::byte> bytes) : rest_(bytes) {}

  Array next(const std::string& name, const DeclaredShape& declared) {
    return within(text("weight '{}'", name), [&] {
      const proto::TensorDescription description = read_header();
      const StoredType stored = element_type_of_code(description.element_type());
      const TensorType type{widened(stored), Shape(description.sizes().begin(), description.sizes().end())};
      check_type(type);
      require(fits(type.shape, declared),
              "its shape {} is not the one that the graph declares; the two files are from different models",
              to_string(type.shape));
      return decode(stored, type.shape, take(type.elements() * stored_size(stored)));
    });
  }

  void require_end() const {
    require(rest_.empty(), "{} bytes follow the graph's last weight; the two files are from different models",
            rest_.size());
  }

 private:
  // Paddle is careless with axes of size 1, and PaddleSlim declares some lists of scales as one value.
  static bool fits(Shape shape, DeclaredShape declared) {
    std::erase(shape, 1);
    std::erase(declared, 1);
    if (declared.empty() && shape.size() == 1) return true;
    return std::ranges::equal(shape, declared, [](int64_t size, const std::optional<int64_t>& expected) {
      return size == expected.value_or(size);
    });
  }

  std::span<const std::byte> take(uint64_t count) {
    require(count <= rest_.size(), "the file ends early; it is cut off, or belongs to another model");
    const std::span<const std::byte> taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <class Number>
  Number take_number() {
    Number number{};
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

  void skip_version() { require(take_number<uint32_t>() == 0, "this is not a Paddle parameter file"); }

  proto::TensorDescription read_header() {
    skip_version();
    // Sequence offsets, which no vision model uses.
    for (auto levels = take_number<uint64_t>(); levels > 0; --levels) take(take_number<uint64_t>());
    skip_version();
    const std::span<const std::byte> bytes = take(take_number<uint32_t>());
    proto::TensorDescription description;
    require(description.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
            "its header is damaged");
    return description;
  }

  std::span<const std::byte> rest_;
};

void read_records(const Path& file, const std::map<std::string, DeclaredShape>& parameters,
                  Weights& weights) {
  const FileContent content = read_file(file);
  within(file.string(), [&] {
    Records records(content.bytes);
    for (const auto& [name, declared] : parameters) weights[name] = records.next(name, declared);
    records.require_end();
  });
}

Path file_of_weight(const Path& graph, const std::string& name) {
  const Path relative = Path(name).lexically_normal();
  require(!relative.empty() && relative.is_relative() && *relative.begin() != "..",
          "{}: the weight '{}' would be read from outside the model's folder", graph.string(), name);
  const Path file = graph.parent_path() / relative;
  std::error_code ignored;
  require(std::filesystem::exists(file, ignored),
          "{}: its weights are missing: there is neither a .pdiparams file beside it nor a file '{}'",
          graph.string(), name);
  return file;
}

}  // namespace

Weights read_parameters(const ModelFiles& files, const Program& program) {
  Weights weights;
  if (files.parameters) {
    read_records(*files.parameters, program.parameters, weights);
    return weights;
  }
  for (const auto& parameter : program.parameters) {
    read_records(file_of_weight(files.graph, parameter.first), {parameter}, weights);
  }
  return weights;
}

}  // namespace qport::paddle
