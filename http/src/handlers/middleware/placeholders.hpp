#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/request.hpp>

namespace xf::http::detail {

enum class placeholder : std::uint8_t { none, scheme, host, target, path, query, rest, client, request_id };

/// Some fixed text, and the placeholder after it.
struct template_part {
  std::string text;
  placeholder then = placeholder::none;
};

/// Only the last part has no placeholder. A brace that no letter follows is text, so JSON needs no escapes.
/// Throws an `argument` error of `owner` for an unknown placeholder.
std::vector<template_part> parse_template(std::string_view text, std::string_view owner);

/// What it appends holds no white space and no control character.
void append_placeholder(xf::detail::byte_buffer& out, placeholder which, const request& incoming);

}  // namespace xf::http::detail
