#include "api/src/routes/typed_route.hpp"

#include <algorithm>

#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>
#include <xfuture/http/parsing.hpp>

#include "api/src/json/pairs.hpp"
#include "api/src/json/reader.hpp"
#include "api/src/paths.hpp"

namespace xf::api::detail {
namespace {

void check_fit(const std::vector<input>& inputs, const operation& route, bool sees_the_request) {
  const auto count = [&](source from) {
    return static_cast<std::size_t>(std::ranges::count(inputs, from, &input::from));
  };
  const auto refuse = [&](const std::string& why) {
    throw exception(error_kind::argument, "add " + route.method + ' ' + route.pattern, why);
  };
  const std::size_t in_the_pattern = parameters_of(route.pattern).size();
  const std::size_t taken = count(source::path);
  if (taken != in_the_pattern && (taken != 0 || !sees_the_request)) {
    refuse("the pattern has " + std::to_string(in_the_pattern) + " {name}, and the handler takes " +
           std::to_string(taken) + " api::path");
  }
  const std::size_t bodies = count(source::body) + count(source::form);
  if (bodies > 1) refuse("the handler takes the body more than once");
  if (bodies != 0 && (route.method == "GET" || route.method == "HEAD")) refuse("a " + route.method + " has no body");
}

void parse_body(const shape& type, void* target, const http::json_text& sent, http::memory_claim& claim,
                fault_list& faults) {
  if (sent.text.empty() && type.is == kind::nullable) return;
  try {
    read_json(type, target, sent.text, {{false, sent.max_json_depth, sent.max_parsed_json}, faults, &claim, sent.stop});
  } catch (const unreadable_json& refusal) {
    throw http::error(refusal.status, "the body " + refusal.problem);
  }
}

}  // namespace

void refuse_missing_local(std::string_view type) {
  throw exception(error_kind::state, "api::local", "no middleware has set a " + std::string(type));
}

typed_route::typed_route(std::unique_ptr<endpoint> target, operation& route) : endpoint_(std::move(target)) {
  const std::unique_ptr<handler_call> specimen = endpoint_->make_call();
  std::vector<input> inputs;
  specimen->list(inputs);
  check_fit(inputs, route, endpoint_->sees_the_request);

  const std::vector<std::string> path_names = parameters_of(route.pattern);
  auto next_name = path_names.begin();
  for (input& each : inputs) {
    const std::ptrdiff_t offset =
        static_cast<char*>(std::exchange(each.target, nullptr)) - reinterpret_cast<char*>(specimen.get());
    steps_.push_back({each, offset, each.from == source::path ? *next_name++ : std::string(each.name)});
    if (each.from != source::extractor) route.inputs.push_back({each.from, each.type, steps_.back().name});
    if (!each.needs_session) continue;
    route.needs_session = true;
    std::rotate(steps_.begin(), steps_.end() - 1, steps_.end());  // nothing of a stranger's is read
  }
  route.result = endpoint_->result;
}

void typed_route::read_head(const step& one, void* target, const http::request& incoming, fault_list& faults) {
  const shape& type = one.read.type();
  const place here{nullptr, one.name};
  if (one.read.from == source::query) {
    read_pairs(type, target, incoming.queries(), {}, faults);
  } else if (one.read.from == source::path) {
    const std::string segment = incoming.param(one.name);
    read_texts(type, target, std::array{sent_text{segment}}, here, faults);
  } else if (const std::vector<std::string_view> values = incoming.headers().get_all(one.name); !values.empty()) {
    std::vector<sent_text> texts;
    texts.reserve(values.size());
    for (const std::string_view each : values) texts.push_back({each});
    read_texts(type, target, texts, here, faults);
  } else if (type.is != kind::nullable) {
    faults.add(&here, "is required");
  }
}

xfuture<http::response> typed_route::operator()(http::request incoming) const {
  const std::unique_ptr<handler_call> call = endpoint_->make_call();
  fault_list faults;
  for (const step& each : steps_) {
    void* const target = reinterpret_cast<char*>(call.get()) + each.offset;
    faults.in = reflect::name_of(each.read.from);
    if (each.read.from == source::extractor) {
      if (faults.count() != 0) continue;
      const xfuture<void> pending = each.read.extract(target, incoming);
      if (pending.valid()) co_await pending;
    } else if (each.read.from == source::body) {
      http::memory_claim claim(incoming);
      co_await http::parse_json(
          incoming, [&](const http::json_text& sent) { parse_body(each.read.type(), target, sent, claim, faults); });
      claim.leave_with_request();
    } else if (each.read.from == source::form) {
      // The form stays counted until the request has gone, and so stands for the value that is made of it.
      file_labels files;
      const http::file_observer note = [&files](std::size_t field, const http::form_part& part) {
        files[field] = {*part.filename, part.content_type};
      };
      const http::form sent = co_await http::read_form(incoming, note);
      read_pairs(each.read.type(), target, sent.fields, files, faults);
    } else {
      read_head(each, target, incoming, faults);
    }
  }
  if (faults.count() != 0) faults.refuse_request();
  co_return co_await call->start(incoming);
}

}  // namespace xf::api::detail
