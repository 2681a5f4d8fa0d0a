// What the two services say to each other.
#pragma once

#include <cstdint>

#include <xfuture/api/values.hpp>

struct basket {
  xf::api::text<1, 40> sku;
  xf::api::between<int, 1, 1000> quantity;
};

struct quote {
  std::int64_t cents;
};
