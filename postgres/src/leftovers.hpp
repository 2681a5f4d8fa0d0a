#pragma once

#include <cstddef>
#include <string_view>

// What a statement leaves on its connection for the next caller, as far as its text shows. These look inside quotes
// too, since a `DO` block is quoted, and a false alarm costs only a connection. They cannot see into a function.
namespace xf::postgres::detail {

/// Whether it may leave what the server's answer does not tell of: a setting of `set_config`, an advisory lock, a
/// temporary object or a cursor that outlasts its transaction.
bool may_leave_state(std::string_view sql) noexcept;

/// Whether its purpose is to take an advisory lock, and to keep that for later statements.
bool only_takes_session_lock(std::string_view sql) noexcept;

/// The server answers every kind of `SET` alike. This counts those at the start that end with their transaction, and no
/// later ones, whose text may be quoted.
std::size_t count_local_settings(std::string_view sql) noexcept;

}  // namespace xf::postgres::detail
