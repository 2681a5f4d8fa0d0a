#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "api/src/acme/challenge_board.hpp"
#include "api/src/acme/managed_name.hpp"
#include "api/src/acme/storage.hpp"

namespace xf::api::detail {

/// What an `acme` handle points to. Once it is made, only the board and each name change, and those guard themselves.
struct acme_state {
  explicit acme_state(acme_options checked)
      : options(std::move(checked)), storage(options.storage, options.directory) {}

  const acme_options options;
  const acme_storage storage;
  std::map<std::string, std::shared_ptr<managed_name>, std::less<>> names;
  challenge_board board;
};

/// As `acme::run`.
xfuture<void> keep_renewed(std::shared_ptr<acme_state> state);

}  // namespace xf::api::detail
