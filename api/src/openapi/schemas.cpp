#include "api/src/openapi/schemas.hpp"

#include <algorithm>

#include <xfuture/api/json.hpp>

#include "api/src/ascii.hpp"
#include "api/src/json/pairs.hpp"
#include "api/src/json/scalars.hpp"

namespace xf::api::detail {
namespace {

bool is_in_a_word(char c) noexcept { return is_alphanumeric(c) || c == '_'; }

// "shop::page<shop::order>" becomes "page<order>". Compilers put brackets around a scope that has no name.
std::string without_scopes(std::string_view spelt) {
  std::string kept;
  for (std::size_t at = 0; at < spelt.size(); ++at) {
    if (spelt.substr(at, 2) != "::") {
      kept += spelt[at];
      continue;
    }
    ++at;
    for (int open = 0; !kept.empty(); kept.pop_back()) {
      const char last = kept.back();
      if (last == ')' || last == '}' || last == '>') {
        ++open;
      } else if (open > 0) {
        open -= last == '(' || last == '{' || last == '<' ? 1 : 0;
      } else if (!is_in_a_word(last)) {
        break;
      }
    }
  }
  return kept;
}

// Empty if it has none that a client could send, as when a `text` that may not be empty has no initialiser.
std::string default_of(const shape& owner, std::size_t index) {
  const shape& field = owner.parts[index].type();
  if (owner.show_default == nullptr || !owner.parts[index].may_be_absent || field.is == kind::nullable) return {};
  std::string json;
  try {
    owner.show_default([&](position /*at*/, const void* fresh) {
      json = write_json(field, static_cast<const char*>(fresh) + owner.offsets(fresh)[index]);
    });
  } catch (const exception&) {
    return {};
  }
  return field.is == kind::string && field.least > 0 && json == R"("")" ? "" : json;
}

}  // namespace

std::string name_pool::unique(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !taken_.insert(name).second; ++number) name = wanted + '_' + std::to_string(number);
  return name;
}

std::string as_identifier(std::string_view words) {
  std::string name;
  bool is_between = false;
  for (const char c : words) {
    if (is_in_a_word(c)) name.append(is_between && !name.empty() ? "_" : "") += c;
    is_between = !is_in_a_word(c);
  }
  return name.empty() ? "unnamed" : name;
}

const shape& without_null(const shape& type) {
  const shape* inside = &type;
  while (inside->is == kind::nullable) inside = &inside->inner();
  return *inside;
}

std::string schema_writer::name_of(const shape& type) {
  const auto known = std::ranges::find_if(components_, [&](const auto& each) { return each.first == &type; });
  if (known != components_.end()) return known->second;
  return components_.emplace_back(&type, names_.unique(as_identifier(without_scopes(type.name)))).second;
}

void schema_writer::write(const shape& type) {
  out_.open('{');
  write_keywords(type);
  out_.close('}');
}

void schema_writer::write_number(const shape& type) {
  if (type.is == kind::real) {
    out_.key("type").string("number").key("format").string(type.size == sizeof(float) ? "float" : "double");
  } else {
    const std::size_t needed = type.is == kind::signed_integer ? type.size : 2 * type.size;
    out_.key("type").string("integer").optional_string("format", needed <= 4 ? "int32" : (needed == 8 ? "int64" : ""));
  }
  // The format says the rest, and many readers could not hold the bounds of 64 bits.
  const bool is_narrow =
      type.is != kind::real && (type.size < 4 || (type.size == 4 && type.is != kind::signed_integer));
  if (type.is_bounded || is_narrow || type.is == kind::unsigned_integer) out_.key("minimum").literal(least_of(type));
  if (type.is_bounded || is_narrow) out_.key("maximum").literal(most_of(type));
}

void schema_writer::write_lengths(const shape& type, std::string_view least, std::string_view most) {
  if (type.is_bounded && type.least != 0) out_.key(least).literal(least_of(type));
  if (type.is_bounded && type.most != SIZE_MAX) out_.key(most).literal(most_of(type));
}

void schema_writer::write_keywords(const shape& type) {
  switch (type.is) {
    case kind::null: out_.key("type").string("null"); break;
    case kind::boolean: out_.key("type").string("boolean"); break;
    case kind::signed_integer:
    case kind::unsigned_integer:
    case kind::real: write_number(type); break;
    case kind::string:
      out_.key("type").string("string");
      if (type.is_file) out_.key("format").string("binary").key("contentMediaType").string("application/octet-stream");
      write_lengths(type, "minLength", "maxLength");
      break;
    case kind::time: out_.key("type").string("string").key("format").string("date-time"); break;
    case kind::date: out_.key("type").string("string").key("format").string("date"); break;
    case kind::enumeration:
    case kind::object: out_.key("$ref").string("#/components/schemas/" + name_of(type)); break;
    case kind::array:
      out_.key("type").string("array").key("items");
      write(type.inner());
      write_lengths(type, "minItems", "maxItems");
      if (type.is_set) out_.key("uniqueItems").literal("true");
      break;
    case kind::map:
      out_.key("type").string("object").key("additionalProperties");
      write(type.inner());
      break;
    case kind::nullable:
      out_.key("anyOf").open('[');
      write(without_null(type));
      write(shape_of<std::monostate>());
      out_.close(']');
      break;
    case kind::variant:
      out_.key("anyOf").open('[');
      for (const part& each : type.parts) write(each.type());
      out_.close(']');
      break;
    case kind::converted:
      if (type.format.empty() || (type.inner().is == kind::string && !type.inner().is_file)) {
        write_keywords(type.inner());
      } else {  // the other type may have a format too
        out_.key("allOf").open('[');
        write(type.inner());
        out_.close(']');
      }
      out_.optional_string("format", type.format);
      break;
    default: break;  // any JSON
  }
}

void schema_writer::write_field(const shape& owner, std::size_t index, bool is_text) {
  const shape& field = owner.parts[index].type();
  out_.open('{');
  write_keywords(is_text ? without_null(field) : field);
  const std::string_view own = without_null(field).is == kind::converted ? without_null(field).description : "";
  out_.optional_string("description", owner.descriptions[index].empty() ? own : owner.descriptions[index]);
  if (const std::string json = default_of(owner, index); !json.empty()) out_.key("default").literal(json);
  out_.close('}');
}

void schema_writer::write_struct(const shape& type, bool is_text) {
  out_.open('{').key("type").string("object").optional_string("description", type.description);
  out_.key("properties").open('{');
  for (std::size_t index = 0; index < type.parts.size(); ++index) {
    out_.key(type.names[index]);
    write_field(type, index, is_text);
  }
  out_.close('}').key("required").open('[');
  for (std::size_t index = 0; index < type.parts.size(); ++index) {
    const part& field = type.parts[index];
    if (!(is_text ? may_be_left_out(field) : field.may_be_absent)) out_.string(type.names[index]);
  }
  out_.close(']').close('}');
}

void schema_writer::write_enum(const shape& type) {
  std::string description(type.description);
  out_.open('{').key("type").string("string").key("enum").open('[');
  for (std::size_t index = 0; index < type.names.size(); ++index) {
    out_.string(type.names[index]);
    if (type.descriptions[index].empty()) continue;
    description.append(description.empty() ? "- `" : "\n- `").append(type.names[index]).append("`: ");
    description.append(type.descriptions[index]);
  }
  out_.close(']').optional_string("description", description).close('}');
}

void schema_writer::write_components() {
  out_.open('{');
  // NOLINTNEXTLINE(modernize-loop-convert): writing one may add others
  for (std::size_t index = 0; index < components_.size(); ++index) {
    const shape& type = *components_[index].first;
    out_.key(components_[index].second);
    type.is == kind::object ? write_struct(type, false) : write_enum(type);
  }
  out_.close('}');
}

}  // namespace xf::api::detail
