#include <xfuture/api/results.hpp>

#include <xfuture/api/detail/endpoint.hpp>
#include <xfuture/http/error.hpp>

#include "api/src/json/problem_details.hpp"
#include "api/src/json/writer.hpp"

namespace xf::api {

http::response detail::json_response(const shape& type, const void* value) {
  return {200, {{"Content-Type", "application/json"}}, write_json(type, value)};
}

http::response detail::not_found() { return http::error(404); }

http::response problem(const xf::error& failure) {
  const int status = http::status_of(failure);
  const http::error named(status);
  const std::string_view message = http::message_of(failure);
  detail::json_writer out;
  out.open('{').key("status").literal(std::to_string(status)).key("title").string(named.what());
  if (message != named.what()) out.key("detail").string(message);

  // Any other status may have been caused by the faults of a text that is not the client's to see.
  std::vector<fault> faults = status == 422 ? faults_of(failure) : std::vector<fault>();
  for (fault& each : faults) {
    if (each.in.empty()) each.in = "body";
  }
  if (!faults.empty()) out.key("errors").value(detail::shape_of<std::vector<fault>>(), &faults);
  return {
      status, {{"Content-Type", detail::problem_type}, {"X-Content-Type-Options", "nosniff"}}, out.close('}').take()};
}

}  // namespace xf::api
