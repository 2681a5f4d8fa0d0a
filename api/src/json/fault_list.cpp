#include "api/src/json/fault_list.hpp"

#include <algorithm>

#include <xfuture/http/error.hpp>

#include "api/src/json/utf8.hpp"

namespace xf::api {
namespace detail {
namespace {

// A map's keys are the client's, and may be of any length.
constexpr std::size_t longest_pointer = 512;
constexpr std::size_t faults_in_a_message = 3;

void append_pointer(std::string& pointer, const place* where) {
  if (where == nullptr) return;
  append_pointer(pointer, where->above);
  if (pointer.size() > longest_pointer) return;
  pointer += '/';
  if (where->index != place::by_key) pointer += std::to_string(where->index);
  for (const char c : where->key.substr(0, longest_pointer)) {
    if (c == '~' || c == '/') {
      pointer += c == '~' ? "~0" : "~1";
    } else {
      pointer += c;
    }
  }
}

std::string summary_of(const std::vector<fault>& faults, bool has_more) {
  std::string summary;
  for (std::size_t index = 0; index < std::min(faults.size(), faults_in_a_message); ++index) {
    const fault& each = faults[index];
    if (index != 0) summary += "; ";
    const std::string subject = each.in + (each.in.empty() || each.pointer.empty() ? "" : " ") + each.pointer;
    summary += (subject.empty() ? "the value" : subject) + ' ' + each.detail;
  }
  if (faults.size() > faults_in_a_message) {
    summary += (has_more ? "; and over " : "; and ") + std::to_string(faults.size() - faults_in_a_message) + " more";
  }
  return summary;
}

xf::error unprocessable(const std::vector<fault>& faults, bool has_more) {
  return http::error(422, summary_of(faults, has_more)).exception::error();
}

}  // namespace

void fault_list::add(const place* where, std::string_view below, std::string problem) {
  if (++count_ > most_listed) return;
  std::string pointer;
  append_pointer(pointer, where);
  pointer += below;
  if (pointer.size() > longest_pointer) pointer = std::string(beginning_of(pointer, longest_pointer)) + "...";
  listed_.push_back({std::string(in), std::move(pointer), std::move(problem)});
}

void fault_list::refuse_request() { throw invalid(unprocessable(listed_, has_overflowed()), listed_); }

void fault_list::refuse_text() {
  throw invalid(xf::error(error_kind::argument, "read JSON", summary_of(listed_, has_overflowed())), listed_);
}

}  // namespace detail

invalid::invalid(std::string pointer, std::string detail)
    : invalid(std::vector<fault>{{"", std::move(pointer), std::move(detail)}}) {}

invalid::invalid(std::vector<fault> faults) : invalid(detail::unprocessable(faults, false), faults) {}

invalid::invalid(const xf::error& failure, std::vector<fault>& faults)
    : exception(failure), faults_(std::make_shared<const std::vector<fault>>(std::move(faults))) {}

std::vector<fault> faults_of(const xf::error& failure) {
  try {
    failure.raise();
  } catch (const invalid& refusal) {
    return refusal.faults();
  } catch (...) {
    return failure.cause() != nullptr ? faults_of(*failure.cause()) : std::vector<fault>();
  }
}

}  // namespace xf::api
