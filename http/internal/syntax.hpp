#pragma once

// The text rules of HTTP that the handshakes of other protocols share: tokens, lists and letter case.
#include "http/src/message/ascii.hpp"
#include "http/src/message/pairs.hpp"
#include "http/src/message/scan.hpp"
