#include "postgres/src/failure.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <system_error>
#include <utility>

// The SQLSTATE is the error's code, as a number in base 36. The constraint is the message of its innermost cause. So
// both are plain data, which any error that wraps it keeps.
namespace xf::postgres {
namespace {

constexpr int state_base = 36;
constexpr std::size_t state_length = 5;
constexpr std::string_view constraint_label = ": constraint ";

class sqlstate_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "SQLSTATE"; }

  std::string message(int number) const override {
    std::string state(state_length, '0');
    auto rest = static_cast<unsigned>(number);
    for (auto digit = state.rbegin(); digit != state.rend(); ++digit, rest /= state_base) {
      *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[rest % state_base];
    }
    return state;
  }
};

std::error_code code_of(std::string_view state) noexcept {
  static const sqlstate_category states;
  int number = 0;
  std::from_chars(state.data(), state.data() + state.size(), number, state_base);
  return {number, states};
}

const error* innermost_with_state(const error& failure) noexcept {
  const error* found = nullptr;
  for (const error* link = &failure; link != nullptr; link = link->cause()) {
    if (link->code().category() == code_of("0").category()) found = link;
  }
  return found;
}

error_kind kind_of(std::string_view state) noexcept {
  using entry = std::pair<std::string_view, error_kind>;
  static constexpr std::array kinds = {
      entry{"0A", error_kind::unsupported},   entry{"22", error_kind::argument},   entry{"23", error_kind::argument},
      entry{"25", error_kind::state},         entry{"28", error_kind::permission}, entry{"40", error_kind::again},
      entry{"42501", error_kind::permission}, entry{"42", error_kind::argument},   entry{"53", error_kind::again},
      entry{"54", error_kind::range},         entry{"55P03", error_kind::again},   entry{"57014", error_kind::timeout}};
  for (const auto& [prefix, kind] : kinds) {
    if (state.starts_with(prefix)) return kind;
  }
  return error_kind::io;
}

}  // namespace

std::string sqlstate(const error& failure) {
  const error* const found = innermost_with_state(failure);
  return found != nullptr ? found->code().message() : std::string();
}

std::string_view constraint(const error& failure) noexcept {
  const error* const found = innermost_with_state(failure);
  if (found == nullptr) return {};
  const std::string_view rest = found->message().substr(found->operation().size());
  return rest.starts_with(constraint_label) ? rest.substr(constraint_label.size()) : std::string_view();
}

bool outcome_unknown(const error& failure) noexcept {
  const error* const found = innermost_with_state(failure);
  return found != nullptr && found->code() == code_of(detail::resolution_unknown);
}

error detail::database_error(error_kind kind, std::string_view operation, std::string_view message,
                             std::string_view state, std::string_view violated) {
  const std::string about = violated.empty() ? "" : "constraint " + std::string(violated);
  return {kind, operation, message, error(kind, "SQLSTATE " + std::string(state), about, code_of(state))};
}

error detail::server_error(std::string_view operation, const PGresult* report) {
  const std::string_view state = field_of(report, PG_DIAG_SQLSTATE);
  if (state.empty()) return {error_kind::io, operation, one_line(PQresultErrorMessage(report))};
  std::string message(field_of(report, PG_DIAG_MESSAGE_PRIMARY));
  if (const std::string_view position = field_of(report, PG_DIAG_STATEMENT_POSITION); !position.empty()) {
    message.append(" at character ").append(position);
  }
  return database_error(kind_of(state), operation, message, state, field_of(report, PG_DIAG_CONSTRAINT_NAME));
}

std::string_view detail::field_of(const PGresult* report, int field) noexcept {
  const char* const text = PQresultErrorField(report, field);
  return text != nullptr ? text : "";
}

std::string detail::one_line(std::string_view message) {
  std::string line;
  for (const char each : message) {
    if (std::isspace(static_cast<unsigned char>(each)) == 0) {
      line += each;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace xf::postgres
