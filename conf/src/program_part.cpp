#include "conf/src/program_part.hpp"

#include <algorithm>
#include <charconv>

#include <xfuture/conf/service.hpp>

#include "conf/src/sections.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t most_faults_told = 10;

// The file whose settings this thread is reading.
thread_local const std::string* settings_file = nullptr;

// Takes one "/step" off a JSON Pointer.
std::string take_step(std::string_view& pointer) {
  const std::string_view escaped = pointer.substr(0, pointer.find('/', 1));
  pointer.remove_prefix(escaped.size());
  std::string step;
  for (std::size_t at = 1; at < escaped.size(); ++at) {
    const bool is_escape = escaped[at] == '~' && at + 1 < escaped.size();
    step += !is_escape ? escaped[at] : escaped[++at] == '1' ? '/' : '~';
  }
  return step;
}

// Only the tree tells an index from a key that is a number. The pointer may go on to a key that is missing.
std::string place_in_settings(const node& settings, std::string_view pointer) {
  std::string place = "app";
  for (const node* at = &settings; !pointer.empty();) {
    const std::string step = take_step(pointer);
    std::size_t index = 0;
    if (at != nullptr && at->kind == node::type::list) {
      std::from_chars(step.data(), step.data() + step.size(), index);
      place = place_of(place, index);
    } else {
      place = place_of(place, step);
      if (at != nullptr) {
        index = static_cast<std::size_t>(std::ranges::find(at->children, step, &node::key) - at->children.begin());
      }
    }
    at = at != nullptr && index < at->children.size() ? &at->children[index] : nullptr;
  }
  return place;
}

std::string reasons_for(const std::vector<api::fault>& faults, const node& settings) {
  std::string reasons;
  for (std::size_t index = 0; index < std::min(faults.size(), most_faults_told); ++index) {
    if (index != 0) reasons += "; ";
    reasons.append(place_in_settings(settings, faults[index].pointer)).append(": ").append(faults[index].detail);
  }
  return faults.size() > most_faults_told ? reasons + "; and more" : reasons;
}

}  // namespace

program_access::program_access() : part_(std::make_shared<program_part>()) {}

void program_access::read_settings(const std::function<void(std::string_view)>& read) const {
  struct restorer {
    ~restorer() { settings_file = outer; }
    const std::string* outer;
  };
  const restorer at_the_end{std::exchange(settings_file, &part_->file)};
  try {
    read(to_text(part_->settings));
  } catch (const api::invalid& wrong) {
    refuse(part_->file, "", reasons_for(wrong.faults(), part_->settings));
  }
}

std::any program_access::keep(const std::type_info& type, std::string_view key,
                              const std::function<std::any()>& make) const {
  const program_part::values::key_type whole(type, key);
  if (const auto found = part_->kept.find(whole); found != part_->kept.end()) return found->second;
  const auto found = part_->earlier.find(whole);
  return part_->kept.emplace(whole, found != part_->earlier.end() ? found->second : make()).first->second;
}

}  // namespace xf::conf::detail

xf::conf::secret xf::api::codec<xf::conf::secret>::read(raw_json given) {
  const std::string* const file = conf::detail::settings_file;
  if (file == nullptr) throw invalid("is a secret, which only a configuration file can give");
  try {
    const conf::detail::node tree = conf::detail::parse(*file, given.text);
    return {read_secret(conf::detail::setting(*file, tree))};
  } catch (const exception& failure) {
    // The fault's own place will have the file's name.
    throw invalid(std::string(failure.error().message().substr(failure.error().operation().size() + 2)));
  }
}
