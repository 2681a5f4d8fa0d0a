#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/core/error.hpp>
#include <xfuture/redis/command.hpp>

namespace xf::redis::detail {

/// What a command does to the connection that it is sent on.
enum class command_kind : std::uint8_t {
  plain,
  blocking,
  replica_wait,  ///< blocks, for the writes of that connection
  watch,
  setting,      ///< lasts for as long as the connection
  transaction,  ///< MULTI and its kin
  subscription,
  unpaired,  ///< after it, one command no longer has one reply of RESP2
};

/// Where a user asks for a command to run.
enum class command_place : std::uint8_t { client, connection, transaction };

/// As far as an error may show it. It borrows from the command.
std::string_view name_of(const command& asked);
/// `name` is what `name_of` gave.
command_kind kind_of(const command& asked, std::string_view name);
/// Why a command of that kind and name may not run there, if so.
std::optional<error> refusal_of(command_kind kind, std::string_view name, command_place place);

}  // namespace xf::redis::detail
