#include "redis/src/errors.hpp"

#include <algorithm>
#include <string>
#include <system_error>

#include <xfuture/redis/reply.hpp>

namespace xf::redis {
namespace {

const std::error_category& error_replies() noexcept {
  static const struct : std::error_category {
    const char* name() const noexcept override { return "redis"; }
    std::string message(int /*code*/) const override { return "Redis answered with an error"; }
  } category;
  return category;
}

std::string_view first_word(std::string_view text) noexcept { return text.substr(0, text.find(' ')); }

error_kind kind_of_code(std::string_view code) noexcept {
  if (code == "NOAUTH" || code == "WRONGPASS" || code == "NOPERM") return error_kind::permission;
  return code == "LOADING" || code == "BUSY" || code == "MASTERDOWN" ? error_kind::again : error_kind::io;
}

}  // namespace

error detail::server_error(std::string_view operation, std::string_view wire) noexcept {
  // Redis repeats the arguments of a command that it does not know, and they may be secret.
  // It repeats the name too, which may be a whole command line.
  constexpr std::string_view unknown = "-ERR unknown command ";
  const std::size_t name_end = wire.starts_with(unknown) ? wire.find(' ', unknown.size()) : std::string_view::npos;
  const std::string_view text = wire.substr(1, std::min({wire.find(", with args"), name_end, wire.size() - 2}) - 1);
  return {kind_of_code(first_word(text)), operation, text, std::error_code(1, error_replies())};
}

error detail::not_sent(std::string_view operation, const error& cause) noexcept {
  const bool keeps_kind = cause.kind() == error_kind::permission || cause.kind() == error_kind::argument;
  return {keeps_kind ? cause.kind() : error_kind::again, operation, "it was not sent", cause};
}

error detail::unanswered(std::string_view operation, const error& cause) noexcept {
  const bool keeps_kind = cause.kind() == error_kind::timeout || cause.kind() == error_kind::protocol;
  return {keeps_kind ? cause.kind() : error_kind::closed, operation, "it may have run", cause};
}

error detail::silence() noexcept { return {error_kind::timeout, "read from Redis", "it did not answer in time"}; }

std::string_view code_of(const error& failure) noexcept {
  const error* root = &failure;
  while (root->cause() != nullptr) root = root->cause();
  if (root->code().category() != error_replies()) return {};
  const std::string_view story = root->message();
  return first_word(story.substr(std::min(story.size(), root->operation().size() + 2)));
}

}  // namespace xf::redis
