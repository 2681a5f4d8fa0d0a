#include <algorithm>
#include <map>
#include <set>

#include <xfuture/http/error.hpp>

#include "api/src/ascii.hpp"
#include "api/src/json/pairs.hpp"
#include "api/src/json/problem_details.hpp"
#include "api/src/openapi/catalog.hpp"
#include "api/src/openapi/schemas.hpp"
#include "api/src/paths.hpp"

namespace xf::api::detail {
namespace {

bool has_a_place_in_openapi(std::string_view method) {
  constexpr std::array methods = {"GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE"};
  return std::ranges::find(methods, method) != methods.end();
}

/// A pattern as a template of OpenAPI, or with no names, by which two are the same.
std::string as_template(std::string_view pattern, bool with_names) {
  std::string made;
  for (const std::string& name : parameters_of(pattern)) {
    const std::size_t start = pattern.find("/{") + 2;
    made.append(encode_path(pattern.substr(0, start), "{")).append(with_names ? name : "") += '}';
    pattern.remove_prefix(pattern.find('}', start) + 1);
  }
  return made + encode_path(pattern);
}

bool is_same_scheme(const security_scheme& one, const security_scheme& other) {
  return one.name == other.name && one.kind == other.kind && one.parameter == other.parameter &&
         one.format == other.format;
}

bool is_of_sessions(const security_scheme& scheme) {
  return scheme.kind == security_kind::cookie && scheme.name == "session";
}

/// An operation as the outermost router has it.
struct placed_operation {
  const operation* route;
  std::string pattern;
  std::vector<const security_scheme*> schemes;
};

class document_writer {
 public:
  std::string write(const catalog& routes, std::string_view served_below) {
    gather(routes, "", {}, {});
    out_.open('{').key("openapi").string("3.1.0").key("info").open('{');
    out_.key("title").string(routes.options.title).key("version").string(routes.options.version);
    out_.optional_string("description", routes.options.description).close('}');
    write_servers(routes.prefixes(), served_below);

    out_.key("paths").open('{');
    for (const std::vector<placed_operation>& path : paths_) {
      out_.key(as_template(path.front().pattern, true)).open('{');
      for (const placed_operation& each : path) write_operation(each, parameters_of(path.front().pattern));
      out_.close('}');
    }
    out_.close('}').key("components").open('{').key("schemas");
    schemas_.write_components();
    write_schemes();
    return out_.close('}').close('}').take();
  }

 private:
  // A router's own routes come first, as they win over its mounts.
  void gather(const catalog& routes, const std::string& prefix, std::vector<const security_scheme*> schemes,
              std::set<const catalog*> above) {
    if (!above.insert(&routes).second) return;
    for (const security_scheme& each : routes.schemes) schemes.push_back(&each);
    for (const operation& each : routes.operations) {
      if (!has_a_place_in_openapi(each.method)) continue;
      std::string pattern = prefix.empty() || each.pattern != "/" ? prefix + each.pattern : prefix;
      const auto [entry, is_new] = path_numbers_.try_emplace(as_template(pattern, false), paths_.size());
      std::vector<placed_operation>& path = is_new ? paths_.emplace_back() : paths_[entry->second];
      if (std::ranges::none_of(path, [&](const auto& other) { return other.route->method == each.method; })) {
        path.push_back({&each, std::move(pattern), schemes});
      }
    }
    for (const auto& [below, inner] : routes.mounted) gather(*inner, prefix + below, schemes, above);
  }

  void write_servers(const std::vector<std::string>& prefixes, std::string_view served_below) {
    out_.key("servers").open('[');
    if (prefixes.empty()) {
      out_.open('{').key("url").string(served_below.empty() ? "/" : encode_path(served_below)).close('}');
    }
    for (const std::string& prefix : prefixes) {
      out_.open('{').key("url").string(prefix.empty() ? "/" : as_template(prefix, true));
      if (const std::vector<std::string> names = parameters_of(prefix); !names.empty()) {
        out_.key("variables").open('{');
        for (const std::string& name : names) out_.key(name).open('{').key("default").string(name).close('}');
        out_.close('}');
      }
      out_.close('}');
    }
    out_.close(']');
  }

  void write_operation(const placed_operation& placed, const std::vector<std::string>& path_names) {
    const operation& route = *placed.route;
    const route_options& options = route.options;
    const std::string method = in_lower_case(route.method);
    const std::string id = options.operation_id.empty() ? as_identifier(method + placed.pattern) : options.operation_id;
    out_.key(method).open('{').key("operationId").string(operation_ids_.unique(id));
    out_.optional_string("summary", options.summary).optional_string("description", options.description);
    if (!options.tags.empty()) out_.key("tags").value(shape_of<std::vector<std::string>>(), &options.tags);
    if (options.deprecated) out_.key("deprecated").literal("true");
    write_parameters(route, path_names);
    for (const described_input& each : route.inputs) {
      if (each.from == source::body || each.from == source::form) write_request_body(each);
    }
    write_responses(placed);
    if (!placed.schemes.empty()) write_security(placed);
    out_.close('}');
  }

  void write_parameters(const operation& route, const std::vector<std::string>& path_names) {
    std::set<std::string> written;  // a handler and an extractor may take the same
    const auto begin = [&](source from, std::string_view name, bool is_required) {
      const std::string_view in = reflect::name_of(from);
      if (!written.insert(std::string(in) + (from == source::header ? in_lower_case(name) : std::string(name)))
               .second) {
        return false;
      }
      out_.open('{')
          .key("name")
          .string(name)
          .key("in")
          .string(in)
          .key("required")
          .literal(is_required ? "true" : "false");
      return true;
    };
    const auto write_scalar = [&](source from, std::string_view name, const shape& type) {
      if (!begin(from, name, type.is != kind::nullable)) return;
      out_.key("schema");
      schemas_.write(without_null(type));
      out_.close('}');
    };

    // The handler's are the last, after those of any prefixes.
    std::vector<shape_ref> path_types(path_names.size(), &shape_of<std::string>);
    auto next = path_types.end() - std::ranges::count(route.inputs, source::path, &described_input::from);
    for (const described_input& each : route.inputs) {
      if (each.from == source::path) *next++ = each.type;
    }

    out_.key("parameters").open('[');
    for (std::size_t index = 0; index < path_names.size(); ++index) {
      write_scalar(source::path, path_names[index], path_types[index]());
    }
    for (const described_input& each : route.inputs) {
      const shape& type = each.type();
      if (each.from == source::header) write_scalar(each.from, each.name, type);
      for (std::size_t index = 0; each.from == source::query && index < type.parts.size(); ++index) {
        if (!begin(each.from, type.names[index], !may_be_left_out(type.parts[index]))) continue;
        out_.optional_string("description", type.descriptions[index]).key("schema");
        schemas_.write_field(type, index, true);
        out_.close('}');
      }
    }
    out_.close(']');
  }

  void write_request_body(const described_input& sent) {
    const shape& type = sent.type();
    out_.key("requestBody").open('{').key("required").literal(type.is == kind::nullable ? "false" : "true");
    if (sent.from == source::body) {
      write_content("application/json", type);
    } else {
      const bool has_files =
          std::ranges::any_of(type.parts, [](const part& each) { return scalar_in(each.type()).is_file; });
      out_.key("content").open('{');
      for (const std::string_view encoding : {"application/x-www-form-urlencoded", "multipart/form-data"}) {
        if (has_files && !encoding.starts_with("multipart")) continue;
        out_.key(encoding).open('{').key("schema");
        schemas_.write_struct(type, true);
        out_.close('}');
      }
      out_.close('}');
    }
    out_.close('}');
  }

  void write_content(std::string_view media_type, const shape& type) {
    out_.key("content").open('{').key(media_type).open('{').key("schema");
    schemas_.write(type);
    out_.close('}').close('}');
  }

  static std::set<int> errors_of(const placed_operation& placed) {
    const operation& route = *placed.route;
    std::set<int> statuses(route.options.errors.begin(), route.options.errors.end());
    if (route.result.may_be_missing) statuses.insert(404);
    for (const described_input& each : route.inputs) {
      statuses.insert(422);
      if (each.from == source::body || each.from == source::form) statuses.insert({400, 413, 415});
    }
    if (route.needs_session) statuses.insert(401);
    // Sessions refuse another site's page only what may change state.
    const bool is_safe = route.method == "GET" || route.method == "HEAD" || route.method == "OPTIONS";
    for (const security_scheme* scheme : placed.schemes) {
      statuses.insert(401);
      if (is_of_sessions(*scheme) && !is_safe) statuses.insert(403);
    }
    return statuses;
  }

  void write_responses(const placed_operation& placed) {
    const outcome& result = placed.route->result;
    out_.key("responses").open('{').key(result.status == 0 ? "2XX" : std::to_string(result.status)).open('{');
    out_.key("description").string(result.status == 201 ? "Created" : (result.status == 204 ? "No Content" : "OK"));
    if (result.status == 201) {
      out_.key("headers").open('{').key("Location").open('{').key("description").string("Where it now is");
      out_.key("schema").literal(R"({"type":"string","format":"uri-reference"})").close('}').close('}');
    }
    if (result.type != nullptr) write_content("application/json", result.type());
    out_.close('}');
    const auto write_problem = [this](std::string_view status, std::string_view description) {
      out_.key(status).open('{').key("description").string(description);
      write_content(problem_type, shape_of<problem_details>());
      out_.close('}');
    };
    for (const int status : errors_of(placed)) write_problem(std::to_string(status), http::error(status).what());
    write_problem("default", "Any other failure");
    out_.close('}');
  }

  // Each entry is one way to get in: with all schemes, or with only those that are not optional.
  void write_security(const placed_operation& placed) {
    const std::vector<const security_scheme*>& schemes = placed.schemes;
    const auto is_optional = [&](const security_scheme* each) {
      return each->optional && !(placed.route->needs_session && is_of_sessions(*each));
    };
    const auto write_way = [&](bool with_optional) {
      std::set<std::string> names;
      for (const security_scheme* each : schemes) {
        if (with_optional || !is_optional(each)) names.insert(name_of(*each));
      }
      out_.open('{');
      for (const std::string& name : names) out_.key(name).literal("[]");
      out_.close('}');
    };
    out_.key("security").open('[');
    write_way(true);
    if (std::ranges::any_of(schemes, is_optional)) write_way(false);
    out_.close(']');
  }

  std::string name_of(const security_scheme& scheme) {
    for (const auto& [known, name] : schemes_) {
      if (is_same_scheme(*known, scheme)) return name;
    }
    return schemes_.emplace_back(&scheme, scheme_names_.unique(scheme.name)).second;
  }

  void write_schemes() {
    if (schemes_.empty()) return;
    out_.key("securitySchemes").open('{');
    for (const auto& [scheme, name] : schemes_) {
      const std::string_view kind_name = reflect::name_of(scheme->kind);
      out_.key(name).open('{').optional_string("description", scheme->description);
      if (scheme->kind == security_kind::bearer || scheme->kind == security_kind::basic) {
        out_.key("type").string("http").key("scheme").string(kind_name);
      } else {
        out_.key("type").string("apiKey").key("in").string(kind_name).key("name").string(scheme->parameter);
      }
      if (scheme->kind == security_kind::bearer) out_.optional_string("bearerFormat", scheme->format);
      out_.close('}');
    }
    out_.close('}');
  }

  json_writer out_;
  schema_writer schemas_{out_};
  std::vector<std::vector<placed_operation>> paths_;  // in the order in which they were added
  std::map<std::string, std::size_t> path_numbers_;
  std::vector<std::pair<const security_scheme*, std::string>> schemes_;
  name_pool operation_ids_;
  name_pool scheme_names_;
};

}  // namespace

std::string write_document(const catalog& routes, std::string_view served_below) {
  return document_writer().write(routes, served_below);
}

}  // namespace xf::api::detail
