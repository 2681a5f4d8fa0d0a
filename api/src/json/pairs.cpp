#include "api/src/json/pairs.hpp"

#include <xfuture/api/json.hpp>

#include "api/src/json/scalars.hpp"
#include "api/src/json/times.hpp"
#include "api/src/json/utf8.hpp"

namespace xf::api::detail {
namespace {

bool is_number_in_a_url(std::string_view token) {
  const std::size_t sign = token.starts_with('-') ? 1 : 0;
  std::size_t start = sign;
  while (start + 1 < token.size() && token[start] == '0' && token[start + 1] >= '0' && token[start + 1] <= '9') ++start;
  return is_number(start == sign ? token : token.substr(start));
}

std::string read_scalar_text(const shape& type, void* value, std::string_view content, pairs_of origin) {
  if (type.is == kind::boolean) {
    as<bool>(value) = content == "true" || content == "1" || (origin != pairs_of::url && content == "on");
    return as<bool>(value) || content == "false" || content == "0" ? "" : expectation_of(type);
  }
  if (type.accepts == json_number) {
    return is_number_in_a_url(content) ? read_number(type, content, value) : expectation_of(type);
  }
  const bool may_be_a_file = origin == pairs_of::multipart_form && !type.is_bounded;
  return may_be_a_file || is_utf8(content) ? read_string(type, content, value) : "must be UTF-8";
}

bool holds_strings(const shape& type) {
  return type.is < kind::object ? type.is == kind::string : holds_strings(type.inner());
}

void append_pairs(text_pairs& pairs, std::string_view name, const shape& type, const void* value) {
  switch (type.is) {
    case kind::string: pairs.emplace_back(name, as<std::string>(value)); break;
    case kind::enumeration: pairs.emplace_back(name, name_of_enumerator(type, value)); break;
    case kind::time:
    case kind::date: pairs.emplace_back(name, write_time(type, value)); break;
    case kind::array:
    case kind::nullable:
    case kind::converted:
      type.each(value, [&](position /*at*/, const void* held) { append_pairs(pairs, name, type.inner(), held); });
      break;
    default: pairs.emplace_back(name, write_json(type, value));
  }
}

}  // namespace

void read_texts(const shape& type, void* value, std::span<const std::string_view> texts, const place& where,
                pairs_of origin, fault_list& faults) {
  const auto read_inner = [&](std::span<const std::string_view> some, const place& here, std::size_t index) {
    return type.put(value, {index}, [&](void* fresh) {
      const std::size_t before = faults.count();
      read_texts(type.inner(), fresh, some, here, origin, faults);
      return faults.count() == before;
    });
  };
  if (type.is == kind::nullable || type.is == kind::converted) {
    faults.guard(&where, [&] { read_inner(texts, where, 0); });
  } else if (type.is == kind::array) {
    if (type.is_bounded && texts.size() != type.most)
      return faults.add(&where, "must have " + most_of(type) + " items");
    if (type.clear != nullptr) type.clear(value);
    for (place here{&where, {}, 0}; here.index < texts.size() && !faults.has_overflowed(); ++here.index) {
      if (!read_inner(texts.subspan(here.index, 1), here, here.index)) faults.add(&here, "is repeated");
    }
  } else if (texts.size() > 1) {
    faults.add(&where, "is repeated");
  } else if (std::string problem = read_scalar_text(type, value, texts.front(), origin); !problem.empty()) {
    faults.add(&where, std::move(problem));
  }
}

void read_pairs(const shape& type, void* value, const text_pairs& pairs, pairs_of origin, fault_list& faults) {
  const std::size_t before = faults.count();
  const std::size_t* const offsets = type.offsets(value);
  std::vector<std::string_view> texts;
  for (std::size_t index = 0; index < type.parts.size(); ++index) {
    const shape& field = type.parts[index].type();
    const place here{nullptr, type.names[index]};
    const bool counts_blanks = origin == pairs_of::url || holds_strings(field);
    texts.clear();
    for (const auto& [name, content] : pairs) {
      if (name == here.key && (counts_blanks || !content.empty())) texts.emplace_back(content);
    }
    if (!texts.empty()) {
      read_texts(field, static_cast<char*>(value) + offsets[index], texts, here, origin, faults);
    } else if (!type.parts[index].may_be_absent) {
      faults.add(&here, "is required");
    }
  }
  if (type.validate != nullptr && faults.count() == before) faults.guard(nullptr, [&] { type.validate(value); });
}

text_pairs write_pairs(const shape& type, const void* value) {
  text_pairs pairs;
  const std::size_t* const offsets = type.offsets(value);
  for (std::size_t index = 0; index < type.parts.size(); ++index) {
    append_pairs(pairs, type.names[index], type.parts[index].type(), static_cast<const char*>(value) + offsets[index]);
  }
  return pairs;
}

}  // namespace xf::api::detail
