#pragma once

#include <xfuture/http/forms.hpp>

namespace xf::http::detail {

/// The part that a head describes, with no body yet. Throws a 400 unless it is a named field of a form.
form_part part_with_head(headers head);

}  // namespace xf::http::detail
