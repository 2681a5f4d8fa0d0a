#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/middleware.hpp>
#include <xfuture/http/origin.hpp>

namespace xf::http {

middleware security_headers(const security_headers_options& options) {
  const auto add = [](headers& fields, std::string_view name, std::string_view value) {
    if (!value.empty()) fields.add(name, value);
  };
  headers plain;
  add(plain, "Content-Security-Policy", options.content_security_policy);
  add(plain, "Referrer-Policy", options.referrer_policy);
  add(plain, "X-Content-Type-Options", options.content_type_options);
  headers secure = plain;
  add(secure, "Strict-Transport-Security", options.strict_transport_security);

  return [plain, secure](request incoming, next rest) -> xfuture<response> {
    const headers& wanted = origin_of(incoming).secure ? secure : plain;
    response answer = co_await rest.answer(std::move(incoming));
    for (const auto [name, value] : wanted) {
      if (!answer.headers().contains(name)) answer.headers().add(name, value);
    }
    co_return answer;
  };
}

}  // namespace xf::http
