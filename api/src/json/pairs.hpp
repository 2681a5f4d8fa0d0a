#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/api/detail/shape.hpp>

#include "api/src/json/fault_list.hpp"

// Values as a URL, a header or a form has them: as names with text.
namespace xf::api::detail {

using text_pairs = std::vector<std::pair<std::string, std::string>>;

/// Browsers send a blank input as an empty value and a ticked box as "on", and files need not be text.
enum class pairs_of : std::uint8_t { url, form, multipart_form };

/// Fills a scalar, a list or an optional of those from all the values of one name. `texts` is not empty.
void read_texts(const shape& type, void* value, std::span<const std::string_view> texts, const place& where,
                pairs_of origin, fault_list& faults);
/// Fills a struct of such fields.
void read_pairs(const shape& type, void* value, const text_pairs& pairs, pairs_of origin, fault_list& faults);
text_pairs write_pairs(const shape& type, const void* value);

}  // namespace xf::api::detail
