#include "api/src/json/pairs.hpp"

#include <xfuture/api/json.hpp>

#include "api/src/json/scalars.hpp"
#include "api/src/json/times.hpp"
#include "api/src/json/utf8.hpp"

namespace xf::api::detail {
namespace {

bool is_number_in_a_url(std::string_view token) {
  const std::size_t sign = token.starts_with('-') ? 1 : 0;
  if (token.substr(sign).starts_with('.')) return is_number('0' + std::string(token.substr(sign)));
  std::size_t start = sign;
  while (start + 1 < token.size() && token[start] == '0' && token[start + 1] >= '0' && token[start + 1] <= '9') ++start;
  return is_number(start == sign ? token : token.substr(start));
}

std::string read_scalar_text(const shape& type, void* value, const sent_text& sent) {
  const std::string_view content = sent.content;
  if (type.is_file) {
    if (sent.label == nullptr) return "must be a file, in a multipart form";
    as<file>(value) = {std::string(content), sent.label->filename, sent.label->content_type};
    return {};
  }
  if (type.is == kind::boolean) {
    // A ticked box is "on", and Python writes capitals.
    as<bool>(value) = content == "true" || content == "True" || content == "1" || content == "on";
    return as<bool>(value) || content == "false" || content == "False" || content == "0" ? "" : expectation_of(type);
  }
  if (type.accepts == json_number) {
    return is_number_in_a_url(content) ? read_number(type, content, value) : expectation_of(type);
  }
  return is_utf8(content) ? read_string(type, content, value) : "must be UTF-8";
}

// A browser also sends the inputs that were left empty. A file that was chosen has a name, even if it has no bytes.
bool is_blank(const shape& scalar, const sent_text& sent) {
  if (!sent.content.empty()) return false;
  return sent.label != nullptr ? sent.label->filename.empty() : scalar.is != kind::string || scalar.is_file;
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

void read_texts(const shape& type, void* value, std::span<const sent_text> texts, const place& where,
                fault_list& faults) {
  bool is_crowded = false;
  const auto read_inner = [&](std::span<const sent_text> some, const place& here, std::size_t index) {
    return type.put(value, {index}, [&](void* fresh) {
      const std::size_t before = faults.count();
      read_texts(type.inner(), fresh, some, here, faults);
      if (faults.count() == before) is_crowded = faults.add_if_crowded(&where, type, value, fresh);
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
      if (is_crowded) return;
    }
    faults.add_if_crowded(&where, type, value, nullptr);
  } else if (texts.size() > 1) {
    faults.add(&where, "is repeated");
  } else if (std::string problem = read_scalar_text(type, value, texts.front()); !problem.empty()) {
    faults.add(&where, std::move(problem));
  }
}

void read_pairs(const shape& type, void* value, const text_pairs& pairs, const file_labels& files, fault_list& faults) {
  const std::size_t before = faults.count();
  const std::size_t* const offsets = type.offsets(value);
  std::vector<sent_text> texts;
  for (std::size_t index = 0; index < type.parts.size(); ++index) {
    const shape& field = type.parts[index].type();
    const place here{nullptr, type.names[index]};
    texts.clear();
    for (std::size_t number = 0; number < pairs.size(); ++number) {
      if (pairs[number].first != here.key) continue;
      const auto label = files.find(number);
      const sent_text sent{pairs[number].second, label != files.end() ? &label->second : nullptr};
      if (!is_blank(scalar_in(field), sent)) texts.push_back(sent);
    }
    void* const target = static_cast<char*>(value) + offsets[index];
    if (!texts.empty()) {
      read_texts(field, target, texts, here, faults);
    } else if (!may_be_left_out(type.parts[index])) {
      faults.add(&here, "is required");
    } else if (!type.parts[index].may_be_absent) {
      field.clear(target);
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
