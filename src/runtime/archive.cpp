#include "src/runtime/archive.hpp"

#include <cstring>

#include "lamina/detail/aggregates.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

using namespace compiler;

template <class T, template <class...> class Template>
inline constexpr bool is_made_from = false;
template <template <class...> class Template, class... Ts>
inline constexpr bool is_made_from<Template<Ts...>, Template> = true;

class Writer {
 public:
  static constexpr bool reads = false;

  void raw(const void* data, std::size_t size) { bytes.append(static_cast<const char*>(data), size); }
  std::string reference(const Tensor& constant) const { return references->constant(constant); }
  std::string reference(const Primitive& primitive) const { return references->primitive(primitive); }

  const ReferenceWriter* references = nullptr;
  std::string bytes{};
};

class Reader {
 public:
  static constexpr bool reads = true;

  void raw(void* data, std::size_t size) {
    if (size > rest.size()) fail<ValueError>("the machine code ends too soon");
    std::memcpy(data, rest.data(), size);
    rest.remove_prefix(size);
  }
  void resolve(std::string_view reference, Tensor& constant) const { constant = references->constant(reference); }
  void resolve(std::string_view reference, Primitive& primitive) const { primitive = references->primitive(reference); }

  std::string_view rest;
  const ReferenceReader* references = nullptr;
};

template <class T>
concept Archive = OneOf<T, Writer, Reader>;

// Writes the value, or reads into it. A writer leaves it as it is.
template <Archive A, class T>
void serialise(A& archive, T& value);

template <Archive A, class... Fields>
void serialise_all(A& archive, const Fields&... fields) {
  (serialise(archive, const_cast<Fields&>(fields)), ...);
}

template <Archive A>
std::size_t exchanged_count(A& archive, std::size_t count) {
  serialise(archive, count);
  return count;
}

template <Archive A, class... Alternatives>
void serialise_variant(A& archive, std::variant<Alternatives...>& value) {
  const std::size_t index = exchanged_count(archive, value.index());
  std::size_t each = 0;
  if constexpr (A::reads) ((each++ == index ? void(value.template emplace<Alternatives>()) : void()), ...);
  std::visit([&](auto& held) { serialise(archive, held); }, value);
}

template <Archive A, class T>
void serialise(A& archive, T& value) {
  if constexpr (std::has_unique_object_representations_v<T> && !is_made_from<T, std::optional>) {
    archive.raw(&value, sizeof value);
  } else if constexpr (OneOf<T, Tensor, Primitive>) {
    std::string reference;
    if constexpr (!A::reads) reference = archive.reference(value);
    serialise(archive, reference);
    if constexpr (A::reads) archive.resolve(reference, value);
  } else if constexpr (std::same_as<T, Program>) {
    serialise_all(archive, static_cast<Declarations&>(value), value.steps, value.constants, value.shared_bytes,
                  value.local_bytes);
  } else if constexpr (is_made_from<T, std::optional>) {
    if (exchanged_count(archive, value.has_value()) != 0) serialise(archive, value ? *value : value.emplace());
  } else if constexpr (is_made_from<T, std::variant>) {
    serialise_variant(archive, value);
  } else if constexpr (is_made_from<T, std::map>) {
    std::vector<std::pair<typename T::key_type, typename T::mapped_type>> entries(value.begin(), value.end());
    serialise(archive, entries);
    if constexpr (A::reads) value = T(entries.begin(), entries.end());
  } else if constexpr (is_made_from<T, std::pair>) {
    serialise_all(archive, value.first, value.second);
  } else if constexpr (requires { value.resize(0); }) {
    const std::size_t count = exchanged_count(archive, value.size());
    if constexpr (A::reads) value.resize(count);
    if constexpr (!std::has_unique_object_representations_v<typename T::value_type>)
      for (auto& item : value) serialise(archive, item);
    else if (count > 0) archive.raw(value.data(), count * sizeof value[0]);
  } else {
    with_fields(value, [&](const auto&... fields) { serialise_all(archive, fields...); });
  }
}

template <class T>
std::string written(const T& value, const ReferenceWriter* references) {
  Writer writer{references};
  serialise_all(writer, value);
  return std::move(writer.bytes);
}

template <class T>
T read_from(std::string_view bytes, const ReferenceReader* references) {
  Reader reader{bytes, references};
  T value;
  serialise(reader, value);
  return value;
}

}  // namespace

std::string to_bytes(const Program& program, const ReferenceWriter& references) {
  return written(program, &references);
}
std::string to_bytes(const MachineCode& code) { return written(code, nullptr); }

Program program_from_bytes(std::string_view bytes, const ReferenceReader& references) {
  return read_from<Program>(bytes, &references);
}
MachineCode machine_code_from_bytes(std::string_view bytes) { return read_from<MachineCode>(bytes, nullptr); }

}  // namespace lamina::detail
